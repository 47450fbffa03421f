/*
 * groups.h: the series of one counter: a bounded number of groups, each with its parts. Series are
 * made when first needed. Any thread may look one up; only a new one takes a lock.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "events/catalogue/counter.h"
#include "events/decode/format.h"
#include "events/series/keys.h"
#include "events/series/series_store.h"

enum part {
	MAIN_PART,
	LOG_PART,
	UNMATCHED_BEGINS_PART,
	UNMATCHED_ENDS_PART,
	DROPPED_PART,
	UNTIMED_PART,
	SENT_PART,
	RECEIVED_PART,
	COALESCED_PART,
	UNMATCHED_PART,
	PENDING_PART,
	WAKEUPS_PART,
	NOT_NEEDED_PART,
	TO_CPU_PART, /* plus the CPU's number */
};

struct groups;

struct group {
	struct groups *set;
	const char *name;
	const char *value_name; /* as group_name in struct series */
	size_t index;		/* counts up from 0 */
	_Atomic(const struct track *) parts[];
};

struct groups_config {
	struct series_store *store;
	const struct counter *counter;
	const struct formats *formats;
	enum series_kind kind; /* of the main part */
	bool is_unsigned;
	bool grouped;
	bool has_no_main_part; /* group_track() gives NULL for it */
	unsigned to_cpu_parts;
};

struct groups *groups_new(const struct groups_config *config);
void groups_free(struct groups *g);

/* The only group of a counter that is not grouped; else OTHER_GROUP. Its index is 0. */
struct group *groups_rest(struct groups *g);

/* For set-up, or an ordered meter: a group that is known by name, and announced even if it stays
 * empty. */
struct group *groups_declare_named(struct groups *g, const char *name, const char *value_name);

static inline struct group *groups_declare(struct groups *g, const char *name)
{
	return groups_declare_named(g, name, NULL);
}

/* For set-up: declares the groups that the format names for this field. */
void groups_declare_symbols(struct groups *g, const struct format *format,
			    const struct field *field);

/* The group for the keys' values in this record; see keys_read(). Never NULL. */
struct group *groups_find(struct groups *g, const struct keys *keys, const struct record *record,
			  const struct matched_line *line);

const struct track *group_new_track(struct group *group, unsigned part);

/* NULL only if memory ran out, which the series store then knows. */
static inline const struct track *group_track(struct group *group, unsigned part)
{
	const struct track *track = atomic_load_explicit(&group->parts[part], memory_order_acquire);
	return track ? track : group_new_track(group, part);
}

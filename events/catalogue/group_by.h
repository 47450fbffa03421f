/* group_by.h: the list of keys in a counter's `group_by`. */
#pragma once

#include <stdint.h>

#include "events/catalogue/counter.h"
#include "support/error.h"

#define GROUP_BY_MAX_KEYS 4
#define GROUP_BY_NAME_BYTES 128

enum key_kind {
	KEY_FIELD,
	KEY_REGEX_GROUP,
	KEY_CPU,
	KEY_TID,
	/* A record does not tell these: threads have to be followed. */
	KEY_PID,
	KEY_COMM,
	KEY_CGROUP,
};

struct group_by {
	size_t count;
	uint32_t kinds;	       /* a bit for each kind among the keys */
	uint32_t regex_groups; /* bit n for group n */
	struct {
		enum key_kind kind;
		unsigned regex_group;
		char name[GROUP_BY_NAME_BYTES];
	} keys[GROUP_BY_MAX_KEYS];
};

/* NULL gives no keys. */
int group_by_read(struct group_by *out, const char *list, struct error *err);

static inline bool group_by_has(const struct group_by *by, enum key_kind kind)
{
	return by->kinds >> kind & 1;
}

static inline bool group_by_follows_threads(const struct group_by *by)
{
	return by->kinds >> KEY_PID;
}

/* Whether the counter is grouped, and its hits are the lines that its regex matches. */
bool counter_groups_lines(const struct counter *c);

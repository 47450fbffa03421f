/* state.h: the inside of an inventory, which its own source files share. */
#pragma once

#include "daemon/inventory/inventory.h"
#include "events/catalogue/catalogue.h"
#include "support/arena.h"
#include "support/array.h"

/* What messages call a document that a host delivered. */

enum verdict {
	VERDICT_USABLE,
	VERDICT_ABSENT, /* this machine lacks it, which is nobody's mistake */
	VERDICT_DENIED,
	VERDICT_FAULTY, /* a user's entry that is wrong, or that names what this kernel lacks */
};

/* One group of a grouped counter, as a plain client knows it. */
struct group_alias {
	const char *group;
	const char *id;
};

struct entry_status {
	enum verdict verdict;
	const char *reason;		  /* NULL if it is usable; has no file and line */
	const struct group_alias *groups; /* OTHER_GROUP last; none unless usable and grouped */
	size_t group_count;
};

struct set_status {
	const struct catalogue_set *set;
	unsigned usable_slots; /* the first ones */
	struct entry_status first_unusable;
};

struct open_provider {
	const struct provider *ops;
	void *state;
};

struct inventory {
	struct inventory_config config;
	struct catalogue *catalogue;
	struct open_provider *providers;
	size_t provider_count;	    /* of those that are open */
	enum check_depth depth;	    /* for built-in entries */
	size_t missing_tracepoints; /* that users' entries have named so far */
	size_t missing_names;	    /* the same for the counters in formulas */
	ARRAY(const struct entry_status *)
	statuses; /* by the entry's index; NULL until it is asked for */
	ARRAY(const struct set_status *) set_statuses;
	struct arena arena; /* `failed` also stands for the arrays */
};

/* These check on first use. What they return lives as long as the inventory. */
const struct entry_status *status_of(struct inventory *inv, const struct counter *counter);
const struct set_status *status_of_set(struct inventory *inv, const struct catalogue_set *set);

static inline bool is_usable(struct inventory *inv, const struct counter *counter)
{
	return status_of(inv, counter)->verdict == VERDICT_USABLE;
}

/* Ends a call that has written a document: releases what its checks held, and gives its result. */
int inventory_result(struct inventory *inv, const struct buffer *out, struct error *err);

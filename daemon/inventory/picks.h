/* picks.h: resolves the names in configurations, one by one, into the items of a selection. */
#pragma once

#include "daemon/config/selection.h"
#include "daemon/inventory/state.h"
#include "support/map.h"

/* Set `inv` and `next_key`, and leave the rest zero. */
struct picks {
	struct inventory *inv;
	int32_t next_key;
	ARRAY(struct selected) items;
	ARRAY(struct group_key *) group_keys; /* for each item: its groups, still writable */
	struct map by_entry;		      /* leads to an item's index */
	struct map by_slot;
};

/* Whether the name is that of a whole set, so that it should wait for the named slots. */
bool picks_takes_any_slot(const struct picks *p, const struct configured *choice);

/*
 * Choosing a counter again changes nothing. Fails with -ENOENT if no counter has the name, which
 * picks_suggest() can explain, and with -EINVAL if the counter cannot be collected.
 */
int picks_add(struct picks *p, const struct configured *choice, struct error *err);

/* Adds what the formulas among the items name, and what theirs do. */
int picks_add_inputs(struct picks *p, struct error *err);

/* Adds to the message the name that may have been meant. Slow. */
void picks_suggest(const struct picks *p, const char *name, struct error *err);

/* What the items point to belongs to the inventory, and stays. */
void picks_free(struct picks *p);

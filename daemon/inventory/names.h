/* names.h: the names under which clients know counters, where those are not the catalogue's. */
#pragma once

#include "daemon/inventory/state.h"

/*
 * Before there were clusters, one counter such as Linux_sched_switch covered all CPUs. Protocol 23
 * and old configurations use those names. Gives the suffix ("_switch"), or NULL for any other name.
 */
const char *names_cluster_suffix(const char *old_name);

/* A name that begins with the cluster's former id, as it is now. NULL for any other name. */
const char *names_current(const struct cluster *cluster, const char *name, struct arena *arena);

/* The counter "<cluster's id><suffix>", or a user's under the cluster's alias; or NULL. */
const struct counter *names_in_cluster(const struct inventory *inv, unsigned cluster,
				       const char *suffix);

/* The name in this protocol's documents. Several counters may share one. */
const char *names_served(const struct inventory *inv, const struct counter *counter);

/* Of the counters that share a name, true for just one: a usable one if there is any. */
bool names_is_listed(struct inventory *inv, const struct counter *counter);

/* The counter of which `name` is one group, or NULL. *group is SIZE_MAX if it has no such group. */
const struct counter *names_find_group(struct inventory *inv, const char *name, size_t *group);

/* The set that `name` is, or is a slot of, or NULL. *slot is UINT_MAX if it names no one slot. */
const struct catalogue_set *names_find_slot(const struct inventory *inv, const char *name,
					    unsigned *slot);

/* The category that lists the events for a set's slots, or NULL. */
const struct catalogue_category *names_category_of(const struct inventory *inv,
						   const struct catalogue_set *set);

/* The entry of a category that has this event number, or NULL. */
const struct catalogue_entry *names_find_event(const struct catalogue_category *category,
					       uint64_t event);

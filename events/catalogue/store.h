/* store.h: the inside of a catalogue, which its own source files share. */
#pragma once

#include "events/catalogue/catalogue.h"
#include "support/arena.h"
#include "support/array.h"
#include "support/string_map.h"

struct catalogue {
	struct arena arena; /* every document, and all that was made from them */
	ARRAY(struct catalogue_entry *) entries;
	struct string_map by_id; /* both lead to the index of the newest entry */
	struct string_map by_label;
	struct catalogue_category *categories;
	struct catalogue_set *sets;
	ARRAY(struct catalogue_remark) remarks;
	struct catalogue_load {
		size_t bytes;
		size_t entries;
		size_t counters;  /* entries that users wrote, but for PMU events */
		size_t groupings; /* categories and counter sets */
	} load;
};

/* These set arena.failed when memory runs out. */

/* Puts a filled-in entry at the end of its category, in place of any that it replaces. */
void store_entry(struct catalogue *c, struct catalogue_category *category,
		 struct catalogue_entry *entry);

/* Finds the category of that name, or makes it with the attributes of e. May return NULL. */
struct catalogue_category *store_category(struct catalogue *c, const char *name,
					  const struct xml_element *e);

void store_set(struct catalogue *c, const struct catalogue_set *set);
void store_remark(struct catalogue *c, bool is_fault, const char *text);

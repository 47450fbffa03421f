/* entry.h: turns one `event` element into a catalogue entry. Private to the catalogue. */
#pragma once

#include "events/catalogue.h"
#include "support/arena.h"

/*
 * Fills in counter, element and warning; origin and category must be set. per_cpu is the default
 * that the element's own parent gives. The caller checks arena->failed.
 */
void entry_read(struct catalogue_entry *entry, const struct xml_element *e, bool per_cpu,
		struct arena *arena);

/* Gives a copy of an entry another `counter`. */
void entry_rename(struct catalogue_entry *entry, const char *id, struct arena *arena);

/* Whether an entry's attributes make sense together. The message has no file and line. */
int entry_check_rules(const struct catalogue_entry *entry, struct error *err);

/* A warning about an attribute that the others leave with no effect, or NULL. */
const char *entry_unused_attribute(const struct counter *c);

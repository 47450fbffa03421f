/* entry.h: turns one `event` element into a catalogue entry. Private to the catalogue. */
#pragma once

#include "events/catalogue/catalogue.h"
#include "support/arena.h"

/*
 * Fills in counter, element and warning; origin and category must be set. per_cpu is the default
 * that the element's own parent gives. The caller checks arena->failed.
 */
void entry_read(struct catalogue_entry *entry, const struct xml_element *e, bool per_cpu,
		struct arena *arena);

/* Adds or replaces an attribute of the element, and not of the counter. Borrows both texts. */
void entry_set(struct catalogue_entry *entry, const char *name, const char *value,
	       struct arena *arena);

/* Gives a copy of an entry another `counter`. */
void entry_rename(struct catalogue_entry *entry, const char *id, struct arena *arena);

/* Gives the entry a display attribute, unless it has it. The name is borrowed. */
void entry_imply(struct catalogue_entry *entry, const char *name, const char *value,
		 struct arena *arena);

/* Whether an entry's attributes make sense together. The message has no file and line. */
int entry_check_rules(const struct catalogue_entry *entry, struct error *err);

/* The same for the text of a trigger, which may be NULL. */
int entry_check_trigger(const struct counter *counter, const char *attribute, const char *text,
			struct error *err);

/* The whole text must be one finite number, with a decimal point in any locale. */
bool entry_parse_real(const char *text, double *value);

/* Adds a sentence to the entry's warning. */
void entry_warn(struct catalogue_entry *entry, struct arena *arena, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* Warns of what is likely a mistake in an entry that keeps the rules. */
void entry_add_warnings(struct catalogue_entry *entry, struct arena *arena);

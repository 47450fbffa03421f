/* value_names.h: the name of a field's value, for groups and logged records alike. */
#pragma once

#include "events/decode/format.h"

/* What only the target knows: the kinds from VALUE_SYSTEM_CALL on. */
struct name_source {
	void *context;
	/* At set-up, for a kind that will be asked for. May be NULL. False if memory ran out. */
	bool (*prepare)(void *context, enum value_kind kind);
	/* Appends the name, if there is one. Any thread may call it, and it is quick. */
	bool (*find)(void *context, enum value_kind kind, uint64_t value, struct buffer *out);
};

/* Works a field's kind out from its name, its type and how the format prints it. */
enum value_kind value_kind_of(const struct format *format, const struct field *field);

/* Here and below, source may be NULL. False if memory ran out. */
bool value_names_prepare(const struct name_source *source, const struct field *field);

/* Appends the name of the field's value in this record. False, with nothing added, if it has none.
 */
bool value_name(const struct name_source *source, const struct format *format,
		const struct field *field, const struct record *record, struct buffer *out);

/* Whether the field's value in this record is one that the target may have a name for. */
bool value_is_targets(const struct field *field, const struct record *record, uint64_t *value);

/* Appends the text of a FACT_VALUE_NAME, "KIND VALUE NAME". False if the value has no name. */
bool value_name_fact(const struct name_source *source, enum value_kind kind, uint64_t value,
		     struct buffer *out);

/* Keeps such a fact with a capture's formats. One that is not understood is ignored. */
int formats_add_value_name(struct formats *f, const char *fact, struct error *err);

/* The names that have been added, for as long as f lasts. */
struct name_source formats_value_names(struct formats *f);

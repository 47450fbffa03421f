/* keys.h: what tells a counter's groups apart, read from a record and spelt as a label. */
#pragma once

#include "events/catalogue/group_by.h"
#include "events/decode/value_names.h"
#include "events/series/threads.h"
#include "events/text/pattern.h"

/* The label of a key that the threads' table does not know. */
#define UNKNOWN_KEY "(unknown)"

struct key_symbol {
	int64_t value;
	const char *name;
};

struct key {
	enum key_kind kind;
	unsigned regex_group;
	const struct field *field;
	const struct key_symbol *symbols; /* the format's names for the field's values */
	size_t symbol_count;
};

/* Constant once made. */
struct keys {
	const struct field *lone_integer; /* the only key, if it is such a field */
	size_t count;
	struct key items[GROUP_BY_MAX_KEYS];
	const struct format *format; /* of the fields; NULL for lines of text */
	const struct formats *formats;
	const struct name_source *names;
	struct threads *threads;
};

/* A line that a regex has matched. */
struct matched_line {
	const uint8_t *text;
	struct pattern_group groups[PATTERN_MAX_KEY_GROUP + 1];
};

/* Borrows from the record, the line and the threads' table. */
struct key_value {
	uint64_t bits;	     /* the number, or a hash of the text */
	const uint8_t *text; /* NULL for a number */
	size_t length;
	bool is_unknown;
	bool is_doubtful;
};

/*
 * Reads each key, and gives one number for them all: a lone key's bits, or else a hash. line may be
 * NULL if there is no regex. False if the record is too short.
 */
bool keys_read(const struct keys *keys, const struct record *record,
	       const struct matched_line *line, struct key_value values[GROUP_BY_MAX_KEYS],
	       uint64_t *all);

/* Appends the group's name. Several keys have commas between them, and a \ before any , or \. */
void keys_label(const struct keys *keys, const struct key_value *values, struct buffer *out);

/* The same, with each field's value by its name where it has one. False if none has. */
bool keys_name(const struct keys *keys, const struct key_value *values, const struct record *record,
	       struct buffer *out);

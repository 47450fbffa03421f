/* format.h: tracepoint formats, parsed once, and their fields read by offset. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "events/decode/record.h"
#include "support/buffer.h"
#include "support/error.h"

enum field_type {
	FIELD_INTEGER,
	FIELD_TEXT_POINTER, /* an integer: the address of a string in printk_formats */
	FIELD_TEXT,	    /* a fixed array of char */
	FIELD_DYNAMIC_TEXT,
	FIELD_DYNAMIC_ARRAY, /* a CPU mask, for one */
	FIELD_ARRAY,
};

/* Where a field's values get their names; see value_names.h. */
enum value_kind {
	VALUE_PLAIN,
	VALUE_PRINTED, /* the print format makes a text of it */
	VALUE_SYSTEM_CALL,
	VALUE_ERROR,
	VALUE_SIGNAL,
	VALUE_DEVICE,
	VALUE_CODE,
};

struct field {
	const char *name;
	const char *declared_type;
	enum field_type type;
	enum value_kind kind;
	uint32_t offset;
	uint32_t size;
	bool is_signed;
	bool is_relative; /* __rel_loc, not __data_loc */
	/* Only for a system call's argument, whose size and sign are those of its declared type. */
	uint32_t register_size;
	bool is_displaced; /* it, or one before it, takes two registers: the record is no guide */
};

/* Owned by its struct formats, and constant. */
struct format {
	const char *tracepoint; /* "group/event" */
	const char *event;	/* the part after the slash */
	const char *text;	/* the format file */
	uint32_t id;
	const struct field *fields; /* the common ones first */
	size_t field_count;
	size_t common_count;
};

/* Where formats come from. Any member may be NULL. */
struct format_source {
	void *context;
	/* Appends a format file. -ENOENT means that there is no such tracepoint. */
	int (*read_format)(void *context, const char *tracepoint, struct buffer *out,
			   struct error *err);
	int (*read_strings)(void *context, struct buffer *out, struct error *err);
	/* Calls visit for each "group/event" of one group, or of all when group is NULL. */
	void (*list)(void *context, const char *group,
		     void (*visit)(void *argument, const char *tracepoint), void *argument);
};

/* The formats of one kernel. A handle belongs to one thread at a time. */
struct formats;

/* source is copied; NULL gives a set that holds only what is added to it. */
int formats_open(struct formats **out, const struct format_source *source, struct error *err);
void formats_close(struct formats *f);

/* Says which kernel the formats come from, by the text of `uname -a`. Call it before adding any. */
void formats_set_kernel(struct formats *f, const char *uname);

/* Parses a format file. group may be NULL when a capture does not say; any group then finds it. */
int formats_add(struct formats *f, const char *group, const char *text, const struct format **out,
		struct error *err);

/* Adds the text of printk_formats. */
int formats_add_strings(struct formats *f, const char *text, struct error *err);

/* Loads the format if need be. -ENOENT, with no suggestion, when there is no such tracepoint. */
int formats_find(struct formats *f, const char *tracepoint, const struct format **out,
		 struct error *err);

/* Among those already loaded; NULL if there is none. */
const struct format *formats_with_id(const struct formats *f, uint32_t id);

/* Calls visit for each tracepoint that the source has in group, or in all when group is NULL. */
void formats_list(const struct formats *f, const char *group,
		  void (*visit)(void *argument, const char *tracepoint), void *argument);

/* Loads printk_formats if need be, and returns its text; "" if there is none. */
const char *formats_strings(struct formats *f);

/* The string at a kernel address, or NULL. Call formats_strings() first. */
const char *formats_string_at(const struct formats *f, uint64_t address);

/* Calls visit for each name that the format's __print_symbolic gives to a value of the field. */
void formats_symbols(const struct format *format, const struct field *field,
		     void (*visit)(void *argument, int64_t value, const char *name),
		     void *argument);

/* Where a record's text is not the kernel's. */
struct rendering {
	/* The conversions, by print_piece_bit(), that show a number for a name, or just "?". */
	uint64_t approximate;
	bool lacks_values; /* a "?" stands for more than a pointer */
};

/*
 * Replaces the buffer's content by the record as ftrace prints it, from the event's name onward.
 * False if the record or its print format is damaged.
 */
bool formats_render(const struct formats *f, const struct record *record, struct buffer *out,
		    struct rendering *result);

/* NULL if there is none, or it cannot be read. err, which may be NULL, then says what can be. */
const struct field *format_field(const struct format *format, const char *name, struct error *err);

/* Reads a field of 1, 2, 4 or 8 bytes. False if the record is too short. */
static inline bool field_integer(const struct field *field, const struct record *record,
				 int64_t *value)
{
	if ((uint64_t)field->offset + field->size > record->length)
		return false;

	const uint8_t *bytes = record->data + field->offset;
	if (field->size == 8) {
		memcpy(value, bytes, 8);
	} else if (field->size == 4) {
		uint32_t word;
		memcpy(&word, bytes, 4);
		*value = field->is_signed ? (int64_t)(int32_t)word : (int64_t)word;
	} else if (field->size == 2) {
		uint16_t half;
		memcpy(&half, bytes, 2);
		*value = field->is_signed ? (int64_t)(int16_t)half : (int64_t)half;
	} else if (field->size == 1) {
		*value = field->is_signed ? (int64_t)(int8_t)bytes[0] : (int64_t)bytes[0];
	} else {
		return false;
	}
	return true;
}

/* Finds a text or array field's bytes; a text stops before its NUL. False if out of bounds. */
bool field_bytes(const struct field *field, const struct record *record, const uint8_t **bytes,
		 size_t *length);

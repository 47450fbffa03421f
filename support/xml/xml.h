/*
 * xml.h: reads XML as people write it into a constant tree of UTF-8 text.
 *
 * The declaration is optional; the bytes may be in the encoding that it names, or else UTF-8,
 * UTF-16 or Latin-1; attribute values need no quotes; and there may be several roots. Nothing but
 * the given bytes is ever read: a document that declares entities is refused.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/arena.h"
#include "support/error.h"

#define XML_LIMIT_BYTES (16U << 20)
#define XML_LIMIT_DEPTH 32
#define XML_LIMIT_ELEMENTS 100000
#define XML_LIMIT_ATTRIBUTES 128 /* of one element */
#define XML_LIMIT_ALL_ATTRIBUTES 500000
#define XML_LIMIT_VALUE_BYTES 65536

struct xml_attribute {
	const char *name;
	const char *value;
};

struct xml_element {
	const char *name;
	const char *file; /* the name given to xml_parse() */
	unsigned line;	  /* where the start tag begins */
	const struct xml_attribute *attributes;
	size_t attribute_count;
	const char *text; /* of an element without children; else "" */
	const struct xml_element *children;
	const struct xml_element *next;
	const char
		*warning; /* on the first root: about the encoding, with file and line; or NULL */
};

/*
 * Sets *roots to the first top-level element, or to NULL if there are only comments. The tree lives
 * in the arena. name is for messages.
 */
int xml_parse(const struct xml_element **roots, struct arena *arena, const char *name,
	      const void *bytes, size_t length, struct error *err);

/* The same for a document that must have one root, called root_name. */
int xml_parse_as(const struct xml_element **root, struct arena *arena, const char *root_name,
		 const char *name, const void *bytes, size_t length, struct error *err);

/* The first of e and the siblings after it that has this name, or NULL. Accepts NULL. */
const struct xml_element *xml_find(const struct xml_element *e, const char *name);

/* How many children have this name. */
size_t xml_count(const struct xml_element *parent, const char *name);

#define xml_for_each(child, parent, child_name)                                                   \
	for (const struct xml_element *child = xml_find((parent)->children, (child_name)); child; \
	     child = xml_find(child->next, (child_name)))

/* An attribute's value as written, or NULL. e may be NULL. */
const char *xml_get(const struct xml_element *e, const char *name);

static inline const char *xml_get_or_empty(const struct xml_element *e, const char *name)
{
	const char *value = xml_get(e, name);
	return value ? value : "";
}

/* xml_get() without white space around it; NULL if that leaves nothing. */
const char *xml_get_trimmed(const struct xml_element *e, const char *name, struct arena *arena);

/* These leave *value alone if the attribute is absent or blank. Errors name file and line. */
int xml_get_bool(const struct xml_element *e, const char *name, bool *value, struct error *err);
int xml_get_u64(const struct xml_element *e, const char *name, uint64_t max, uint64_t *value,
		struct error *err);

/* words ends with NULL; *value becomes the index of the one that matches in any letter case. */
int xml_get_word(const struct xml_element *e, const char *name, const char *const *words,
		 unsigned *value, struct error *err);

/* Reads a PMU event number as the documents spell it: in hexadecimal, with or without 0x. */
bool xml_parse_hex(const char *text, uint64_t *value);

/* Puts "file:line: " before the message, unless the element has no file. */
void xml_locate(struct error *err, const struct xml_element *e);

/* Sets a message about an element, and yields -EINVAL. */
#define xml_error(err, e, ...) \
	(error_format((err), 0, __VA_ARGS__), xml_locate((err), (e)), -EINVAL)

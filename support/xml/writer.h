/*
 * writer.h: writes indented XML in which any text stays text. Bytes that XML cannot hold are
 * spelt \xNN. Set `out` and leave the rest zero; check out->failed at the end.
 */
#pragma once

#include <stdbool.h>

#include "support/buffer.h"
#include "support/xml/xml.h"

struct xml_writer {
	struct buffer *out;
	unsigned depth;
	bool in_tag;
	bool after_text;
};

void xml_declare(struct xml_writer *w);

/* Element and attribute names are the caller's own, and are written as they are. */
void xml_open(struct xml_writer *w, const char *name);
void xml_close(struct xml_writer *w, const char *name);

/* An attribute of the element just opened. Does nothing if value is NULL. */
void xml_put(struct xml_writer *w, const char *name, const char *value);
void xml_putf(struct xml_writer *w, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);
void xml_put_bool(struct xml_writer *w, const char *name, bool value);

/* The content of an element without children. */
void xml_put_text(struct xml_writer *w, const char *text);

/* A copy of an element and all within it. */
void xml_put_element(struct xml_writer *w, const struct xml_element *e);

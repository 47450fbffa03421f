/* tidy.h: the two passes that turn what people write into XML that libxml2 takes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

/*
 * Fills an empty buffer with the document as UTF-8 with LF line ends, and no NUL or byte-order
 * mark. Sets the warning, which must be "", if the bytes are not in the encoding that is declared.
 */
int xml_decode(struct buffer *out, const char *name, const uint8_t *bytes, size_t length,
	       struct error *warning, struct error *err);

/*
 * Appends decoded text with every attribute value quoted and escaped, and without its comments,
 * declarations and document type. Each tag is put on the line where it began, and all else keeps
 * its line. Enforces the limits on attributes, whose cost in libxml2 is quadratic.
 */
int xml_tidy(struct buffer *out, const char *name, const char *text, struct error *err);

#include "support/xml/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

/* Characters that are valid UTF-8, but that no XML document may hold. */
static bool is_forbidden(const char *character, size_t size)
{
	if (size == 1)
		return (unsigned char)*character < ' ' && !strchr("\t\n\r", *character);
	return size == 3 && memcmp(character, "\xef\xbf", 2) == 0 &&
	       (unsigned char)character[2] >= 0xbe;
}

static const char *reference_for(char character, bool in_value)
{
	switch (character) {
	case '&':
		return "&amp;";
	case '<':
		return "&lt;";
	case '>':
		return "&gt;";
	case '\r':
		return "&#13;";
	case '"':
		return in_value ? "&quot;" : NULL;
	case '\n':
		return in_value ? "&#10;" : NULL;
	case '\t':
		return in_value ? "&#9;" : NULL;
	default:
		return NULL;
	}
}

static void add_escaped(struct buffer *out, const char *text, bool in_value)
{
	for (size_t left = strlen(text), size; left; text += size, left -= size) {
		const char *reference = reference_for(*text, in_value);
		size = text_utf8_length(text, left);
		if (reference) {
			buffer_add_text(out, reference);
		} else if (size && !is_forbidden(text, size)) {
			buffer_add(out, text, size);
		} else {
			buffer_printf(out, "\\x%02x", (unsigned char)*text);
			size = 1;
		}
	}
}

static void indent(struct xml_writer *w)
{
	for (unsigned i = 0; i < w->depth; i++)
		buffer_add_text(w->out, "  ");
}

void xml_declare(struct xml_writer *w)
{
	buffer_add_text(w->out, "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n");
}

void xml_open(struct xml_writer *w, const char *name)
{
	if (w->in_tag)
		buffer_add_text(w->out, ">\n");
	indent(w);
	buffer_add_byte(w->out, '<');
	buffer_add_text(w->out, name);
	w->in_tag = true;
	w->depth++;
}

void xml_close(struct xml_writer *w, const char *name)
{
	w->depth--;
	if (w->in_tag) {
		buffer_add_text(w->out, " />\n");
	} else {
		if (!w->after_text)
			indent(w);
		buffer_printf(w->out, "</%s>\n", name);
	}
	w->in_tag = false;
	w->after_text = false;
}

void xml_put(struct xml_writer *w, const char *name, const char *value)
{
	if (!value)
		return;
	buffer_add_byte(w->out, ' ');
	buffer_add_text(w->out, name);
	buffer_add_text(w->out, "=\"");
	add_escaped(w->out, value, true);
	buffer_add_byte(w->out, '"');
}

void xml_putf(struct xml_writer *w, const char *name, const char *format, ...)
{
	char *value;
	va_list args;
	va_start(args, format);
	int length = vasprintf(&value, format, args);
	va_end(args);
	if (length < 0) {
		w->out->failed = true;
		return;
	}
	xml_put(w, name, value);
	free(value);
}

void xml_put_bool(struct xml_writer *w, const char *name, bool value)
{
	xml_put(w, name, value ? "yes" : "no");
}

void xml_put_text(struct xml_writer *w, const char *text)
{
	if (w->in_tag)
		buffer_add_byte(w->out, '>');
	add_escaped(w->out, text, false);
	w->in_tag = false;
	w->after_text = true;
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than XML_LIMIT_DEPTH */
void xml_put_element(struct xml_writer *w, const struct xml_element *e)
{
	xml_open(w, e->name);
	for (size_t i = 0; i < e->attribute_count; i++)
		xml_put(w, e->attributes[i].name, e->attributes[i].value);
	if (e->text[strspn(e->text, " \t\n")])
		xml_put_text(w, e->text);
	for (const struct xml_element *child = e->children; child; child = child->next)
		xml_put_element(w, child);
	xml_close(w, e->name);
}

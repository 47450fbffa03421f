#include "protocol/documents/typed_tree.h"

#include <ctype.h>
#include <string.h>

#include "support/text.h"

/* A list of elements has a 1 before each, and a 0 at its end. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than XML_LIMIT_DEPTH */
static void pack_elements(struct buffer *out, const struct xml_element *e)
{
	for (; e; e = e->next) {
		pack_u32(out, 1);
		pack_cstring(out, e->name);
		pack_u32(out, e->line);
		pack_u64(out, e->attribute_count);
		for (size_t i = 0; i < e->attribute_count; i++) {
			pack_cstring(out, e->attributes[i].name);
			pack_cstring(out, e->attributes[i].value);
		}
		pack_elements(out, e->children);
		if (!e->children)
			pack_cstring(out, e->text);
	}
	pack_u32(out, 0);
}

void typed_tree_pack(struct buffer *out, const struct xml_element *roots)
{
	pack_cstring(out, roots && roots->warning ? roots->warning : "");
	pack_elements(out, roots);
}

const char *typed_tree_unpack_text(struct cursor *in, struct arena *arena, size_t limit_bytes)
{
	const char *text = unpack_cstring(in);
	size_t length = text ? strlen(text) : 0;
	size_t at = 0;
	for (size_t size; at < length && (size = text_utf8_length(text + at, length - at));)
		at += size;
	if (at < length || length > limit_bytes)
		cursor_fail(in);
	return in->failed || !length ? "" : arena_copy(arena, text);
}

struct tree_reader {
	struct cursor *in;
	struct arena *arena;
	const char *file;
	size_t elements;
	size_t attributes;
};

static const char *unpack_name(struct tree_reader *r)
{
	const char *name = typed_tree_unpack_text(r->in, r->arena, XML_LIMIT_VALUE_BYTES);
	bool valid = *name && !strchr("0123456789-.", *name);
	for (const unsigned char *c = (const unsigned char *)name; valid && *c; c++)
		valid = *c >= 0x80 || isalnum(*c) || strchr("_:-.", *c);
	if (!valid)
		cursor_fail(r->in);
	return name;
}

static void unpack_attributes(struct tree_reader *r, struct xml_element *e)
{
	uint64_t count = unpack_u64(r->in);
	struct xml_attribute *attributes = NULL;
	if (count <= XML_LIMIT_ATTRIBUTES &&
	    (r->attributes += (size_t)count) <= XML_LIMIT_ALL_ATTRIBUTES)
		attributes = arena_alloc(r->arena, (size_t)count, sizeof(*attributes));
	if (count && !attributes)
		cursor_fail(r->in);

	e->attributes = attributes;
	while (attributes && e->attribute_count < count && !r->in->failed) {
		const char *name = unpack_name(r);
		const char *value = typed_tree_unpack_text(r->in, r->arena, XML_LIMIT_VALUE_BYTES);
		if (xml_get(e, name))
			cursor_fail(r->in);
		attributes[e->attribute_count++] = (struct xml_attribute){ name, value };
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than XML_LIMIT_DEPTH */
static struct xml_element *unpack_elements(struct tree_reader *r, unsigned depth)
{
	struct xml_element *first = NULL;
	for (struct xml_element *last = NULL; unpack_u32(r->in);) {
		struct xml_element *e = arena_alloc(r->arena, 1, sizeof(*e));
		if (!e || depth > XML_LIMIT_DEPTH || ++r->elements > XML_LIMIT_ELEMENTS) {
			cursor_fail(r->in);
			break;
		}
		e->file = r->file;
		e->name = unpack_name(r);
		e->line = unpack_u32(r->in);
		unpack_attributes(r, e);
		e->children = unpack_elements(r, depth + 1);
		e->text = e->children ? "" : typed_tree_unpack_text(r->in, r->arena, SIZE_MAX);
		if (last)
			last->next = e;
		else
			first = e;
		last = e;
	}
	return first;
}

const struct xml_element *typed_tree_unpack(struct cursor *in, struct arena *arena,
					    const char *name)
{
	struct tree_reader r = { .in = in, .arena = arena, .file = arena_copy(arena, name) };
	/* It quotes the document's name for its encoding, which may be any bytes. */
	const char *warning = unpack_cstring(in);
	struct xml_element *roots = unpack_elements(&r, 1);
	if (roots && warning && *warning)
		roots->warning =
			arena_copy_part(arena, warning, strnlen(warning, sizeof(struct error)));
	return roots;
}

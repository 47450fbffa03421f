#include "support/xml/xml.h"

#include <libxml/SAX2.h>
#include <libxml/parser.h>
#include <string.h>

#include "support/text.h"
#include "support/xml/tidy.h"

/* Put around every document, so that it may have several roots. */
#define WRAPPER "gavial-document"

#if LIBXML_VERSION >= 21200
typedef const xmlError parser_error;
#else
typedef xmlError parser_error;
#endif

struct open_element {
	struct xml_element *element;
	const struct xml_element **link; /* where its next child goes */
};

struct builder {
	xmlParserCtxt *parser;
	struct arena *arena;
	const char *name;
	const struct buffer *input;
	size_t input_offset;
	struct open_element open[XML_LIMIT_DEPTH + 1]; /* the wrapper first */
	size_t depth;
	size_t elements;
	struct buffer text;
	const struct xml_element *roots;
	struct error warning;
	int rc;
	struct error *err;
};

static unsigned current_line(const struct builder *b)
{
	return (unsigned)xmlSAX2GetLineNumber(b->parser);
}

static void stop(struct builder *b, unsigned line, int rc)
{
	b->rc = rc;
	error_prefix(b->err, "%s:%u", b->name, line);
	xmlStopParser(b->parser);
}

/* libxml2 gives five pointers for each: name, prefix, namespace, value and the value's end. */
static void copy_attributes(struct builder *b, struct xml_element *e, const xmlChar **given,
			    size_t count)
{
	struct xml_attribute *attributes = arena_alloc(b->arena, count, sizeof(*attributes));
	for (size_t i = 0; attributes && i < count; i++, given += 5) {
		/* One in a namespace, such as a schema's location, is for other tools. */
		if (given[1] || strchr((const char *)given[0], ':'))
			continue;
		attributes[e->attribute_count++] = (struct xml_attribute){
			arena_copy(b->arena, (const char *)given[0]),
			arena_copy_part(b->arena, (const char *)given[3],
					(size_t)(given[4] - given[3])),
		};
	}
	e->attributes = attributes;
}

static int check_room(struct builder *b)
{
	if (b->depth > XML_LIMIT_DEPTH)
		return error_set(b->err, E2BIG, "elements are nested deeper than the limit of %d",
				 XML_LIMIT_DEPTH);
	if (b->elements++ > XML_LIMIT_ELEMENTS)
		return error_set(b->err, E2BIG, "more elements than the limit of %d",
				 XML_LIMIT_ELEMENTS);
	return 0;
}

static void on_start(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
		     int namespace_count, const xmlChar **namespaces, int attribute_count,
		     int defaulted_count, const xmlChar **attributes)
{
	(void)prefix, (void)uri, (void)namespace_count, (void)namespaces, (void)defaulted_count;
	struct builder *b = context;
	if (b->rc < 0)
		return;

	int rc = check_room(b);
	struct xml_element *e = arena_alloc(b->arena, 1, sizeof(*e));
	if (rc < 0 || !e) {
		stop(b, current_line(b), rc < 0 ? rc : error_no_memory(b->err));
		return;
	}
	*e = (struct xml_element){ .name = arena_copy(b->arena, (const char *)name),
				   .file = b->name,
				   .line = current_line(b),
				   .text = "" };
	copy_attributes(b, e, attributes, (size_t)attribute_count);
	if (b->depth && !b->roots && *b->warning.text)
		e->warning = arena_copy(b->arena, b->warning.text);

	if (b->depth) {
		struct open_element *parent = &b->open[b->depth - 1];
		*parent->link = e;
		parent->link = &e->next;
	}
	b->open[b->depth] = (struct open_element){ e, b->depth ? &e->children : &b->roots };
	b->depth++;
	buffer_clear(&b->text);
}

static void on_end(void *context, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri)
{
	(void)name, (void)prefix, (void)uri;
	struct builder *b = context;
	if (b->rc < 0)
		return;

	struct xml_element *e = b->open[--b->depth].element;
	if (b->text.failed)
		stop(b, e->line, error_no_memory(b->err));
	else if (!e->children)
		e->text = arena_copy_part(b->arena, (const char *)b->text.data, b->text.length);
	buffer_clear(&b->text);
}

static void on_text(void *context, const xmlChar *text, int length)
{
	struct builder *b = context;
	if (b->rc < 0)
		return;
	if (b->depth > 1) {
		buffer_add(&b->text, text, (size_t)length);
		return;
	}

	int start = 0;
	while (start < length && strchr(" \t\n", text[start]))
		start++;
	if (start == length)
		return;
	/* The parser has already counted the lines of this text. */
	unsigned line = current_line(b);
	for (int i = start; i < length && line > 1; i++)
		line -= text[i] == '\n';
	stop(b, line,
	     error_set(b->err, EINVAL, "this is not XML: there is text outside any element"));
}

/* The parser's own words for this would name the wrapper, and blame the wrong line. */
static void describe_mismatch(struct builder *b, const parser_error *error)
{
	const struct xml_element *open = b->open[b->depth - 1].element;
	const char *closer = error->str2 ? error->str2 : "";
	if (b->depth == 1)
		error_format(b->err, 0, "%s:%d: </%s> closes nothing", b->name, error->line,
			     closer);
	else if (text_equal(closer, WRAPPER))
		error_format(b->err, 0, "%s:%u: <%s> is never closed", b->name, open->line,
			     open->name);
	else
		error_format(b->err, 0,
			     "%s:%u: <%s> is still open at the </%s> of line %d; end it with /> or "
			     "</%s>",
			     b->name, open->line, open->name, closer, error->line, open->name);
}

static void on_error(void *context, parser_error *error)
{
	struct builder *b = context;
	if (b->rc < 0 || error->level != XML_ERR_FATAL)
		return;

	b->rc = -EINVAL;
	const char *message = error->message ? error->message : "not well-formed";
	if (error->code == XML_ERR_TAG_NAME_MISMATCH && b->depth)
		describe_mismatch(b, error);
	else
		error_format(b->err, 0, "%s:%d: bad XML: %.*s", b->name, error->line,
			     (int)strcspn(message, "\n"), message);
}

/* Ends the input at the first error: the parser would go on, with no limits checked. */
static int on_read(void *context, char *out, int room)
{
	struct builder *b = context;
	size_t left = b->rc < 0 ? 0 : b->input->length - b->input_offset;
	size_t length = left < (size_t)room ? left : (size_t)room;
	memcpy(out, b->input->data + b->input_offset, length);
	b->input_offset += length;
	return (int)length;
}

static int build(struct builder *b)
{
	/* With no handler for entities or subsets, the parser knows only XML's five entities. */
	xmlSAXHandler handlers = {
		.initialized = XML_SAX2_MAGIC,
		.startElementNs = on_start,
		.endElementNs = on_end,
		.characters = on_text,
		.ignorableWhitespace = on_text,
		.cdataBlock = on_text,
		.serror = on_error,
	};
	b->parser = xmlCreateIOParserCtxt(&handlers, b, on_read, NULL, b, XML_CHAR_ENCODING_NONE);
	if (!b->parser)
		return error_no_memory(b->err);

	/* Without NOENT, &amp; in a value would reach us as "&#38;". */
	xmlCtxtUseOptions(b->parser, XML_PARSE_NONET | XML_PARSE_NOENT);
	if (xmlParseDocument(b->parser) < 0 && b->rc == 0)
		b->rc = error_set(b->err, EINVAL, "%s: bad XML", b->name);
	xmlFreeParserCtxt(b->parser);
	buffer_free(&b->text);
	return b->rc == 0 && b->arena->failed ? error_no_memory(b->err) : b->rc;
}

static int prepare(struct buffer *out, const char *name, const void *bytes, size_t length,
		   struct error *warning, struct error *err)
{
	if (length > XML_LIMIT_BYTES)
		return error_set(err, EFBIG, "%s is larger than the limit of %u bytes", name,
				 XML_LIMIT_BYTES);

	struct buffer decoded = { 0 };
	int rc = xml_decode(&decoded, name, bytes, length, warning, err);
	const char *text = buffer_text(&decoded);
	if (rc == 0 && !text[strspn(text, " \t\n")])
		rc = error_set(err, ENODATA, "%s is empty", name);
	if (rc == 0) {
		buffer_add_text(out, "<" WRAPPER ">");
		rc = xml_tidy(out, name, text, err);
		buffer_add_text(out, "</" WRAPPER ">");
	}
	buffer_free(&decoded);
	return rc == 0 && out->failed ? error_no_memory(err) : rc;
}

int xml_parse(const struct xml_element **roots, struct arena *arena, const char *name,
	      const void *bytes, size_t length, struct error *err)
{
	xmlInitParser();
	struct buffer input = { 0 };
	struct builder b = {
		.arena = arena, .name = arena_copy(arena, name), .input = &input, .err = err
	};
	int rc = prepare(&input, name, bytes, length, &b.warning, err);
	if (rc == 0)
		rc = build(&b);
	buffer_free(&input);
	*roots = rc == 0 ? b.roots : NULL;
	return rc;
}

int xml_parse_as(const struct xml_element **root, struct arena *arena, const char *root_name,
		 const char *name, const void *bytes, size_t length, struct error *err)
{
	int rc = xml_parse(root, arena, name, bytes, length, err);
	if (rc < 0)
		return rc;

	const struct xml_element *e = *root;
	if (!e)
		return error_set(err, EINVAL, "%s has no <%s> element", name, root_name);
	if (!text_equal(e->name, root_name))
		return xml_error(err, e, "expected <%s>, but found <%s>", root_name, e->name);
	if (e->next)
		return xml_error(err, e->next, "<%s> follows the end of <%s>; keep only one root",
				 e->next->name, root_name);
	return 0;
}

/* encoding.c: has libxml2 turn a document into UTF-8, before xml_tidy() mends its syntax. */
#include "support/xml/tidy.h"

#include <fnmatch.h>
#include <libxml/encoding.h>
#include <libxml/parser.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE 0x1a

struct document {
	const char *name;
	char declared[32]; /* the encoding; or "" */
	struct error *warning;
	struct error *err;
};

static void ignore_message(void *context, const char *format, ...)
{
	(void)context, (void)format;
}

/* Appends as much as is text in that encoding. -ENOTSUP if libxml2 has no converter for it. */
static int convert(struct buffer *out, const char *encoding, const void *bytes, size_t length)
{
	xmlCharEncodingHandler *handler = xmlFindCharEncodingHandler(encoding);
	if (!handler)
		return -ENOTSUP;

	xmlBuffer *from = xmlBufferCreate(), *to = xmlBufferCreate();
	if (from && to && xmlBufferAdd(from, bytes, (int)length) == 0) {
		xmlSetGenericErrorFunc(NULL, ignore_message);
		for (size_t before = SIZE_MAX; length && length < before;) {
			before = length;
			xmlCharEncInFunc(handler, to, from);
			length = (size_t)xmlBufferLength(from);
		}
		xmlSetGenericErrorFunc(NULL, NULL);
		buffer_add(out, xmlBufferContent(to), (size_t)xmlBufferLength(to));
	} else {
		out->failed = true;
	}
	xmlBufferFree(from);
	xmlBufferFree(to);
	xmlCharEncCloseFunc(handler);
	return length ? -EILSEQ : 0;
}

static bool declares(const struct document *d, const char *pattern)
{
	return fnmatch(pattern, d->declared, FNM_CASEFOLD) == 0;
}

/* People put lines before the declaration, and leave its quotes out. */
static void read_declaration(struct document *d, const char *text)
{
	const char *start = memmem(text, strnlen(text, 512), "<?xml", 5);
	const char *at = start ? memmem(start, strcspn(start, ">"), "encoding", 8) : NULL;
	if (at)
		text_format(d->declared, sizeof(d->declared), "%s",
			    at + 8 + strspn(at + 8, " \t\r\n=\"'"));
	d->declared[strcspn(d->declared, "\"'?> \t\r\n")] = '\0';
}

static unsigned line_at(const char *text, size_t offset)
{
	unsigned line = 1;
	for (size_t i = 0; i < offset; i++)
		line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
	return line;
}

/* How much of the text is UTF-8, in characters of at most `widest` bytes. */
static size_t utf8_span(const char *text, size_t length, size_t widest)
{
	size_t at = 0;
	for (size_t size;
	     at < length && (size = text_utf8_length(text + at, length - at)) && size <= widest;)
		at += size;
	return at;
}

static void warn(const struct document *d, unsigned line, const char *found, const char *read_as)
{
	if (*d->warning->text)
		return;
	error_format(
		d->warning, 0,
		"%s:%u: the text is %s, but the file declares %s; it is read as %s. Save it as "
		"UTF-8 and declare encoding=\"UTF-8\"",
		d->name, line, found, *d->declared ? d->declared : "no encoding", read_as);
}

static bool declares_latin1(const struct document *d)
{
	return declares(d, "iso*8859-1") || declares(d, "latin1") || declares(d, "latin-1") ||
	       declares(d, "*1252") || declares(d, "ansi");
}

/*
 * Files that were edited on several systems hold both UTF-8 and Latin-1, and what editors call
 * Latin-1 is Windows-1252.
 */
static void add_western(struct buffer *out, const struct document *d, const char *text,
			size_t length)
{
	struct buffer characters[128] = { 0 };
	bool latin1 = declares_latin1(d);
	for (size_t at = 0, size; at < length; at += size) {
		size = text_utf8_length(text + at, length - at);
		if (!*d->warning->text && (latin1 ? size > 1 : !size))
			warn(d, line_at(text, at), size ? "UTF-8" : "not UTF-8",
			     size ? "UTF-8" : "Windows-1252");
		if (size) {
			buffer_add(out, text + at, size);
			continue;
		}
		size = 1;
		struct buffer *character = &characters[text[at] & 0x7f];
		if (!character->length && convert(character, "windows-1252", text + at, 1) < 0)
			convert(character, "ISO-8859-1", text + at, 1);
		buffer_add(out, character->data, character->length);
		out->failed |= character->failed;
	}
	for (size_t i = 0; i < ARRAY_SIZE(characters); i++)
		buffer_free(&characters[i]);
}

/* A few words of Chinese or Korean are by chance also UTF-8, though not for Latin-1's letters. */
static bool is_utf8_by_chance(const struct document *d, const char *text, size_t length)
{
	return (declares(d, "gb*") || declares(d, "euc*") || declares(d, "big5*")) &&
	       utf8_span(text, length, 2) == length && !strpbrk(text, "\xc2\xc3");
}

static int add_declared(struct buffer *out, const struct document *d, const char *text,
			size_t length)
{
	/* Strict Shift JIS has a yen sign for the backslash that regexes need. */
	int rc = convert(out, declares(d, "s*jis") ? "CP932" : d->declared, text, length);
	if (rc == -ENOTSUP)
		return error_set(
			d->err, EINVAL,
			"%s:%u: the encoding %s is not supported here; save the file as UTF-8 "
			"and declare encoding=\"UTF-8\"",
			d->name, line_at(text, utf8_span(text, length, 1)), d->declared);
	if (rc < 0)
		return error_set(
			d->err, EINVAL,
			"%s:%u: the text is not %s, which the file declares; save it as UTF-8 "
			"and declare encoding=\"UTF-8\"",
			d->name, line_at(buffer_text(out), out->length), d->declared);
	return 0;
}

static int from_bytes(struct buffer *out, struct document *d, const char *text, size_t length)
{
	read_declaration(d, text);
	bool utf8 = !*d->declared || declares(d, "utf*8");
	size_t mark = text_starts_with(text, BYTE_ORDER_MARK) ? 3 : 0;
	size_t ascii = mark + utf8_span(text + mark, length - mark, 1);
	if (declares(d, "utf-16*"))
		warn(d, 1, "not UTF-16", "UTF-8");

	if (utf8_span(text, length, 4) == length) {
		if (ascii < length && is_utf8_by_chance(d, text, length) &&
		    add_declared(out, d, text, length) == 0)
			return 0;
		if (ascii < length && !utf8)
			warn(d, line_at(text, ascii), "UTF-8", "UTF-8");
		out->length = 0;
		buffer_add(out, text, length);
		return 0;
	}
	if (!utf8 && !declares_latin1(d) && !declares(d, "utf-16") && !declares(d, "*ascii"))
		return add_declared(out, d, text + mark, length - mark);
	add_western(out, d, text + mark, length - mark);
	return 0;
}

static int from_utf16(struct buffer *out, struct document *d, const char *encoding,
		      const uint8_t *bytes, size_t length)
{
	if (convert(out, encoding, bytes, length) < 0 ||
	    utf8_span(buffer_text(out), out->length, 4) < out->length)
		return error_set(d->err, EINVAL, "%s: starts as UTF-16 but is damaged or cut short",
				 d->name);
	read_declaration(d, buffer_text(out));
	if (*d->declared && !declares(d, "utf*16*") && !declares(d, "*ucs*2*") &&
	    !declares(d, "unicode"))
		warn(d, 1, "UTF-16", "UTF-16");
	return 0;
}

/* Some clients send a C string's terminator too. */
static void trim_end(struct buffer *text)
{
	while (text->length && (text->data[text->length - 1] == '\0' ||
				text->data[text->length - 1] == DOS_END_OF_FILE))
		text->length--;
}

/* Works in place. Files that were joined end to end have byte-order marks within. */
static int even_out(struct buffer *out, const struct document *d)
{
	trim_end(out);
	const char *text = buffer_text(out);
	if (strlen(text) < out->length)
		return error_set(d->err, EINVAL,
				 "%s:%u: holds a NUL byte, so it is not text; save it as UTF-8",
				 d->name, line_at(text, strlen(text)));

	for (out->length = 0; *text; text++) {
		if (*text == BYTE_ORDER_MARK[0] && text_starts_with(text, BYTE_ORDER_MARK))
			text += 2;
		else if (*text != '\r' || text[1] != '\n')
			out->data[out->length++] = *text == '\r' ? '\n' : (uint8_t)*text;
	}
	return 0;
}

int xml_decode(struct buffer *out, const char *name, const uint8_t *bytes, size_t length,
	       struct error *warning, struct error *err)
{
	struct document d = { .name = name, .warning = warning, .err = err };
	/* libxml2 knows UTF-16 with no byte-order mark only by a declaration, which is optional. */
	xmlCharEncoding start = length < 2		 ? XML_CHAR_ENCODING_NONE
				: !bytes[0] == !bytes[1] ? xmlDetectCharEncoding(bytes, 2)
				: bytes[0]		 ? XML_CHAR_ENCODING_UTF16LE
							 : XML_CHAR_ENCODING_UTF16BE;
	int rc;
	if (start == XML_CHAR_ENCODING_UTF16LE || start == XML_CHAR_ENCODING_UTF16BE) {
		rc = from_utf16(out, &d,
				start == XML_CHAR_ENCODING_UTF16LE ? "UTF-16LE" : "UTF-16BE", bytes,
				length);
	} else {
		struct buffer text = { 0 };
		buffer_add(&text, bytes, length);
		trim_end(&text);
		const char *ended = buffer_text(&text);
		rc = text.failed ? -ENOMEM : from_bytes(out, &d, ended, text.length);
		out->failed |= text.failed;
		buffer_free(&text);
	}
	return out->failed ? error_no_memory(err) : rc < 0 ? rc : even_out(out, &d);
}

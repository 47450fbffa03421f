#include "support/xml_tidy.h"

#include <libxml/encoding.h>
#include <libxml/tree.h>
#include <string.h>
#include <strings.h>

#include "support/array.h"
#include "support/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define DOS_END_OF_FILE 0x1a

/* Without a byte-order mark, the zero half of the first character tells: it is always ASCII. */
static xmlCharEncoding utf16_order(const uint8_t *bytes, size_t length)
{
	if (length >= 2 && ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1])))
		return XML_CHAR_ENCODING_UTF16LE;
	if (length >= 2 && ((bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1])))
		return XML_CHAR_ENCODING_UTF16BE;
	return XML_CHAR_ENCODING_NONE;
}

/* These two converters are libxml2's own, so they need neither iconv's modules nor ICU. */
static bool convert_utf16(xmlBuffer *out, xmlCharEncoding order, const uint8_t *bytes,
			  size_t length)
{
	xmlCharEncodingHandler *handler = xmlGetCharEncodingHandler(order);
	xmlBuffer *in = xmlBufferCreate();
	bool ok = handler && in && xmlBufferAdd(in, bytes, (int)length) == 0;
	while (ok && xmlBufferLength(in) > 0) {
		int before = xmlBufferLength(in);
		ok = xmlCharEncInFunc(handler, out, in) >= 0 && xmlBufferLength(in) < before;
	}
	if (in)
		xmlBufferFree(in);
	if (handler)
		xmlCharEncCloseFunc(handler);
	return ok;
}

/* libxml2 would print its own complaint about half a surrogate pair. */
static bool is_whole_utf16(const uint8_t *bytes, size_t length, xmlCharEncoding order)
{
	bool pair_open = false;
	for (size_t i = order == XML_CHAR_ENCODING_UTF16LE; i < length; i += 2) {
		if (pair_open != ((bytes[i] & 0xfc) == 0xdc))
			return false;
		pair_open = (bytes[i] & 0xfc) == 0xd8;
	}
	return !pair_open && length % 2 == 0;
}

/* The declared encoding; "" if there is none. */
static void read_declared(const char *text, size_t length, char *label, size_t size)
{
	const char *start = memmem(text, length < 512 ? length : 512, "<?xml", 5);
	const char *end = start ? memchr(start, '>', length - (size_t)(start - text)) : NULL;
	const char *at = end ? memmem(start, (size_t)(end - start), "encoding", 8) : NULL;
	size_t used = 0;
	if (at) {
		at += 8 + strspn(at + 8, " \t\r\n=\"'");
		for (; at < end && !strchr("\"'? \t\r\n", *at) && used + 1 < size; at++)
			label[used++] = *at;
	}
	label[used] = '\0';
}

/* Bytes that are not UTF-8 are taken for Latin-1 unless the document names another alphabet. */
static bool may_be_latin1(const char *label)
{
	static const char *const labels[] = { "",	    "utf-8",  "utf8",	    "utf-16",
					      "us-ascii",   "ascii",  "iso-8859-1", "iso8859-1",
					      "iso_8859-1", "latin1", "latin-1",    "windows-1252",
					      "cp1252",	    "ansi" };
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++)
		if (strcasecmp(label, labels[i]) == 0)
			return true;
	return false;
}

/* What editors call Latin-1 is Windows-1252, with quotes and dashes in place of C1 controls. */
static void add_latin1(struct buffer *out, uint8_t byte)
{
	static const char *const windows[32] = {
		"€", "�", "‚", "ƒ", "„", "…", "†", "‡", "ˆ", "‰", "Š", "‹", "Œ", "�", "Ž", "�",
		"�", "‘", "’", "“", "”", "•", "–", "—", "˜", "™", "š", "›", "œ", "�", "ž", "Ÿ",
	};
	if (byte < 0xa0) {
		buffer_add_text(out, windows[byte - 0x80]);
	} else {
		buffer_add_byte(out, (uint8_t)(0xc0 | byte >> 6));
		buffer_add_byte(out, byte & 0xbf);
	}
}

static int add_text(struct buffer *out, const char *name, const char *text, size_t length,
		    struct error *err)
{
	/* Some clients send a C string's terminator too. */
	while (length && (text[length - 1] == '\0' || text[length - 1] == DOS_END_OF_FILE))
		length--;

	char label[32];
	read_declared(text, length, label, sizeof(label));
	bool latin1 = may_be_latin1(label);
	unsigned line = 1;
	for (size_t i = 0; i < length;) {
		size_t size = text_utf8_length(text + i, length - i);
		if (text[i] == '\0')
			return error_set(err, EINVAL,
					 "%s:%u: holds a NUL byte, so it is not text in UTF-8, "
					 "UTF-16 or Latin-1",
					 name, line);
		if (!size && !latin1)
			return error_set(
				err, EINVAL,
				"%s:%u: the encoding %s is not supported; save it as UTF-8", name,
				line, label);

		if (text[i] == '\r' || text[i] == '\n') {
			size = text[i] == '\r' && i + 1 < length && text[i + 1] == '\n' ? 2 : 1;
			buffer_add_byte(out, '\n');
			line++;
		} else if (!size) {
			add_latin1(out, (uint8_t)text[i++]);
		} else if (size != 3 || memcmp(text + i, BYTE_ORDER_MARK, 3) != 0) {
			buffer_add(out, text + i, size);
		}
		i += size;
	}
	return out->failed ? error_no_memory(err) : 0;
}

int xml_decode(struct buffer *out, const char *name, const uint8_t *bytes, size_t length,
	       struct error *err)
{
	if (!length)
		return 0;
	xmlCharEncoding order = utf16_order(bytes, length);
	if (order == XML_CHAR_ENCODING_NONE)
		return add_text(out, name, (const char *)bytes, length, err);
	if (!is_whole_utf16(bytes, length, order))
		return error_set(err, EINVAL, "%s: starts as UTF-16 but is damaged or cut short",
				 name);

	xmlBuffer *utf8 = xmlBufferCreate();
	if (!utf8)
		return error_no_memory(err);
	int rc = convert_utf16(utf8, order, bytes, length)
			 ? add_text(out, name, (const char *)xmlBufferContent(utf8),
				    (size_t)xmlBufferLength(utf8), err)
			 : error_no_memory(err);
	xmlBufferFree(utf8);
	return rc;
}

#include "protocol/pack.h"

#include <string.h>

void pack_le32_at(uint8_t *out, uint32_t value)
{
	for (unsigned i = 0; i < 4; i++)
		out[i] = (uint8_t)(value >> (8 * i));
}

void pack_le32(struct buffer *b, uint32_t value)
{
	uint8_t bytes[4];
	pack_le32_at(bytes, value);
	buffer_add(b, bytes, sizeof(bytes));
}

void pack_bytes(struct buffer *b, const void *bytes, size_t length)
{
	pack_u64(b, length);
	buffer_add(b, bytes, length);
}

void pack_string(struct buffer *b, const char *text)
{
	pack_bytes(b, text, strlen(text));
}

void pack_cstring(struct buffer *b, const char *text)
{
	buffer_add(b, text, strlen(text) + 1);
}

uint32_t unpack_le32_at(const uint8_t *bytes)
{
	uint32_t value = 0;
	for (unsigned i = 0; i < 4; i++)
		value |= (uint32_t)bytes[i] << (8 * i);
	return value;
}

uint32_t unpack_le32(struct cursor *c)
{
	const uint8_t *bytes = unpack_raw(c, 4);
	return bytes ? unpack_le32_at(bytes) : 0;
}

const uint8_t *unpack_raw(struct cursor *c, size_t length)
{
	if (c->failed || length > cursor_left(c)) {
		cursor_fail(c);
		return NULL;
	}
	const uint8_t *bytes = c->next;
	if (length)
		c->next += length;
	return bytes;
}

const uint8_t *unpack_bytes(struct cursor *c, size_t *length)
{
	*length = unpack_u32(c);
	const uint8_t *bytes = unpack_raw(c, *length);
	if (!bytes)
		*length = 0;
	return bytes;
}

const char *unpack_cstring(struct cursor *c)
{
	const uint8_t *nul = cursor_left(c) ? memchr(c->next, '\0', cursor_left(c)) : NULL;
	if (!nul) {
		cursor_fail(c);
		return NULL;
	}
	return (const char *)unpack_raw(c, (size_t)(nul - c->next) + 1);
}

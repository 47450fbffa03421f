/* pack.h: the protocol's integers and strings (docs/protocol.md), written and read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"

#define PACK_MAX_BYTES 10

/* Signed LEB128. Returns the byte after the last one written. */
static inline uint8_t *pack_at(uint8_t *out, int64_t value)
{
	while (value < -64 || value > 63) {
		*out++ = (uint8_t)((uint64_t)value | 0x80);
		value >>= 7;
	}
	*out++ = (uint8_t)((uint64_t)value & 0x7f);
	return out;
}

static inline void pack_i64(struct buffer *b, int64_t value)
{
	uint8_t *room = buffer_room(b, PACK_MAX_BYTES);
	if (room)
		b->length += (size_t)(pack_at(room, value) - room);
}

static inline void pack_i32(struct buffer *b, int32_t value)
{
	pack_i64(b, value);
}

/* Unsigned numbers are packed as the signed number with the same bits. */
static inline void pack_u64(struct buffer *b, uint64_t value)
{
	pack_i64(b, (int64_t)value);
}

static inline void pack_u32(struct buffer *b, uint32_t value)
{
	pack_i64(b, (int32_t)value);
}

void pack_le32(struct buffer *b, uint32_t value);
void pack_le32_at(uint8_t *out, uint32_t value);

/* A packed length, then the bytes. */
void pack_bytes(struct buffer *b, const void *bytes, size_t length);
void pack_string(struct buffer *b, const char *text);

/* The text, then a NUL. */
void pack_cstring(struct buffer *b, const char *text);

/*
 * Reads bytes that it does not own. A read past the end, or of a malformed number, sets `failed`,
 * moves to the end and gives 0 or NULL; so a reader checks once for each message.
 */
struct cursor {
	const uint8_t *next;
	const uint8_t *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t length)
{
	const uint8_t *start = bytes;
	return (struct cursor){ .next = start, .end = length ? start + length : start };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return (size_t)(c->end - c->next);
}

static inline void cursor_fail(struct cursor *c)
{
	c->failed = true;
	c->next = c->end;
}

static inline int64_t unpack_i64(struct cursor *c)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64 && c->next < c->end; shift += 7) {
		uint8_t byte = *c->next++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80) {
			if ((byte & 0x40) && shift < 57)
				value |= UINT64_MAX << (shift + 7);
			return (int64_t)value;
		}
	}
	cursor_fail(c);
	return 0;
}

static inline int32_t unpack_i32(struct cursor *c)
{
	int64_t value = unpack_i64(c);
	if (value < INT32_MIN || value > INT32_MAX) {
		cursor_fail(c);
		return 0;
	}
	return (int32_t)value;
}

static inline uint64_t unpack_u64(struct cursor *c)
{
	return (uint64_t)unpack_i64(c);
}

static inline uint32_t unpack_u32(struct cursor *c)
{
	return (uint32_t)unpack_i32(c);
}

uint32_t unpack_le32(struct cursor *c);
uint32_t unpack_le32_at(const uint8_t *bytes);

/* These three return pointers into the cursor's bytes. */
const uint8_t *unpack_raw(struct cursor *c, size_t length);
const uint8_t *unpack_bytes(struct cursor *c, size_t *length);
const char *unpack_cstring(struct cursor *c);

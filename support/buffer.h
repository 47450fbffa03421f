/*
 * buffer.h: bytes that grow. All zero is empty. Once memory has run out, `failed` stays set and
 * later writes do nothing, so a writer checks once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

struct buffer {
	uint8_t *data;
	size_t length;
	size_t capacity;
	bool failed;
};

uint8_t *buffer_grow(struct buffer *b, size_t more);

/* Returns room for `more` bytes at the end, or NULL. The caller adds what it used to length. */
static inline uint8_t *buffer_room(struct buffer *b, size_t more)
{
	if (b->capacity - b->length > more && !b->failed)
		return b->data + b->length;
	return buffer_grow(b, more);
}

void buffer_add(struct buffer *b, const void *bytes, size_t length);
void buffer_add_byte(struct buffer *b, uint8_t byte);
void buffer_add_text(struct buffer *b, const char *text);
void buffer_printf(struct buffer *b, const char *format, ...) PRINTF_LIKE(2, 3);

/* The content with a NUL after it, valid until the next write. Never NULL. */
const char *buffer_text(struct buffer *b);

/* Removes bytes from the front. */
void buffer_consume(struct buffer *b, size_t length);

/* Empties the buffer and forgets a failure, but keeps the memory. */
void buffer_clear(struct buffer *b);

/* Releases the memory and leaves an empty buffer. */
void buffer_free(struct buffer *b);

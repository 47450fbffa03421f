#include "support/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"

/* One byte more than asked for is always kept, for buffer_text()'s NUL. */
uint8_t *buffer_grow(struct buffer *b, size_t more)
{
	if (b->failed || more >= SIZE_MAX - b->length ||
	    !array_reserve(&b->data, &b->capacity, b->length + more + 1, 1)) {
		b->failed = true;
		return NULL;
	}
	return b->data + b->length;
}

void buffer_add(struct buffer *b, const void *bytes, size_t length)
{
	uint8_t *room = buffer_room(b, length);
	if (room && length) {
		memcpy(room, bytes, length);
		b->length += length;
	}
}

void buffer_add_byte(struct buffer *b, uint8_t byte)
{
	buffer_add(b, &byte, 1);
}

void buffer_add_text(struct buffer *b, const char *text)
{
	buffer_add(b, text, strlen(text));
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int length = vsnprintf(NULL, 0, format, args);
	va_end(args);

	uint8_t *room = length < 0 ? NULL : buffer_room(b, (size_t)length);
	if (!room) {
		b->failed = true;
		return;
	}
	va_start(args, format);
	vsnprintf((char *)room, (size_t)length + 1, format, args);
	va_end(args);
	b->length += (size_t)length;
}

const char *buffer_text(struct buffer *b)
{
	if (!b->data)
		return "";
	b->data[b->length] = '\0';
	return (const char *)b->data;
}

void buffer_consume(struct buffer *b, size_t length)
{
	if (length >= b->length) {
		b->length = 0;
		return;
	}
	b->length -= length;
	memmove(b->data, b->data + length, b->length);
}

void buffer_clear(struct buffer *b)
{
	b->length = 0;
	b->failed = false;
}

void buffer_free(struct buffer *b)
{
	free(b->data);
	*b = (struct buffer){ 0 };
}

/* bytes.h: for the protocol's tests, expected bytes and seeded numbers. */
#pragma once

#include <stdlib.h>

#include "protocol/frame.h"
#include "tests/unit/unit.h"

#define assert_bytes(buffer, literal)                                           \
	do {                                                                    \
		assert_int_equal((buffer)->length, sizeof(literal) - 1);        \
		assert_memory_equal((buffer)->data, literal, (buffer)->length); \
	} while (0)

/* A cursor over a string literal, without its NUL. */
#define LITERAL(text) cursor_over(text, sizeof(text) - 1)

static inline struct cursor open_frame(const struct buffer *frame, enum wire_frame type)
{
	struct cursor c;
	assert_int_equal(frame_open(&c, frame->data, frame->length), type);
	return c;
}

/* Numbers of every length and both signs are about equally likely. */
static inline int64_t seeded_number(unsigned short seed[3])
{
	uint64_t bits = (uint64_t)jrand48(seed) << 32 | (uint32_t)jrand48(seed);
	return (int64_t)bits >> (nrand48(seed) % 64);
}

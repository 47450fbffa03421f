/* wide.h: signed 128-bit sums, also where the compiler has no such type. All zero is 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct wide {
	uint64_t low;
	uint64_t high;
};

/* A sample's value. */
static inline struct wide wide_from(int64_t value, bool is_unsigned)
{
	return (struct wide){ (uint64_t)value, value < 0 && !is_unsigned ? UINT64_MAX : 0 };
}

static inline struct wide wide_from_u64(uint64_t value)
{
	return (struct wide){ value, 0 };
}

static inline void wide_add(struct wide *sum, struct wide more)
{
	sum->low += more.low;
	sum->high += more.high + (sum->low < more.low);
}

static inline bool wide_is_negative(struct wide w)
{
	return w.high >> 63;
}

static inline bool wide_is_zero(struct wide w)
{
	return !w.low && !w.high;
}

static inline bool wide_less(struct wide a, struct wide b)
{
	return a.high != b.high ? (int64_t)a.high < (int64_t)b.high : a.low < b.low;
}

/* The nearest value that fits. */
static inline uint64_t wide_to_u64(struct wide w)
{
	return wide_is_negative(w) ? 0 : w.high ? UINT64_MAX : w.low;
}

double wide_to_double(struct wide w);

struct wide wide_multiply(struct wide w, uint64_t factor);

/* Rounds towards zero, and gives the size of what is left. The divisor is not 0. */
struct wide wide_divide(struct wide w, uint64_t divisor, uint64_t *remainder);

#define WIDE_TEXT_BYTES 41

/* Plain decimal digits, with a sign if negative. Returns out. */
const char *wide_format(struct wide w, char out[WIDE_TEXT_BYTES]);

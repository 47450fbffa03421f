/*
 * distribution.h: a log-linear summary of durations or of other values. All zero is empty.
 *
 * Magnitudes below 128 have a bucket each, and every further power of two has 64. Only the buckets
 * in use take memory, which is at most 120 KiB. No bucket lies across a power of two.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/wide.h"

#define DISTRIBUTION_SUB_BITS 6
#define DISTRIBUTION_MAX_KEY 3775
#define DISTRIBUTION_OCTAVES 64

/* The percentiles that results show, as X(name, thousandths). */
#define DISTRIBUTION_PERCENTILES(X) X("p50", 500) X("p90", 900) X("p99", 990) X("p999", 999)

struct distribution_bucket {
	int32_t key; /* negative for negative values */
	uint64_t count;
};

struct distribution {
	uint64_t count;
	/* Of durations. For other values these hold bits: use distribution_percentile(). */
	uint64_t sum_ns;
	uint64_t min_ns;
	uint64_t max_ns;
	bool is_signed; /* values are int64_t. Set it before the first is added */
	bool is_coarse; /* some values were known only by their power of two */
	struct distribution_bucket *buckets; /* those in use, by rising key */
	size_t bucket_count;
	size_t capacity; /* 0 when the buckets are borrowed; then only read it */
};

static inline int32_t distribution_key(uint64_t value, bool is_signed)
{
	bool is_negative = is_signed && (int64_t)value < 0;
	uint64_t size = is_negative ? -value : value;
	int shift =
		63 - DISTRIBUTION_SUB_BITS - __builtin_clzll(size | 1U << DISTRIBUTION_SUB_BITS);
	int32_t key = (shift << DISTRIBUTION_SUB_BITS) + (int32_t)(size >> shift);
	return is_negative ? -key : key;
}

static inline void distribution_widen(struct distribution *d, bool was_empty, uint64_t min,
				      uint64_t max)
{
	/* Flipping the top bit gives signed values their order. */
	uint64_t flip = (uint64_t)d->is_signed << 63;
	if (was_empty || (min ^ flip) < (d->min_ns ^ flip))
		d->min_ns = min;
	if (was_empty || (max ^ flip) > (d->max_ns ^ flip))
		d->max_ns = max;
}

/* The ends of a bucket, both inside it. */
struct wide distribution_key_least(int32_t key);
struct wide distribution_key_greatest(int32_t key);

/* These return false if memory ran out, and then leave the distribution as it was. */
bool distribution_add(struct distribution *d, uint64_t value);
bool distribution_merge(struct distribution *into, const struct distribution *from);

/*
 * For many values in a row, whose buckets it finds together. All zero is empty. The distribution
 * lacks only its buckets until it is settled. If memory runs out, it is emptied.
 */
struct distribution_batch {
	struct distribution distribution;
	size_t waiting;
	int16_t keys[256];
};

bool distribution_batch_settle(struct distribution_batch *b);

static inline bool distribution_batch_add(struct distribution_batch *b, uint64_t value)
{
	struct distribution *d = &b->distribution;
	distribution_widen(d, !d->count++, value, value);
	d->sum_ns += value;
	b->keys[b->waiting++] = (int16_t)distribution_key(value, d->is_signed);
	return b->waiting < sizeof(b->keys) / sizeof(b->keys[0]) || distribution_batch_settle(b);
}

/* For readers of a stored form, who set the other members: `count` more in one bucket. */
bool distribution_add_to_bucket(struct distribution *d, int32_t key, uint64_t count);

/* A distribution of one value, which borrows `bucket` and needs no freeing. */
struct distribution distribution_of_one(uint64_t value, bool is_signed,
					struct distribution_bucket *bucket);

/* Empties it, but keeps the memory and is_signed. */
void distribution_clear(struct distribution *d);
void distribution_free(struct distribution *d);

/* A copy in one piece of memory, aligned for a uint64_t; the view of it borrows that memory. */
size_t distribution_flat_bytes(const struct distribution *d);
void distribution_flatten(const struct distribution *d, void *flat);
struct distribution distribution_view(const void *flat);

/*
 * The least value that this many thousandths of all do not exceed; 0 if there are none. It is
 * rounded towards zero to its bucket, so round numbers are exact, as are the minimum (0) and the
 * maximum (1000).
 */
struct wide distribution_percentile(const struct distribution *d, unsigned thousandths);

static inline uint64_t distribution_percentile_ns(const struct distribution *d,
						  unsigned thousandths)
{
	return distribution_percentile(d, thousandths).low;
}

/* How far a percentile can be from the true one, as a fraction of that. */
double distribution_error(const struct distribution *d);

/* To the nearest nanosecond; 0 if there are no durations. */
uint64_t distribution_mean_ns(const struct distribution *d);

/* Octave 0 has the magnitudes 0 and 1; octave n has 2^n to 2^(n+1) - 1. */
static inline unsigned distribution_octave(uint64_t size)
{
	return 63U - (unsigned)__builtin_clzll(size | 1);
}

static inline uint64_t distribution_octave_least(unsigned octave)
{
	return octave ? UINT64_C(1) << octave : 0;
}

static inline uint64_t distribution_octave_greatest(unsigned octave)
{
	return UINT64_MAX >> (63 - octave);
}

/* The values of one octave and one sign. */
struct distribution_octave {
	unsigned octave;
	bool is_negative;
	struct wide least;
	struct wide greatest;
	uint64_t count;
};

/* Gives the octaves in use, from the least values up. *place starts at 0. False after the last. */
bool distribution_next_octave(const struct distribution *d, size_t *place,
			      struct distribution_octave *out);

/*
 * tally.h: the memory that a summing program shares with the daemon. Each CPU has a tally: a ring
 * of bins, of which the newest is still growing. Only a bin with hits takes a place. While the ring
 * is full the newest bin stays open, which costs time resolution and no hit.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/engine.h"

/* Times are since the capture's origin. */
struct tally_bin {
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t hits;
	uint64_t sums[];
};

struct tally {
	/* The daemon writes these. */
	uint64_t on;
	uint64_t clock_offset_ns; /* added to CLOCK_MONOTONIC, the clock that programs have */
	uint64_t tail;		  /* the oldest bin that is still needed */

	/* The program writes these, and the bins that follow. */
	uint64_t head;	 /* the newest bin; it has been cleared by the time this names it */
	uint64_t end_ns; /* of the newest bin */
	uint64_t padding[3];
};

struct tally_shape {
	size_t sum_count;
	size_t bin_count; /* a power of two, from 8 */
	uint64_t width_ns;
};

static inline size_t tally_bin_bytes(const struct tally_shape *shape)
{
	return sizeof(struct tally_bin) + shape->sum_count * sizeof(uint64_t);
}

/* A whole number of cache lines. */
static inline size_t tally_bytes(const struct tally_shape *shape)
{
	return sizeof(struct tally) + shape->bin_count * tally_bin_bytes(shape);
}

/* What has been taken out of the bin at the tail. All zero at first. */
struct tally_reader {
	uint64_t last_ns;
	uint64_t hits;
	uint64_t sums[EVENT_MAX_SUMS];
};

/* Calls visit, oldest first, with what each bin has gained since the last call. */
void tally_take(struct tally *tally, const struct tally_shape *shape, struct tally_reader *reader,
		void (*visit)(void *argument, const struct sums *sums), void *argument);

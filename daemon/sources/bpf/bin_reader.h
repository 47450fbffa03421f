/* bin_reader.h: the daemon's side of a bin ring. */
#pragma once

#include "daemon/sources/bpf/bin_ring.h"
#include "events/engine/engine.h"

#define BIN_RING_EMPTIED UINT64_MAX

struct bin_reader {
	struct bin_ring *ring;
	struct bin_ring_shape shape;
	uint64_t *taken; /* the hits and sums last read of each open tally, from the tail on */
	size_t taken_count;
};

/* False if memory ran out. */
bool bin_reader_open(struct bin_reader *r, struct bin_ring *ring,
		     const struct bin_ring_shape *shape);
void bin_reader_close(struct bin_reader *r);

/* Returns whether to go on. */
typedef bool bin_visitor(void *argument, uint32_t event, const struct sums *sums);

/*
 * Calls visit, oldest first, with what each tally has gained since the last call. Returns
 * BIN_RING_EMPTIED, or the time of the tally at which it stopped, soon after visit asked for that.
 */
uint64_t bin_reader_take(struct bin_reader *r, bin_visitor *visit, void *argument);

/* The hits that were lost since the last call. */
uint64_t bin_reader_take_lost(struct bin_reader *r);

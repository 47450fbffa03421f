/* ring.h: one CPU's perf ring, read in place. A ring belongs to one thread at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "events/decode/perf_record.h"

/* A record's size is 16 bits. */
#define PERF_RING_RECORD_WORDS 8192

struct perf_ring {
	int fd; /* polls readable once a quarter of the ring is full; -1 if there is no ring */
	unsigned cpu;
	struct perf_event_mmap_page *control;
	const uint64_t *words;
	size_t word_count;
	uint64_t tail;	   /* in bytes, as the kernel counts it */
	size_t left_words; /* of those that perf_ring_begin() found */
	bool was_full;	   /* it may have overflowed at some time */
	uint64_t *joined;  /* a copy of the record that wraps around the end */
};

/*
 * Maps a ring to which any event on that CPU can be redirected, even once the CPU has been offline.
 * bytes is a power of two, and whole pages. Returns a negative errno: -ENOBUFS if it is too large.
 */
int perf_ring_open(struct perf_ring *ring, unsigned cpu, size_t bytes, bool system_wide);
void perf_ring_close(struct perf_ring *ring);

/* Starts a pass over what the ring holds now. */
void perf_ring_begin(struct perf_ring *ring);

const uint64_t *perf_ring_join(struct perf_ring *ring, size_t start, size_t count);

/* The next record, valid until the next call or release; NULL at the end of the pass. */
static inline const uint64_t *perf_ring_next(struct perf_ring *ring, size_t *count)
{
	size_t start = (size_t)(ring->tail / 8) & (ring->word_count - 1);
	size_t length = perf_record_words(ring->words + start, ring->left_words);
	if (!length) {
		/* Were a header ever malformed, skipping the rest would find the next boundary. */
		ring->tail += (uint64_t)ring->left_words * 8;
		ring->left_words = 0;
		return NULL;
	}
	ring->tail += length * 8;
	ring->left_words -= length;
	*count = length;
	if (start + length > ring->word_count)
		return perf_ring_join(ring, start, length);
	return ring->words + start;
}

/* Lets the kernel overwrite the records that have been returned. */
void perf_ring_release(struct perf_ring *ring);

/*
 * The kernel reports a loss only in front of the next record that fits. This provokes one, a COMM
 * with no sample id. It moves the calling thread to the ring's CPU for a moment; false means that
 * this could not be done.
 */
bool perf_ring_provoke(struct perf_ring *ring);

/* Once the events are off and the ring is empty: does that, and returns the loss. */
bool perf_ring_collect_loss(struct perf_ring *ring, uint64_t *lost);

/*
 * bin_ring.h: the memory that a summing program shares with the daemon, and the program's side of
 * it. It is plain C, so that a test can take the program's place.
 *
 * Each CPU has a ring of tallies. A tally sums the hits of one bin that agree in event, thread and
 * keys. Those of the newest bin are open: the program adds to them while the daemon reads
 * them. When room runs short, the newest bin stays open, which costs time resolution. Only a hit
 * that then needs one tally too many is lost, and counted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define BIN_RING_MAX_EVENTS 512
#define BIN_RING_MAX_KEYS 2
#define BIN_RING_MAX_SUMS 4
#define BIN_RING_HASH_BITS 11

#define BIN_RING_INLINE static inline __attribute__((always_inline))

/* Times are since the capture's origin. */
struct bin_tally {
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t hits;
	uint32_t event;
	int32_t tid;
	uint64_t words[]; /* the keys, and then the sums */
};

/* Places count up for ever. The tallies follow. */
struct bin_ring {
	/* The daemon writes these. */
	uint64_t on;
	uint64_t clock_offset_ns; /* added to CLOCK_MONOTONIC, the clock that programs have */
	uint64_t tail;		  /* the oldest tally that is still needed */

	/* The program writes these. */
	uint64_t first_open;
	uint64_t head;	   /* after the newest tally */
	uint64_t begin_ns; /* the newest bin's first hit */
	uint64_t end_ns;
	uint64_t lost;
	uint64_t writers;
	uint64_t padding[7];

	/* Where a tally was last put: by event if that is all it takes, or else by a hash. */
	uint32_t hints[BIN_RING_MAX_EVENTS + (1 << BIN_RING_HASH_BITS)];
};

struct bin_ring_shape {
	uint64_t width_ns;
	uint32_t tally_count; /* a power of two, from 8 for each event */
	uint32_t event_count;
	uint32_t key_count;
	uint32_t sum_count;
};

struct bin_hit {
	uint64_t time_ns;
	uint32_t event;
	int32_t tid;
	bool is_keyed;	       /* else its tid and keys are always 0 */
	uint8_t unsigned_sums; /* a bit for each sum that is of unsigned 64-bit values */
	uint64_t keys[BIN_RING_MAX_KEYS];
	uint64_t values[BIN_RING_MAX_SUMS];
};

/* To a program the shape is constant, but not to its compiler. */
typedef const volatile struct bin_ring_shape *bin_shape;

BIN_RING_INLINE size_t bin_tally_bytes(bin_shape shape)
{
	return sizeof(struct bin_tally) + (shape->key_count + shape->sum_count) * sizeof(uint64_t);
}

/* A whole number of cache lines. */
BIN_RING_INLINE size_t bin_ring_bytes(bin_shape shape)
{
	return sizeof(struct bin_ring) + shape->tally_count * bin_tally_bytes(shape);
}

BIN_RING_INLINE struct bin_tally *bin_ring_tally(struct bin_ring *ring, bin_shape shape,
						 uint64_t place)
{
	size_t offset = (size_t)(place & (shape->tally_count - 1));
#ifdef __bpf__
	/* An older verifier keeps a product's bounds only if the constant comes second. */
	asm("%0 *= %1" : "+r"(offset) : "r"(bin_tally_bytes(shape)));
#else
	offset *= bin_tally_bytes(shape);
#endif
	return (void *)((uint8_t *)(ring + 1) + offset);
}

/* For words that both sides touch. A program's only barrier is an exchange. */
#ifdef __bpf__
#define BIN_RING_READ(word) (*(volatile uint64_t *)(word))
#define BIN_RING_WRITE(word, value) (*(word) = (value))
#define BIN_RING_PUBLISH(word, value) __sync_lock_test_and_set(word, value)
#else
#define BIN_RING_READ(word) __atomic_load_n(word, __ATOMIC_ACQUIRE)
#define BIN_RING_WRITE(word, value) __atomic_store_n(word, value, __ATOMIC_RELAXED)
#define BIN_RING_PUBLISH(word, value) __atomic_store_n(word, value, __ATOMIC_RELEASE)
#endif

BIN_RING_INLINE uint32_t *bin_ring_hint(struct bin_ring *ring, const struct bin_hit *hit)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	if (!hit->is_keyed)
		return &ring->hints[hit->event % BIN_RING_MAX_EVENTS];

	uint64_t hash = (uint32_t)hit->tid + ((uint64_t)hit->event << 32);
	for (unsigned i = 0; i < BIN_RING_MAX_KEYS; i++)
		hash = hash * golden_ratio + hit->keys[i];
	return &ring->hints[BIN_RING_MAX_EVENTS +
			    (hash * golden_ratio >> (64 - BIN_RING_HASH_BITS))];
}

BIN_RING_INLINE bool bin_tally_is_for(const struct bin_tally *tally, bin_shape shape,
				      const struct bin_hit *hit)
{
	uint64_t difference = (tally->event ^ hit->event) | (uint32_t)(tally->tid ^ hit->tid);
	for (unsigned i = 0; i < BIN_RING_MAX_KEYS && i < shape->key_count; i++)
		difference |= tally->words[i] ^ hit->keys[i];
	return !difference;
}

/* A signed sum grows only within 63 bits, so that the difference of two readings fits in 64. */
BIN_RING_INLINE bool bin_sum_can_grow(uint64_t before, uint64_t after, bool is_unsigned)
{
	const uint64_t half_range = UINT64_C(1) << 62;
	return is_unsigned ? after >= before
			   : !(((before + half_range) | (after + half_range)) >> 63);
}

/* False, with nothing changed, if a sum has no room. */
BIN_RING_INLINE bool bin_tally_add(struct bin_tally *tally, bin_shape shape,
				   const struct bin_hit *hit)
{
	uint64_t *sums = tally->words + shape->key_count;
	for (unsigned i = 0; i < BIN_RING_MAX_SUMS && i < shape->sum_count; i++)
		if (!bin_sum_can_grow(sums[i], sums[i] + hit->values[i],
				      hit->unsigned_sums >> i & 1))
			return false;

	BIN_RING_WRITE(&tally->last_ns, hit->time_ns);
	BIN_RING_WRITE(&tally->hits, tally->hits + 1);
	for (unsigned i = 0; i < BIN_RING_MAX_SUMS && i < shape->sum_count; i++)
		BIN_RING_WRITE(&sums[i], sums[i] + hit->values[i]);
	return true;
}

BIN_RING_INLINE void bin_tally_fill(struct bin_tally *tally, bin_shape shape,
				    const struct bin_hit *hit)
{
	tally->first_ns = tally->last_ns = hit->time_ns;
	tally->hits = 1;
	tally->event = hit->event;
	tally->tid = hit->tid;
	for (unsigned i = 0; i < BIN_RING_MAX_KEYS && i < shape->key_count; i++)
		tally->words[i] = hit->keys[i];

	uint64_t *sums = tally->words + shape->key_count;
	for (unsigned i = 0; i < BIN_RING_MAX_SUMS && i < shape->sum_count; i++)
		sums[i] = hit->values[i];
}

/* One caller at a time for each ring. Returns whether the daemon should be woken. */
BIN_RING_INLINE bool bin_ring_add(struct bin_ring *ring, bin_shape shape, struct bin_hit *hit)
{
	uint64_t head = ring->head;
	uint64_t used = head - BIN_RING_READ(&ring->tail);
	uint64_t quarter = shape->tally_count / 4;

	/* The daemon's corrections can step the clock back. */
	if (hit->time_ns < ring->begin_ns)
		hit->time_ns = ring->begin_ns;
	/* Open tallies cannot be reused, so a bin that has many is begun anew. */
	if ((hit->time_ns >= ring->end_ns || head - ring->first_open >= quarter) &&
	    used < 3 * quarter) {
		ring->begin_ns = hit->time_ns;
		ring->end_ns = hit->time_ns - hit->time_ns % shape->width_ns + shape->width_ns;
		BIN_RING_PUBLISH(&ring->first_open, head);
	}

	uint32_t *hint = bin_ring_hint(ring, hit);
	struct bin_tally *tally = bin_ring_tally(ring, shape, *hint);
	bool has_tally = (uint32_t)(*hint - ring->first_open) < head - ring->first_open &&
			 bin_tally_is_for(tally, shape, hit);
	if (has_tally && bin_tally_add(tally, shape, hit))
		return false;

	/* The last places are kept, so that an event without keys always gets its one tally. */
	if (used + (hit->is_keyed || has_tally ? shape->event_count : 0) >= shape->tally_count) {
		__sync_fetch_and_add(&ring->lost, 1);
		return false;
	}
	bin_tally_fill(bin_ring_tally(ring, shape, head), shape, hit);
	*hint = (uint32_t)head;
	BIN_RING_PUBLISH(&ring->head, head + 1);
	return used >= quarter && head % (quarter / 2) == 0;
}

#include "daemon/sources/bpf/bin_reader.h"

#include <stdlib.h>

_Static_assert(BIN_RING_MAX_KEYS == EVENT_MAX_KEYS && BIN_RING_MAX_SUMS == EVENT_MAX_SUMS,
	       "a tally holds what an event needs");

static size_t reading_bytes(const struct bin_reader *r)
{
	return (1 + r->shape.sum_count) * sizeof(uint64_t);
}

static uint64_t *taken_at(const struct bin_reader *r, uint64_t index)
{
	return r->taken + (size_t)index * (1 + r->shape.sum_count);
}

/* Few tallies are open as a rule, so little of this memory is ever touched. */
bool bin_reader_open(struct bin_reader *r, struct bin_ring *ring,
		     const struct bin_ring_shape *shape)
{
	*r = (struct bin_reader){ .ring = ring, .shape = *shape };
	r->taken = malloc(shape->tally_count * reading_bytes(r));
	return r->taken != NULL;
}

void bin_reader_close(struct bin_reader *r)
{
	free(r->taken);
}

static uint64_t gain(const uint64_t *word, uint64_t *taken)
{
	uint64_t before = *taken;
	*taken = __atomic_load_n(word, __ATOMIC_RELAXED);
	return *taken - before;
}

/*
 * An open tally may be caught in the middle of a hit. Each word stands alone, so the rest of that
 * hit simply comes with the next call.
 */
static bool take_tally(const struct bin_tally *tally, const struct bin_ring_shape *shape,
		       uint64_t *taken, struct sums *out)
{
	*out = (struct sums){ .first_ns = tally->first_ns,
			      .last_ns = __atomic_load_n(&tally->last_ns, __ATOMIC_RELAXED),
			      .hits = gain(&tally->hits, &taken[0]),
			      .tid = tally->tid };
	if (out->last_ns < out->first_ns)
		out->last_ns = out->first_ns;
	for (size_t i = 0; i < shape->key_count; i++)
		out->keys[i] = (int64_t)tally->words[i];

	bool grew = out->hits != 0;
	for (size_t i = 0; i < shape->sum_count; i++) {
		out->values[i] = (int64_t)gain(&tally->words[shape->key_count + i], &taken[1 + i]);
		grew = grew || out->values[i] != 0;
	}
	return grew;
}

uint64_t bin_reader_take(struct bin_reader *r, bin_visitor *visit, void *argument)
{
	/* In this order, so that what counts as closed is read after its last hit. */
	uint64_t first_open = __atomic_load_n(&r->ring->first_open, __ATOMIC_ACQUIRE);
	uint64_t head = __atomic_load_n(&r->ring->head, __ATOMIC_ACQUIRE);
	uint64_t tail = r->ring->tail;
	uint64_t reached_ns = BIN_RING_EMPTIED;
	uint64_t place = tail;

	for (; place < head && reached_ns == BIN_RING_EMPTIED; place++) {
		const struct bin_tally *tally = bin_ring_tally(r->ring, &r->shape, place);
		bool was_open = place - tail < r->taken_count;
		uint64_t taken[1 + BIN_RING_MAX_SUMS] = { 0 };
		struct sums sums;

		if (was_open)
			memcpy(taken, taken_at(r, place - tail), reading_bytes(r));
		if (take_tally(tally, &r->shape, taken, &sums) &&
		    !visit(argument, tally->event, &sums) && !was_open)
			reached_ns = sums.first_ns;
		if (place >= first_open)
			memcpy(taken_at(r, place - first_open), taken, reading_bytes(r));
	}
	tail = place < first_open ? place : first_open;
	r->taken_count = (size_t)(place - tail);
	__atomic_store_n(&r->ring->tail, tail, __ATOMIC_RELEASE);
	return reached_ns;
}

uint64_t bin_reader_take_lost(struct bin_reader *r)
{
	return __atomic_exchange_n(&r->ring->lost, 0, __ATOMIC_RELAXED);
}

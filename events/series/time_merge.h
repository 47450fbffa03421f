/*
 * time_merge.h: merges what several CPUs produce into time order. Each CPU has a queue, which one
 * thread at a time fills; a merge runs while none does.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/array.h"
#include "support/buffer.h"

/* Only time_ns and the payload mean anything to the merge. */
struct moment {
	uint64_t time_ns;
	int64_t value; /* for a moment with a payload, the merge keeps its place here */
	uint32_t owner;
	uint32_t payload_bytes;
	int32_t tid;
	uint16_t cpu;
	uint16_t other_cpu;
};

#define TIME_MERGE_MAX_CPUS UINT16_MAX

struct time_merge_queue {
	ARRAY(struct moment) moments;
	struct buffer payloads;
	bool failed; /* memory ran out, and a moment was lost */
};

struct time_merge {
	struct time_merge_queue *queues;
	unsigned cpu_count;
	ARRAY(const struct moment *) due;
	ARRAY(const struct moment *) spare;
};

bool time_merge_init(struct time_merge *t, unsigned cpu_count);
void time_merge_free(struct time_merge *t);

static inline void time_merge_add(struct time_merge_queue *q, const struct moment *moment)
{
	if (!array_push(&q->moments, *moment))
		q->failed = true;
}

/* Returns room for the payload, aligned for any integer, or NULL. Valid until the next addition. */
void *time_merge_add_with_payload(struct time_merge_queue *q, struct moment moment, size_t bytes);

static inline size_t time_merge_queue_bytes(const struct time_merge_queue *q)
{
	return q->moments.count * sizeof(struct moment) + q->payloads.length;
}

/*
 * Visits and removes every moment up to horizon_ns, in time order; one CPU's moments of equal time
 * keep their order. visit must not add to this merge. False if anything was lost for lack of
 * memory since the last merge.
 */
bool time_merge_merge(struct time_merge *t, uint64_t horizon_ns,
		      void (*visit)(void *argument, const struct moment *moment,
				    const void *payload),
		      void *argument);

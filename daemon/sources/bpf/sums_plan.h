/* sums_plan.h: what the daemon tells the programs of sums.bpf.c before they are loaded. */
#pragma once

#include "daemon/sources/bpf/bin_ring.h"

/* A raw tracepoint gives a program no record. It gathers these words instead. */
#define WORD_ARGUMENTS 6
enum sums_word {
	/* Before these: the arguments of the tracepoint, or of the system call; or its result. */
	WORD_PREV_PID = 0,
	WORD_PREV_PRIO,
	WORD_NEXT_PID,
	WORD_NEXT_PRIO,
	WORD_CALL = WORD_ARGUMENTS,
	WORD_TID,
	WORD_COUNT,
};

/* How a word becomes what the record's field would hold. */
struct ingredient {
	uint8_t word;
	uint8_t spare_bits; /* above the field */
	uint8_t is_signed;
	uint8_t is_used; /* else it is 0 */
};

struct recipe {
	struct ingredient keys[BIN_RING_MAX_KEYS];
	struct ingredient sums[BIN_RING_MAX_SUMS];
	int32_t tid_mask;
	bool is_keyed;
	uint8_t unsigned_sums;
};

#define SUMS_MAX_CALLS 1024

/* What is known of each thread of the machine, in two bits. */
enum following {
	FOLLOWING_NO,
	FOLLOWING_YES,
	FOLLOWING_FROM_EXEC,
};

#define FOLLOWING_MASK 3U
#define FOLLOWING_PER_WORD 32U
#define FOLLOWING_THREADS (4U * 1024 * 1024) /* the most that pid_max can be */

BIN_RING_INLINE unsigned following_shift(uint32_t tid)
{
	return 2 * (tid % FOLLOWING_PER_WORD);
}

struct sums_plan {
	struct bin_ring_shape shape;
	uint32_t argument_count; /* how many sum_any() must read */
	bool may_be_preempted;
	bool follows; /* only some threads count */
	bool inherit;

	/* Each is an event's index plus one, or 0. */
	uint16_t event_of_every_call;
	uint16_t event_of_call[SUMS_MAX_CALLS];

	struct recipe recipes[BIN_RING_MAX_EVENTS];
};

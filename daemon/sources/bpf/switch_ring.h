/* switch_ring.h: the memory that switches.bpf.c shares with the daemon. */
#pragma once

#include <stdint.h>

#define SWITCH_RING_MAX_COUNTERS 32

struct switch_ring_shape {
	uint32_t capacity;	/* of each CPU's ring, in entries: a power of two, from 4 */
	uint32_t block_entries; /* a power of two, up to the capacity */
	uint32_t counter_count;
	uint32_t keeps_order; /* the CPU makes its stores visible in the order of the program */
};

/* One for each CPU. Each side writes a cache line of its own. */
struct switch_ring {
	uint64_t on;
	uint64_t tail;
	uint64_t daemon_padding[6];

	uint64_t head;
	uint64_t lost; /* in all, because the ring was full */
	uint64_t program_padding[6];
};

/*
 * A CPU's entries lie side by side, in blocks that are the values of an array. The daemon copies
 * a block at a time: to map them would cost a fault for each page, and make them its own memory.
 */
struct switch_entry {
	uint64_t monotonic_ns;
	uint64_t previous_name[2];
	uint64_t next_name[2];
	int32_t previous_pid;
	int32_t previous_tid;
	int32_t next_tid;
	uint32_t lost; /* the ring's count at that moment, cut short */
	int16_t previous_priority;
	int16_t next_priority;
	uint32_t previous_state;
	uint64_t counts[];
};

static inline uint32_t switch_entry_bytes(uint32_t counter_count)
{
	return (uint32_t)(sizeof(struct switch_entry) + counter_count * sizeof(uint64_t));
}

/*
 * compact.h: Compact perf frames, which stand for Perf data frames on a link to a host that asked
 * for them. A switch says only what differs from the CPU's earlier ones, so a frame builds on those
 * before it. Conventions are in frame.h.
 */
#pragma once

#include "protocol/frame.h"
#include "protocol/switches.h"
#include "support/array.h"
#include "support/map.h"

#define COMPACT_SLOTS 256

/* What both ends remember of one CPU. */
struct compact_memory {
	struct switch_group group;
	uint64_t time_ns;
	uint64_t number;
	uint64_t counts[SWITCH_MAX_COUNTERS];
	uint8_t running; /* a slot */
	struct compact_slot {
		struct switch_task task;
		int32_t pid; /* these two as the task last left the CPU */
		uint32_t state;
	} slots[COMPACT_SLOTS];
};

/* One for each CPU. All zero to start. */
struct compact_writer {
	struct compact_memory memory;
	bool is_known; /* the reader has the same memory */
	uint8_t turn;
};

/* A frame is begin, then any number of records and switches. */
void compact_begin(struct buffer *out, uint32_t cpu);
void compact_add_record(struct buffer *out, const uint64_t *words, size_t count);
void compact_add_switch(struct compact_writer *w, struct buffer *out,
			const struct switch_group *group, const struct cpu_switch *change);

/* Call it when the group changes, and when a frame will not reach the reader. */
static inline void compact_forget(struct compact_writer *w)
{
	w->is_known = false;
}

/* All zero to start. */
struct compact_reader {
	struct map by_cpu; /* -> the address of what is remembered */

	/* The last frame as a Perf data frame, and as one for a reader that needs no switches. */
	struct buffer whole;
	struct buffer without_switches;

	/* If set, these two get the content instead, and the frames stay empty. */
	void (*on_record)(void *context, uint32_t cpu, const uint64_t *words, size_t count);
	void (*on_switch)(void *context, uint32_t cpu, const struct cpu_switch *change);
	void *context;
	ARRAY(uint64_t) words;
};

/* Returns 0, -EBADMSG or -ENOMEM. */
int compact_expand(struct compact_reader *r, struct cursor *c);
void compact_reader_free(struct compact_reader *r);

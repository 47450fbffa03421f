/*
 * switches.h: a context switch, and the perf sample that Streamline expects for it: one of
 * sched/sched_switch, as the leader of a group whose counts it carries.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "protocol/pack.h"

#define SWITCH_NAME_BYTES 16
#define SWITCH_MAX_COUNTERS 32
#define SWITCH_MAX_MEMBERS (2 + SWITCH_MAX_COUNTERS)

struct switch_task {
	char name[SWITCH_NAME_BYTES];
	int32_t tid;
	int32_t priority;
};

struct cpu_switch {
	uint64_t time_ns;
	uint64_t number; /* the leader's count: the group's switches so far, lost ones included */
	struct switch_task previous;
	struct switch_task next;
	int32_t previous_pid;
	uint32_t previous_state; /* as the tracepoint reports it */
	uint64_t counts[SWITCH_MAX_COUNTERS];
};

/* One CPU's group. Its members are the leader, perhaps the clock of PC samples, then counters. */
struct switch_group {
	uint16_t tracepoint_id;
	bool has_wide_state; /* prev_state has 8 bytes, not 4 */
	bool has_clock;
	size_t counter_count;
	uint64_t since_ns; /* its clock, and its times enabled and running, count from here */
	uint64_t ids[SWITCH_MAX_MEMBERS];
};

static inline size_t switch_group_members(const struct switch_group *group)
{
	return 1U + group->has_clock + group->counter_count;
}

static inline uint64_t switch_group_age_ns(const struct switch_group *group, uint64_t time_ns)
{
	return time_ns > group->since_ns ? time_ns - group->since_ns : 0;
}

/* Up to four words, as a Perf data frame holds them. */
struct packed_words {
	uint8_t bytes[47];
	uint8_t length;
};

struct packed_word {
	uint8_t bytes[15];
	uint8_t length;
};

#define SWITCH_PACKED_TASKS 64

/* One for each CPU. Packing is most of a sample's cost, so it keeps the words that recur. */
struct switch_builder {
	struct switch_group group;
	struct packed_words head;   /* the header and the id */
	struct packed_words middle; /* the stream's id, the period and the number of members */
	struct packed_words tail;   /* the last member's id, and the start of the record */
	struct packed_task {
		struct switch_task task;
		int32_t pid; /* these two as the task last left the CPU */
		uint32_t state;
		struct packed_word thread; /* empty until it has left */
		struct packed_words as_previous;
		struct packed_words as_next;
	} tasks[SWITCH_PACKED_TASKS];
};

void switch_builder_start(struct switch_builder *b, const struct switch_group *group);

/* Adds the sample to a Perf data frame. The layout of a wide state is little-endian's. */
void switch_add_sample(struct buffer *frame, struct switch_builder *b,
		       const struct cpu_switch *change);

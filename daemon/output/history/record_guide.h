/*
 * record_guide.h: how to read each CPU's perf records at one point of a capture, and who has the
 * CPU there. Different CPUs' records may be read at once.
 */
#pragma once

#include "daemon/output/history/tape.h"
#include "daemon/output/raw_sink.h"
#include "events/decode/perf_record.h"
#include "support/array.h"

struct kept_event {
	struct perf_event_attr attr;
	uint32_t key;
	bool joins_group;
	uint32_t next_tid_offset; /* these two in sched_switch's record; else 0 */
	uint32_t next_priority_offset;
};

struct kept_cpu {
	unsigned cpu;
	bool online;
	bool has_group;
	uint64_t time_ns;
	uint64_t told_ns; /* when the raw sink heard: no later record has the earlier ids */
	struct switch_group group;
	size_t id_count;
	struct raw_perf_id ids[];
};

struct kept_runner {
	int32_t tid; /* -1 until the CPU's first switch */
	int32_t priority;
};

struct guide_cpu {
	_Alignas(64) struct kept_runner runner;
	struct buffer state; /* a struct kept_cpu; empty if the CPU has never been online */
};

struct record_guide {
	ARRAY(struct kept_event) events;
	unsigned cpu_count;
	struct guide_cpu *cpus;
};

/* All zero before. Call record_guide_free() either way. */
bool record_guide_start(struct record_guide *g, unsigned cpu_count);
void record_guide_free(struct record_guide *g);

/* Learns from a TAPE_EVENT, TAPE_CPU or TAPE_RUNNING entry. False if memory ran out. */
bool record_guide_take(struct record_guide *g, const struct tape_entry *entry);

/* NULL for a CPU that has never been online. */
static inline const struct kept_cpu *record_guide_cpu(const struct record_guide *g, unsigned cpu)
{
	return g->cpus[cpu].state.length ? (const void *)g->cpus[cpu].state.data : NULL;
}

/* Returns the record's event, or NULL if it cannot be read. */
const struct kept_event *record_guide_decode(const struct record_guide *g, unsigned cpu,
					     const uint64_t *words, size_t count,
					     struct perf_record *out);

/* If the record is of a switch, notes who has the CPU now. */
void record_guide_follow(struct record_guide *g, unsigned cpu, const struct kept_event *event,
			 const struct perf_record *record);

static inline void record_guide_switch(struct record_guide *g, unsigned cpu,
				       const struct cpu_switch *change)
{
	g->cpus[cpu].runner = (struct kept_runner){ change->next.tid, change->next.priority };
}

/*
 * sched_events.h: what the CPUs' rings say about threads, merged into one order of time. Each CPU's
 * events are held until the capture's progress has passed them, or memory is short.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/catalogue/counter.h"
#include "support/notice.h"

/* In application mode, whatever runs while the followed threads do not. */
#define TID_UNWATCHED (-1)

/* As a next_tid: some thread, which the CPU's next record names if it is in our pid namespace. */
#define TID_UNNAMED (-2)

enum sched_event_kind {
	SCHED_EVENT_SWITCH, /* tid leaves the CPU. Thread 0 is idle */
	SCHED_EVENT_SAMPLE, /* tid was at this address */
	SCHED_EVENT_STACK,  /* tid's stack, for the switch that follows */
	SCHED_EVENT_FORK,   /* tid is new */
	SCHED_EVENT_NAME,
	SCHED_EVENT_EXEC, /* also has a name */
	SCHED_EVENT_EXIT, /* tid has begun to exit */
	SCHED_EVENT_GAP,  /* the CPU's records are missing, from here to its next switch */
	SCHED_EVENT_ONLINE,
	SCHED_EVENT_OFFLINE,
	SCHED_EVENT_TIME, /* of no CPU: every earlier event has been passed on */
	SCHED_EVENT_END,  /* the same, for the last time */
};

struct sched_event {
	uint64_t time_ns;
	uint32_t cpu;
	uint16_t depth; /* of `stack` */
	uint8_t kind;
	int32_t pid; /* 0 when not known */
	int32_t tid;
	union {
		struct {
			int32_t next_tid;
			uint32_t state;	  /* the kernel's prev_state, or 1 for any sleep */
			int16_t priority; /* the kernel's, of tid; 0 when not known */
			int16_t next_priority;
			bool has_state;	  /* false if only sleep and preemption are told apart */
			bool gap_follows; /* the CPU's next switches were lost */
		} change;
		struct {
			uint64_t address;
			uint32_t source; /* for stream_sample_source() */
			bool in_kernel;
		} sample;
		struct {
			int32_t pid;
			int32_t tid;
		} parent;
		char name[16];
	};
	uint64_t stack[]; /* innermost first, with perf's PERF_CONTEXT_* markers */
};

/* What made a kind of sample. */
struct sample_source {
	const struct counter *counter; /* NULL for the clock */
	uint64_t period;	       /* events between samples; for the clock, nanoseconds */
};

struct sched_watcher {
	void (*on_event)(void *context, const struct sched_event *event);
	void *context;
	bool wants_samples; /* else they come without stacks, and only to show who ran */
	bool wants_switch_stacks;
};

/* The rest is for the stream. All zero to start; set `watcher` and `cpu_count` before use. */
struct sched_merge {
	struct sched_watcher watcher;
	unsigned cpu_count;
	struct sched_queue *queues;
	struct sched_head *heap; /* the CPUs that hold events, earliest first */
	size_t heap_count;
	size_t held_bytes;
	uint64_t time_ns; /* of the last SCHED_EVENT_TIME */
};

void sched_merge_free(struct sched_merge *m);

/* `stack` has event->depth words. False if memory runs out. */
bool sched_merge_add(struct sched_merge *m, const struct sched_event *event, const uint64_t *stack);

/* A frame of the CPU's records begins: the daemon may have dropped the one before it. */
bool sched_merge_seam(struct sched_merge *m, uint32_t cpu);

/* A ring lost this many records since the CPU's last switch. Other rings may have gone on. */
bool sched_merge_loss(struct sched_merge *m, uint32_t cpu, uint64_t count);

/* Any other loss of a CPU's records may lie at any of its seams since the last release. */
bool sched_merge_notice(struct sched_merge *m, const struct notice *notice);

/* A record is stamped before it is written, so one may still come a little after its progress. */
#define SCHED_PATIENCE_NS UINT64_C(20000000)

/* Passes on the events before time_ns, less that patience. */
void sched_merge_release(struct sched_merge *m, uint64_t time_ns);
void sched_merge_finish(struct sched_merge *m, uint64_t end_ns);

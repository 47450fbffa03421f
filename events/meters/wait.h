/*
 * wait.h: one wait of a thread for a CPU, and where its time went. The wakeup meter sends the worst
 * as hits of WAIT_PART_WORST, and hosts read them back (docs/protocol.md).
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"

#define WAKEUP_COUNTER "ftrace_wakeup_latency"

/* Its parts beside the main one. These four are timings. */
#define WAIT_PART_TIMER "timer_late"
#define WAIT_PART_TIMER_TOTAL "timer_total"
#define WAIT_PART_PREEMPTED "preempted"
#define WAIT_PART_LOST "overlapping_loss"
#define WAIT_PART_WORST "worst"

/* So many of the worst are sure to be sent: of all threads together, and of a busy one. */
#define WAIT_WORST_OF_ALL 100
#define WAIT_WORST_OF_THREAD 10

#define WAIT_MAX_CAUSES 128
#define WAIT_MAX_STEPS 48
#define HOLDER_NAME_BYTES 32
#define UNKNOWN_PRIORITY 1000

/* The numbers of these two are stored in captures. */
enum holder_kind {
	HOLDER_UNATTRIBUTED,
	HOLDER_TASK,
	HOLDER_HARDIRQ,
	HOLDER_SOFTIRQ,
	HOLDER_IDLE,
	HOLDER_MIGRATION,
	HOLDER_KINDS
};

enum wait_kind {
	WAIT_WAKEUP,	/* from the wake-up */
	WAIT_TIMER,	/* from the deadline of the timer that woke the thread */
	WAIT_PREEMPTED, /* from leaving the CPU while it could run on */
	WAIT_LOST,	/* from the wake-up, across lost records: it may have run meanwhile */
	WAIT_KINDS
};

/* What had a CPU. */
struct holder {
	enum holder_kind kind;
	int32_t tid;	  /* or a softirq's vector */
	int32_t priority; /* a task's, by the kernel: below 100 is real-time, and 120 is nice 0 */
	char name[HOLDER_NAME_BYTES];
};

struct wait_cause {
	struct holder holder;
	uint64_t ns;
};

struct wait_step {
	size_t cause;
	uint64_t ns;
};

/* The causes add up to the length, and so do the steps. */
struct wait {
	enum wait_kind kind;
	uint64_t length_ns;
	bool is_unfinished; /* the capture ended first */
	struct holder thread;
	struct holder waker; /* or who took the CPU from a preempted thread */
	uint32_t waker_cpu;
	uint32_t first_cpu; /* the thread's, when the wait began */
	bool has_timer;
	uint64_t timer_late_ns;	 /* from the timer's deadline to the wake-up */
	uint64_t timer_slack_ns; /* before that deadline, the delay that the thread allowed */
	size_t cause_count;
	size_t step_count;
	struct wait_cause causes[WAIT_MAX_CAUSES];
	/* In order of time. Where there were more, the shortest have joined their neighbours. */
	struct wait_step steps[WAIT_MAX_STEPS];
};

/* Adds the next stretch of time. Beyond the limit, the smallest causes become unattributed. */
void wait_charge(struct wait *w, const struct holder *holder, uint64_t ns);

void wait_write(const struct wait *w, struct buffer *out);

/* False if the bytes are damaged, or of a kind that is newer than this program. */
bool wait_read(struct wait *w, const uint8_t *bytes, size_t length);

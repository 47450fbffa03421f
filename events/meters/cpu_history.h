/*
 * cpu_history.h: what has had one CPU lately: a task, or the innermost interrupt on top of it. It
 * is cheap to keep, and is read only for the few waits that are to be explained. All zero is empty.
 */
#pragma once

#include "events/meters/wait.h"

#define HISTORY_SEGMENTS 4096
#define HISTORY_MAX_NESTING 4

struct history_segment {
	uint64_t from_ns;
	struct holder holder;
};

struct cpu_history {
	uint64_t count;	     /* of segments so far, of which the last HISTORY_SEGMENTS are kept */
	uint64_t task_since; /* the first segment since the last switch */
	uint64_t sure_until; /* the first since a record last showed that the task is right */
	struct holder task;  /* each is unattributed while there is none, or none is known */
	struct holder softirq;
	struct holder interrupts[HISTORY_MAX_NESTING];
	unsigned depth;
	struct history_segment segments[HISTORY_SEGMENTS];
};

const struct holder *history_holder(const struct cpu_history *h);

/* Call it first for each record. A CPU that has not yet switched has its task from these. */
void history_see_task(struct cpu_history *h, uint64_t time_ns, int32_t tid);

/*
 * For a record that cannot come in the middle of a switch. If it shows another task, a switch was
 * missed: the time in doubt becomes unattributed, and the result is false.
 */
bool history_check_task(struct cpu_history *h, uint64_t time_ns, int32_t tid);

/* Check `previous` first. `softirq` is the one that `next` was preempted in, as can be with
 * PREEMPT_RT; or NULL. */
void history_switch(struct cpu_history *h, uint64_t time_ns, const struct holder *previous,
		    const struct holder *next, const struct holder *softirq);

/* For a hard interrupt or a softirq. */
void history_enter(struct cpu_history *h, uint64_t time_ns, const struct holder *interrupt);
void history_leave(struct cpu_history *h, uint64_t time_ns, enum holder_kind kind);

/* Nothing is known from here until the next record. */
void history_lose(struct cpu_history *h, uint64_t time_ns);

/* What began before this time will be forgotten within half of the segments. */
uint64_t history_halfway_ns(const struct cpu_history *h);

/* Charges the range to its holders. What has been forgotten is unattributed. */
void history_charge(const struct cpu_history *h, uint64_t from_ns, uint64_t to_ns, struct wait *w);

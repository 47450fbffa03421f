/*
 * scheduler.h: scheduler data from a switch feed, made to look like perf's. An idle event leads the
 * group in the place of sched_switch, and the feed's switches go among the ring's records, in time
 * order, as that event's samples. Calls for different CPUs may overlap.
 */
#pragma once

#include "daemon/sources/perf/plan.h"
#include "protocol/switches.h"

struct scheduler;

/*
 * Sets *out to NULL if perf's own records have to serve. Otherwise it gives the plan's leader a
 * stand-in, and the feed takes half of env->ring_bytes.
 */
int scheduler_open(struct scheduler **out, const struct source_env *env, struct perf_plan *plan,
		   struct error *err);
void scheduler_close(struct scheduler *s);

/* The set is the plan's. Call start just before the set starts, and stop just before it stops. */
int scheduler_start(struct scheduler *s, struct perf_set *set, struct error *err);
void scheduler_stop(struct scheduler *s);

/* The CPU's events are about to close. Its switches wait until it has joined again. */
void scheduler_leave(struct scheduler *s, unsigned cpu);

/* The CPU's events have opened. Returns its group, for the raw sink; NULL if it has none. */
const struct switch_group *scheduler_join(struct scheduler *s, unsigned cpu);

int scheduler_wake_fd(struct scheduler *s, unsigned cpu);

/*
 * A pass is begin, which begins the ring's too, forward for each of the ring's records, and end.
 * They call the raw sink. The last returns how many switches were lost.
 */
void scheduler_begin(struct scheduler *s, struct perf_ring *ring);
void scheduler_forward(struct scheduler *s, unsigned cpu, const uint64_t *words, size_t count);
uint64_t scheduler_end(struct scheduler *s, unsigned cpu);

/* Once a round. */
void scheduler_tend(struct scheduler *s);

/* After the last pass: the switches lost with no later one to say so. */
uint64_t scheduler_final_loss(struct scheduler *s, unsigned cpu);

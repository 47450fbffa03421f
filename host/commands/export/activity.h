/*
 * activity.h: what threads did, thinned for the timeline page: their states, their runs on each
 * CPU, and their stacks. Times count from the start of the chosen range. A thread is
 * its place in `threads`, or ACTIVITY_OTHER_THREADS.
 */
#pragma once

#include "host/commands/export/slices.h"
#include "host/commands/export/stack_tree.h"
#include "host/results/stacks.h"

#define ACTIVITY_OTHER_THREADS (-1)

/* The series of `states`, whose members are threads. The page knows these numbers. */
enum activity_state {
	ACTIVITY_RUNNING,
	ACTIVITY_PREEMPTED,
	ACTIVITY_BLOCKED,
	ACTIVITY_SWITCHES,
	ACTIVITY_MIGRATIONS,
	ACTIVITY_UNKNOWN, /* its members are CPUs */
};

struct activity {
	uint64_t from_ns;
	ARRAY(const struct sched_thread *) threads;
	struct map thread_places; /* by index in the model */
	struct grid states;
	struct slices runs; /* a lane for each CPU; labels are threads */
	struct stack_tree on_cpu;
	struct stack_tree off_cpu;
	struct buffer key;
	bool has_sample_callers;
	bool has_sleep_callers;
	bool out_of_memory;
};

void activity_init(struct activity *a, uint64_t from_ns, uint64_t width_ns);
void activity_add_stretch(struct activity *a, const struct sched_stretch *stretch);
void activity_add_stack(struct activity *a, const struct timed_stack *stack,
			struct symbols *symbols);

/* Call it once, before reading the members. False if memory ran out at any time. */
bool activity_settle(struct activity *a);
void activity_free(struct activity *a);

/* cpu_times.h: the scheduler's stretches, summed for each CPU, process and thread. */
#pragma once

#include "host/results/sched.h"

struct task_times {
	uint64_t cpu_ns;
	uint64_t preempted_ns;
	uint64_t blocked_ns;
	uint64_t switches; /* away from it */
	uint64_t preemptions;
	uint64_t migrations;
};

struct thread_times {
	const struct sched_thread *thread;
	struct task_times times;
};

struct process_times {
	const struct sched_process *process;
	struct task_times times;
	const struct thread_times *threads; /* the busiest first */
	size_t thread_count;
};

struct cpu_time {
	uint64_t busy_ns;
	uint64_t unknown_ns;
	uint64_t switches;
};

/* All zero to start. */
struct cpu_times {
	struct stream *stream;
	struct cpu_time *cpus;
	ARRAY(struct thread_times) by_index;
	/* These two are set by cpu_times_sort(). */
	struct thread_times *threads;
	ARRAY(struct process_times) processes; /* the busiest first */
};

/* It becomes a listener of the model, so it must not move. Call cpu_times_free() in any case. */
int cpu_times_init(struct cpu_times *t, struct stream *stream, struct sched *model,
		   struct error *err);
void cpu_times_free(struct cpu_times *t);

/* Gathers the threads that have had a stretch under their processes. */
int cpu_times_sort(struct cpu_times *t, struct error *err);

/* Starts a new interval. What was sorted stays. */
void cpu_times_reset(struct cpu_times *t);

/*
 * cpu_tour.h: a thread that calls a function on each CPU that this process may use, and so on none
 * that is isolated or offline. It waits before it sets out, so that a capture can follow it.
 */
#pragma once

#include <semaphore.h>
#include <sys/types.h>

#include "support/worker.h"

/* Set the first three, and zero the rest. */
struct cpu_tour {
	unsigned cpu_count;
	void (*visit)(void *argument, unsigned cpu);
	void *argument;

	pid_t tid; /* from cpu_tour_prepare() on */
	unsigned visited;
	int code;
	struct worker worker;
	sem_t is_ready, may_go;
};

/* Starts the thread. If that succeeds, call one of the two below. */
int cpu_tour_prepare(struct cpu_tour *t, struct error *err);

/* Blocks until it has been round. Fails if it reached no CPU. */
int cpu_tour_run(struct cpu_tour *t, struct error *err);
void cpu_tour_cancel(struct cpu_tour *t);

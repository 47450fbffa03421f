/* open.h: opens a resolved event, to be counted and read. */
#pragma once

#include <sys/types.h>

#include "daemon/sources/pmu/resolve.h"

/* Whose events a descriptor counts. */
struct pmu_subject {
	pid_t tid; /* -1 for all */
	unsigned cpu;
	bool inherit;
	bool on_exec;
};

/* What read() gives for such a descriptor. */
struct pmu_reading {
	uint64_t count;
	uint64_t enabled_ns;
	uint64_t running_ns;
};

/*
 * Opens it switched off, and returns the descriptor. With no part, it is an event that only keeps
 * the times.
 */
int pmu_open(const struct pmu_choice *choice, const struct pmu_part *part,
	     const struct machine *machine, struct pmu_subject subject, struct error *err);

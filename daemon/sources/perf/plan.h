/*
 * plan.h: decides which perf events a capture needs beside the engine's tracepoints. Those that
 * the host is told about have the attributes that Arm's gatord gives them.
 */
#pragma once

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/pmu.h"
#include "daemon/sources/perf/set.h"

/* What a request is for. */
struct purpose {
	uint32_t key;			 /* 0 if the host is not told about the event */
	const struct format *format;	 /* if the host needs one */
	const struct selected *totalled; /* the counter that its count goes to; or NULL */
	const struct pmu *pmu;		 /* for a slot, which may be given any number; else NULL */
};

struct perf_plan {
	struct perf_request *requests;
	struct purpose *purposes; /* one for each request */
	size_t count;
	struct perf_request *leader; /* of the scheduler group; NULL if there is no group */

	bool names_threads;   /* the raw sink gets records: at least those of tasks */
	bool has_addresses;   /* it needs maps and symbols */
	bool has_scheduler;   /* it gets context switches, and expects all that comes with them */
	bool has_tracepoints; /* counters' records are among those forwarded */
	struct error warning; /* what the capture has to do without; empty if nothing */

	struct pmus pmus;
	bool *cluster_cpus;
};

/* access is what perf_access_probe() found. Opens nothing. */
int perf_plan_make(struct perf_plan *plan, const struct source_env *env, enum perf_access access,
		   struct error *err);
void perf_plan_free(struct perf_plan *plan);

/* Whether the counter's values are in the records that the raw sink gets. */
bool perf_plan_carries(const struct source_env *env, enum perf_access access,
		       const struct selected *selected);

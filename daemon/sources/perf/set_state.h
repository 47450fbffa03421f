/* set_state.h: what set.c, which runs a set, shares with set_open.c, which acquires its parts. */
#pragma once

#include "daemon/sources/perf/set.h"
#include "support/array.h"
#include "support/map.h"

/* Aligned so that the threads that drain two CPUs share no cache line. */
struct set_cpu {
	_Alignas(64) struct perf_ring ring;
	ARRAY(struct perf_descriptor) open;
	struct map
		requests_by_id; /* closed descriptors too: the ring may still hold their records */
	uint64_t *totals;	/* for each request */
	uint64_t lost_read;	/* according to read() */
	uint64_t lost_seen;	/* according to records */
	uint64_t lost_early;	/* of that, what has been reported ahead of its record */
	uint64_t throttles;
	bool has_paused; /* an event stopped counting, and that was reported */
};

struct perf_set {
	struct perf_set_config config;
	unsigned cpu_count;
	struct set_cpu *cpus;
	char **failures;       /* for each request: why it did not open somewhere, or NULL */
	int *tracepoint_fds;   /* for each request: a descriptor that outlasts hotplug, or -1 */
	uint64_t switching_ns; /* spent between the first event's start or stop and the last's */
	uint64_t watch_due_ns;
	bool *intercepted; /* for each request: that has been reported */
	bool running;
};

/* Leaves an offline CPU without descriptors, and succeeds. */
int set_open_cpu(struct perf_set *set, unsigned cpu, struct error *err);
void set_close_cpu(struct set_cpu *state);

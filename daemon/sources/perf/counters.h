/* counters.h: the counters that perf provides, known by name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/system/machine/machine.h"

enum perf_counter_kind {
	PERF_COUNTER_NONE,
	PERF_COUNTER_DERIVED, /* the host works it out from scheduler data */
	PERF_COUNTER_SOFTWARE,
	PERF_COUNTER_HITS, /* how often a tracepoint fired */
	PERF_COUNTER_FREQUENCY,
	PERF_COUNTER_CYCLES,
	PERF_COUNTER_SLOT,
};

struct perf_counter {
	enum perf_counter_kind kind;
	unsigned cluster;	/* for the last four kinds */
	unsigned number;	/* PERF_COUNT_SW_*, or which slot */
	const char *tracepoint; /* for hits and frequency */
	bool in_kernel;		/* leaving the kernel out would leave nothing */
};

struct perf_counter perf_counter_named(const struct machine *machine, const char *id);

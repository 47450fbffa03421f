/*
 * frequency.h: the clusters' _freq counters. Values start from cpufreq and then follow the
 * cpu_frequency tracepoint. Until that has fired, cpufreq is polled, since some drivers never fire
 * it and most users may not read it.
 */
#pragma once

#include "daemon/sources/perf/counters.h"
#include "daemon/sources/source.h"

/* As a provider's check. */
int frequency_check(const struct machine *machine, struct tracing *tracing,
		    struct perf_counter counter, struct error *err);

/* Sets *out to NULL if no such counter is selected. The source has no wake_fd. */
int frequency_open(struct source **out, const struct source_env *env, struct error *err);

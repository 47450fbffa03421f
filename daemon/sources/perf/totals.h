/* totals.h: reads the events that only count, and gives the engine what they have gained. */
#pragma once

#include "daemon/sources/perf/plan.h"
#include "support/clock.h"

/* A little under a tenth of a second, so that a round at 10 Hz never just misses it. */
#define TOTALS_INTERVAL_NS (90 * NS_PER_MS)

struct perf_totals;

/* Adds the plan's counters to the engine. Sets *out to NULL if there are none. Borrows all. */
int perf_totals_open(struct perf_totals **out, const struct source_env *env,
		     const struct perf_plan *plan, struct error *err);
void perf_totals_close(struct perf_totals *t);

/* Does nothing if the CPU was read less than an interval ago, unless `now` is set. */
void perf_totals_update(struct perf_totals *t, struct perf_set *set, unsigned cpu, bool now);

/* At the end: names each slot that counted nothing, unless the PMU is known to have its event. */
void perf_totals_report_silent(const struct perf_totals *t);

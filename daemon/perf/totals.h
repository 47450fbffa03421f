/* totals.h: reads the events that only count, and gives the engine what they have gained. */
#pragma once

#include "daemon/perf/plan.h"
#include "support/clock.h"

/* A little under a tenth of a second, so that a round at 10 Hz never just misses it. */
#define TOTALS_INTERVAL_NS (90 * NS_PER_MS)

struct totals;

/* Adds the plan's counters to the engine. Sets *out to NULL if there are none. Borrows all. */
int totals_open(struct totals **out, const struct source_env *env, const struct plan *plan,
		struct error *err);
void totals_close(struct totals *t);

/* Does nothing if the CPU was read less than an interval ago, unless `now` is set. */
void totals_update(struct totals *t, struct perf_set *set, unsigned cpu, bool now);

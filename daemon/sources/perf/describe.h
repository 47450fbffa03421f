/* describe.h: tells the raw sink what it needs to decode a plan's records. */
#pragma once

#include "daemon/sources/perf/plan.h"

void describe_events(const struct source_env *env, const struct perf_plan *plan);

/* set may be NULL. */
void describe_cpu(const struct source_env *env, const struct perf_plan *plan,
		  const struct perf_set *set, struct raw_cpu cpu);

/* The threads that exist now, from /proc. */
void describe_tasks(const struct source_env *env, const struct perf_plan *plan);

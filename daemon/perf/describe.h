/* describe.h: the Perf attrs messages from which a host decodes a plan's records. */
#pragma once

#include "daemon/perf/plan.h"

/* Queues the formats, and an Attr for each event that has a key. */
void describe_events(const struct source_env *env, const struct perf_plan *plan);

/* Queues the ids of the CPU's events, then CPU online. set may be NULL. */
void describe_cpu_online(const struct source_env *env, const struct perf_plan *plan,
			 const struct perf_set *set, unsigned cpu, uint64_t time_ns);

void describe_cpu_offline(const struct source_env *env, unsigned cpu, uint64_t time_ns);

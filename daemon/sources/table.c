#include "daemon/sources/source.h"

extern const struct source_type level_starts_source, perf_system_source, ftrace_forward_source,
	polled_source, kprobe_switches_source, pmu_source, pmu_rivals_source;

const struct source_type *const source_types[] = {
	&perf_system_source, /* first, so that a task's name is sent before its values */
	&ftrace_forward_source,
	&polled_source,
	&level_starts_source,
	&kprobe_switches_source,
	&pmu_source,
	&pmu_rivals_source,
	NULL,
};

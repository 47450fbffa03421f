/* model.h: what docs/events-xml.md says that a scenario gives, worked out in the plainest way. */
#pragma once

#include "tests/unit/events/scenario.h"

/* One value, at the moment that it arises. Nothing is summed, and groups have no limit. */
struct outcome {
	size_t entry;
	const char *group;
	const char *part;
	unsigned cpu;
	int32_t tid;
	uint64_t time_ns;
	uint64_t value;
	bool is_negative;
};

/* Calls visit for each outcome of one entry, in time order. */
void model_run(const struct scenario *s, size_t entry,
	       void (*visit)(void *argument, const struct outcome *outcome), void *argument);

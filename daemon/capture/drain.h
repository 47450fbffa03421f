/*
 * drain.h: the threads that empty every ring, in rounds. A round reads the clock, drains each
 * source on each CPU, and reports the time up to which nothing more can arrive. An idle CPU thus
 * holds nothing up.
 */
#pragma once

#include "daemon/sources/source.h"
#include "daemon/system/machine/hotplug.h"

/* All borrowed. */
struct drain_config {
	struct source *const *sources;
	size_t source_count;
	unsigned cpu_count;
	struct hotplug *hotplug; /* or NULL */
	uint64_t interval_ns;	 /* between rounds, when no ring asks for one sooner */
	uint64_t grid_ns; /* unless 0: the horizons are to fall on this plus whole intervals */
	void (*round_ended)(void *argument, uint64_t horizon_ns);
	void (*stopping)(void *argument); /* before the first source stops; or NULL */
	void *argument;
};

struct drain;

/* Starts one thread, or several on a machine with many CPUs. */
int drain_start(struct drain **out, const struct drain_config *config, struct error *err);

/*
 * Stops the sources, drains what they still hold, and ends the threads. Returns the time at which
 * the sources stopped, which no horizon has passed. Accepts NULL.
 */
uint64_t drain_stop(struct drain *d);

/* provider.h: how the collectors of system counters tell the inventory what this machine has. */
#pragma once

#include <stdbool.h>

#include "daemon/system/machine/machine.h"
#include "daemon/system/tracefs/tracing.h"
#include "events/catalogue/counter.h"
#include "support/log.h"
#include "support/xml/writer.h"

struct provider_env {
	const struct machine *machine;
	struct tracing *tracing;
	unsigned protocol;
	bool system_wide;
	unsigned pmu_slots; /* -N; 0 when not given */
	const struct log *log;
};

#define PROVIDER_NOT_MINE 1

/* As attributes; "" for none. */
struct provided_units {
	char multiplier[64];
	char units[64];
};

/* Opened once for each inventory. Any member but check may be NULL. env outlives the state. */
struct provider {
	int (*open)(void **state, const struct provider_env *env, struct error *err);
	void (*close)(void *state);
	/*
	 * Writes the `counter_set` and `category` elements that depend on the machine, with no
	 * root. A category joins a built-in one of the same name. The fixed entries are in
	 * events/catalogue/system.xml.
	 */
	void (*describe)(void *state, const struct provider_env *env, struct xml_writer *w);
	/* Fills in what the machine says of an entry's values, if anything. out starts empty. */
	void (*units)(const struct provider_env *env, const struct counter *counter,
		      struct provided_units *out);
	/*
	 * Asked at most once about each entry that is not ftrace_, and about each slot of each set,
	 * as a counter with the slot's name for its id. Returns 0 if it can be collected;
	 * PROVIDER_NOT_MINE; -ENOENT if this machine lacks it; -EACCES if a right is missing; or
	 * another error if the entry is faulty. The message has no file and line.
	 */
	int (*check)(void *state, const struct provider_env *env, const struct counter *counter,
		     struct error *err);
};

/* PMU and software counters, and those that come from scheduler data and fixed tracepoints. */
extern const struct provider perf_provider;

/* The counters that have a `pmu` attribute. */
extern const struct provider pmu_provider;

/* Memory, network, disks, hwmon and filesystem_ counters. */
extern const struct provider polled_provider;

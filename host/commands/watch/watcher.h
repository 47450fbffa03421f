/* watcher.h: a sink that reports events and counters past their bounds, and runs a command. */
#pragma once

#include "events/formulas/threshold.h"
#include "host/client/live.h"
#include "host/commands/watch/action.h"
#include "host/stream/formula_feed.h"
#include "support/array.h"

/* One event or counter. */
struct watch {
	const char *label;
	char counter[CATALOGUE_LIMIT_ID_BYTES + 1];
	char group[256]; /* "" for all */
	bool is_event;
	bool has_bound;
	bool bound_is_time;
	struct threshold threshold;

	struct watcher *watcher;
	enum series_kind kind;
	struct action action;
	uint64_t fired;
	uint64_t suppressed;
	uint64_t suppressed_before; /* as of the last firing */
	uint64_t last_fired_ns;
};

/* Fill in the members down to `watches`, and zero the rest. */
struct watcher {
	const struct cli *cli;
	const char *command;  /* or NULL */
	uint64_t holdoff_ns;  /* the least time between two firings of one watch */
	uint64_t max_firings; /* 0 for no limit */
	ARRAY(struct watch) watches;

	struct live *live;
	struct formula_feed formulas;
	uint64_t firings;
	bool has_started;
	struct error refusal;
};

/* Adds the sink. No watch may be added afterwards. */
int watcher_attach(struct watcher *w, struct live *live, struct error *err);

/* Waits for the commands that still run, and releases the watches. */
void watcher_free(struct watcher *w);

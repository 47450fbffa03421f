/*
 * keeper.h: turns firings into snapshots (docs/triggers.md). Its sink only takes notes; a thread of
 * its own writes and logs, so that no disk holds up draining.
 */
#pragma once

#include "daemon/output/snapshots/store.h"
#include "daemon/output/snapshots/triggers.h"
#include "protocol/trigger_mark.h"

/* In the times of the sink. The sink has had everything before to_ns. */
struct snapshot_range {
	uint64_t from_ns;
	uint64_t to_ns;
	struct trigger_mark *marks; /* the writer may change them */
	size_t mark_count;
};

/* What it points to is borrowed. */
struct keeper_config {
	struct triggers_config triggers; /* without `fired` and its context */
	struct snapshot_store store;
	uint64_t before_ns;
	uint64_t after_ns;
	uint64_t rate_limit_ns;
	/* Writes the range as a capture at `path`. Called from the keeper's thread. */
	int (*write)(void *context, const struct snapshot_range *range, const char *path,
		     struct error *err);
	void *context;
};

struct keeper;

/* Prepares the folder, logs the triggers, and starts the thread. */
int keeper_open(struct keeper **out, const struct keeper_config *config, struct error *err);

/* After the sink's last call: writes what is still due, as far as it came. Accepts NULL. */
void keeper_close(struct keeper *k);

/* Give it each call after the history has had it. */
struct sink keeper_sink(struct keeper *k);

/* From any thread. No rate limit applies. */
void keeper_fire_by_hand(struct keeper *k, uint64_t time_ns);

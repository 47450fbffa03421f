/* replay.h: turns an excerpt of the history into an ordinary capture, for a host or in a folder. */
#pragma once

#include "daemon/output/output.h"

/* Returns the descriptor of a file in memory, for history_excerpt(); or a negative errno. */
int excerpt_create(struct error *err);

/* All borrowed. */
struct replay_config {
	/* With the settings and the selection of the history. stop_fd is not used. */
	struct output_config output;
	int excerpt_fd;
	/*
	 * Called once, after the facts and before any value; may be NULL. start_ns is the time in
	 * the history that has become the capture's 0.
	 */
	void (*describe)(void *context, const struct receiver *to, uint64_t start_ns);
	void *context;
};

/*
 * Blocks for as long as the destination takes, and needs nothing of the history itself. A folder
 * gets its name once it has every frame, and is then synced. A host has been told of a failure.
 */
int replay_run(const struct replay_config *config, struct error *err);

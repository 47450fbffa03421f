/* live_state.h: the handle of live.h, shared by its set-up (live.c) and its run (live_run.c). */
#pragma once

#include <signal.h>

#include "host/common/link.h"
#include "host/common/live.h"
#include "protocol/folder.h"

struct live {
	const struct cli *cli;
	struct link link;

	/* What the daemon offers; NULL until it is asked. */
	struct catalogue *catalogue;
	struct counters_document available;

	struct stream *stream;
	struct folder_writer *folder;
	struct child command;
	int signal_fd;
	sigset_t mask_before;

	bool is_on;
	bool is_stopping;
	bool was_interrupted;
	uint64_t stop_at_ns; /* these are times of the host's clock */
	uint64_t interrupted_ns;
	uint64_t heard_ns;
	uint64_t pinged_ns;
	const struct gate *gate;
};

/* Blocks the signals that end a capture, and reads them through signal_fd. */
int live_catch_signals(struct live *l, struct error *err);
void live_release_signals(struct live *l);

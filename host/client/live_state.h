/* live_state.h: the handle of live.h, shared by its set-up (live.c) and its run (live_run.c). */
#pragma once

#include "host/client/link.h"
#include "host/client/live.h"
#include "host/client/stop.h"
#include "protocol/compact.h"
#include "protocol/folder.h"

struct live {
	const struct cli *cli;
	struct link link;

	/* What the daemon offers; NULL until it is asked. */
	struct catalogue *catalogue;
	struct counters_document available;

	struct compact_reader compact;
	struct stream *stream;
	struct folder_writer *folder;
	struct child command; /* with --on-target, only its program and its result */
	bool target_ran_command;
	struct stop_signals signals;

	bool is_on;
	bool is_stopping;
	bool was_interrupted;
	bool has_lost_reader;
	uint64_t stop_at_ns; /* these are times of the host's clock */
	uint64_t interrupted_ns;
	uint64_t heard_ns;
	uint64_t pinged_ns;
	const struct interval_buffer *interval_buffer;
};

/* receiver.h: what a recorder gives its capture to: the encoders, the metrics or the history. */
#pragma once

#include "daemon/output/raw_sink.h"
#include "support/sink.h"

/* Only `values` is needed. */
struct receiver {
	struct sink values;
	const struct raw_sink *raw;
	/*
	 * Ends a round: passes on what the sinks have been given. Returns how wide the bins must be
	 * for the receiver to keep up, or 0 for the resolution.
	 */
	uint64_t (*flush)(void *context);
	/*
	 * Only a history has this, whose ranges need a verdict while the capture goes on. Asked in
	 * each round: whether to look now for the faults that otherwise show at the stop.
	 */
	bool (*wants_audit)(void *context);
	void *context;
};

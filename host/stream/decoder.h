/* decoder.h: the frames of one capture, in their order, turned into calls of a dispatcher. */
#pragma once

#include "host/stream/raw_ftrace.h"
#include "protocol/extension.h"

/*
 * Facts that `gavial record` adds to a folder. The first says that the daemon was a plain one, so
 * the side file holds no more than how the capture ended. The second is why it ended early.
 */
#define FACT_PLAIN_DAEMON "plain_daemon"
#define FACT_CUT_SHORT "cut_short"

struct decoder {
	struct series_map series_map; /* of the extension; first, as its sink requires */
	struct dispatcher *dispatcher;
	struct extension_reader extension;
	struct raw_perf perf;
	struct raw_ftrace ftrace;
	struct raw_annotations annotations;
	struct phase_reader phases;
	struct map keys; /* plain key -> series, or NO_SERIES to ignore it */
	uint32_t lost_events_key;

	bool has_origin;
	struct buffer
		early; /* frames that need the origin and came before it, each after its length */
	size_t fact_bytes;
	uint64_t lag_ns; /* by which a plain daemon's sources may trail each other */
	uint64_t first_ns;
	struct map cpus; /* CPU -> whether it is online */

	bool has_end;
	uint64_t end_ns;
	const char *why_cut_short; /* as the capture itself says, or NULL */
};

/* The decoder must not move afterwards. */
void decoder_init(struct decoder *d, struct dispatcher *o, uint64_t lag_ns);
void decoder_free(struct decoder *d);

void decoder_read(struct decoder *d, const uint8_t *frame, size_t length);

/* Passes on what is still held. */
void decoder_finish(struct decoder *d);

/* The extension's sink and routes, in extended.c. */
void decoder_read_extension(struct decoder *d, struct cursor *frame);
void decoder_notice(void *decoder, const struct notice *notice);

/* Evaluates raw data up to time_ns, then reports progress. */
void decoder_advance(struct decoder *d, uint64_t time_ns);

/* A tracepoint's format file; group may be NULL. */
void decoder_add_format(struct decoder *d, const char *group, const char *text);

/* Whether texts that stay in memory have used up their allowance, this one included. */
bool decoder_over_allowance(struct decoder *d, const char *text);

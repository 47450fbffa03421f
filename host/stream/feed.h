/* feed.h: a stream whose frames the caller brings, as a connection does. */
#pragma once

#include "host/stream/gate.h"
#include "host/stream/stream.h"
#include "support/buffer.h"

struct feed_config {
	const char *source;
	bool extended;
	const struct buffer *captured; /* the two documents; borrowed for the call */
	const struct buffer *events;
};

int stream_open_fed(struct stream **out, const struct feed_config *config, struct error *err);

/* One frame, its type first. Returns false once the stream has ended or been aborted. */
bool stream_feed(struct stream *s, const uint8_t *frame, size_t length);

/* No more frames will come. why_cut_short is NULL if the daemon marked the end. */
void stream_end_feed(struct stream *s, const char *why_cut_short);

/* Before the first frame. The result stays valid until stream_close(). */
const struct gate *stream_set_intervals(struct stream *s, const struct gate_config *config);

/* feed.h: a stream whose frames the caller brings, as a connection does. */
#pragma once

#include "host/stream/interval_buffer.h"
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

/* The same for a Perf data frame in two forms. The switches are read only if they are watched. */
bool stream_feed_switches(struct stream *s, const struct buffer *whole,
			  const struct buffer *without_switches);

/* No more frames will come. why_cut_short is NULL if the daemon marked the end. */
void stream_end_feed(struct stream *s, const char *why_cut_short);

/* Before the first frame. The result stays valid until stream_close(). */
const struct interval_buffer *stream_set_intervals(struct stream *s,
						   const struct interval_buffer_config *config);

/*
 * stream.h: passes the bytes of one annotating thread to the raw sink. It cuts them between
 * messages, so that a full sink costs whole messages and the stream stays readable.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/output/raw_sink.h"
#include "support/buffer.h"

/* After a larger message, such as an image, the stream is relayed without regard to messages. */
#define ANNOTATION_MESSAGE_BYTES (16U << 10)

enum annotation_state {
	ANNOTATION_GREETING,
	ANNOTATION_MESSAGES,
	ANNOTATION_OPAQUE,
};

/* What the streams of a capture share. Set the sink, and leave the rest zero. */
struct annotation_relay {
	const struct raw_sink *raw;
	uint64_t dropped; /* messages */
};

/* Set the id, and leave the rest zero. */
struct annotation_stream {
	int32_t id;
	enum annotation_state state;
	struct buffer pending;
};

/* Returns false if the stream must be ended: it holds no annotations, or has lost its place. */
bool annotation_stream_feed(struct annotation_stream *s, struct annotation_relay *relay,
			    const void *bytes, size_t length);

/* Relays what is pending, closes the stream if it was opened, and frees its memory. */
void annotation_stream_end(struct annotation_stream *s, struct annotation_relay *relay);

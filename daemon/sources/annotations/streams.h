/*
 * streams.h: what the sandbox passes on, checked again. A message's type is the sandbox's number
 * for a stream, and its body that stream's next bytes, or nothing at its end. No message can do
 * more than an annotating program could.
 */
#pragma once

#include "daemon/sources/annotations/stream.h"
#include "support/array.h"

#define ANNOTATION_MAX_STREAMS 1024

/* The types that are no stream's. */
#define ANNOTATION_REFUSED 0U	       /* there was no room for a program */
#define ANNOTATION_FINISHED UINT32_MAX /* the last message */

struct numbered_stream {
	uint32_t number;
	bool is_lost; /* it has been ended here, and its bytes are passed over */
	struct annotation_stream stream;
};

/* Set the relay's sink, and leave the rest zero. */
struct annotation_streams {
	struct annotation_relay relay;
	ARRAY(struct numbered_stream) open;
	uint32_t begun;
};

/* Returns false if the stream's connection should now be closed. */
bool annotation_streams_take(struct annotation_streams *s, uint32_t number, const void *bytes,
			     size_t length);

/* Ends those that are still open, and frees the memory. */
void annotation_streams_end(struct annotation_streams *s);

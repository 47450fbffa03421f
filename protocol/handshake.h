/* handshake.h: the lines that open a connection, written and read by both sides. */
#pragma once

#include <stddef.h>

#include "protocol/pack.h"
#include "support/buffer.h"
#include "support/error.h"

#define HANDSHAKE_LINE_BYTES 64
#define HANDSHAKE_MAX_NUMBER 99999

/* What the other side has said so far. All zero to start. */
struct handshake {
	unsigned protocol;  /* from VERSION or GATOR; 0 if not given */
	unsigned extension; /* the version both sides have; 0 for a plain peer */

	char line[HANDSHAKE_LINE_BYTES];
	size_t line_length;
	size_t total_bytes;
};

/* extension is 0 for a plain greeting or answer. A daemon passes on handshake.extension. */
void handshake_write_greeting(struct buffer *out, unsigned protocol, unsigned extension);
void handshake_write_answer(struct buffer *out, unsigned protocol, unsigned extension);

/*
 * Both take bytes as they arrive, and never one that follows the handshake. They return 1 when it
 * is complete, 0 when they need more, and -EPROTO when the peer speaks something else.
 */
int handshake_read_greeting(struct handshake *h, struct cursor *in, struct error *err);
int handshake_read_answer(struct handshake *h, struct cursor *in, struct error *err);

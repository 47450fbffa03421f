/* message.h: commands and responses, which share one framing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "protocol/pack.h"
#include "protocol/wire.h"
#include "support/error.h"

struct message {
	uint8_t code; /* enum wire_command or enum wire_response */
	const uint8_t *body;
	size_t length;
};

void message_header(uint8_t header[WIRE_HEADER_BYTES], uint8_t code, size_t length);
void message_write(struct buffer *out, uint8_t code, const void *body, size_t length);

/*
 * Takes one message from the bytes received so far. Returns 1 and moves `in` past it, with the body
 * pointing into those bytes. Returns 0 and leaves `in` alone when the message is not all there.
 * Returns -EMSGSIZE as soon as a header announces more than limit_bytes, so the caller's buffer
 * stays bounded.
 */
int message_read(struct cursor *in, size_t limit_bytes, struct message *out, struct error *err);

/*
 * How many more bytes the first message in `bytes` needs: to finish its header, or else its body.
 * For a reader that must not take what follows. Call it after message_read() has returned 0.
 */
size_t message_missing_bytes(const void *bytes, size_t length);

/* What ends a session before its end marker: the log in pieces, then the error. Either may be NULL.
 */
void message_write_last_words(struct buffer *out, const struct buffer *log, const char *failure);

/* What has arrived on a connection. All zero is empty; buffer_free() the bytes. */
struct message_reader {
	struct buffer bytes;
	size_t taken; /* of the bytes */
};

/* One read() of up to size bytes, with its result and errno. Earlier messages' bodies end here. */
ssize_t message_reader_fill(struct message_reader *r, int fd, size_t size);

/* message_read() on the bytes that are not yet taken. */
int message_reader_next(struct message_reader *r, size_t limit_bytes, struct message *out,
			struct error *err);

static inline void message_reader_discard(struct message_reader *r)
{
	buffer_clear(&r->bytes);
	r->taken = 0;
}

/* Either side of a connection: the handshake, then messages. The first byte sets the piece size. */
#include <stdlib.h>

#include "protocol/handshake.h"
#include "protocol/message.h"
#include "tests/fuzz/fuzz.h"

static void read_messages(struct cursor in)
{
	struct message message;
	struct error err;
	int rc;
	while ((rc = message_read(&in, WIRE_MAX_COMMAND_BYTES, &message, &err)) > 0)
		if (message.body + message.length != in.next || in.next > in.end)
			abort();
	if (rc == 0 && !message_missing_bytes(in.next, cursor_left(&in)))
		abort();
}

static void converse(struct cursor in, size_t piece_bytes,
		     int (*read)(struct handshake *h, struct cursor *in, struct error *err))
{
	struct handshake handshake = { 0 };
	struct error err;
	int rc = 0;
	while (rc == 0 && cursor_left(&in)) {
		struct cursor piece = cursor_over(
			in.next, piece_bytes < cursor_left(&in) ? piece_bytes : cursor_left(&in));
		rc = read(&handshake, &piece, &err);
		in.next = piece.next;
	}
	if (handshake.extension > WIRE_EXTENSION_VERSION)
		abort();
	if (rc > 0)
		read_messages(in);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	converse(cursor_over(data + 1, size - 1), data[0] + 1U, handshake_read_greeting);
	converse(cursor_over(data + 1, size - 1), data[0] + 1U, handshake_read_answer);
	return 0;
}

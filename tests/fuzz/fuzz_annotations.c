/* Whatever a client sends, and however it is cut, only annotations come out, and unchanged. */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/capture/annotation_stream.h"
#include "protocol/frame.h"
#include "protocol/message.h"

static int join(void *context, const uint8_t *responses, size_t length, struct error *err)
{
	struct cursor in = cursor_over(responses, length);
	struct message response;
	while (message_read(&in, WIRE_MAX_RESPONSE_BYTES, &response, err) > 0) {
		struct cursor c;
		struct external piece;
		if (frame_open(&c, response.body, response.length) != FRAME_EXTERNAL ||
		    external_read(&c, &piece) < 0)
			abort();
		if (!piece.closed)
			buffer_add(context, piece.bytes, piece.length);
	}
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer out = { 0 };
	struct outbox_config config = { .destination = { .write = join, .context = &out },
					.stop_fd = -1 };
	struct annotation_relay relay = { 0 };
	if (outbox_open(&relay.outbox, &config, NULL) < 0)
		return 0;

	struct annotation_stream stream = { .id = ANNOTATION_FIRST_STREAM };
	for (size_t done = 0, step; done < size; done += step) {
		step = 1 + data[done] % (size - done);
		if (!annotation_stream_feed(&stream, &relay, data + done, step))
			break;
	}
	annotation_stream_end(&stream, &relay);
	outbox_close(relay.outbox);

	if (out.length && (out.length != size || memcmp(out.data, data, size) != 0 ||
			   strncmp(buffer_text(&out), "ANNOTATE ", strlen("ANNOTATE ")) != 0))
		abort();
	buffer_free(&relay.frame);
	buffer_free(&out);
	return 0;
}

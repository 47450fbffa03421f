/*
 * Whatever a client sends, and however it is cut, only annotations come out, and unchanged. The
 * same bytes then stand for a subverted sandbox's messages, which can begin no other kind of
 * stream.
 */
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/output/raw_encoder.h"
#include "daemon/sources/annotations/streams.h"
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

static bool check_data(void *context, int32_t stream, const void *bytes, size_t length)
{
	int32_t *newest = context;
	if (stream < ANNOTATION_FIRST_STREAM ||
	    (stream > *newest && strncmp(bytes, "ANNOTATE ", strlen("ANNOTATE ")) != 0))
		abort();
	*newest = stream > *newest ? stream : *newest;
	return length % 7; /* now and then there is no room */
}

static void pass_over_end(void *context, int32_t stream)
{
	(void)context;
	(void)stream;
}

/* Each is a byte for its stream, a byte for its length, and its body. */
static void take_as_messages(const uint8_t *data, size_t size)
{
	static const struct raw_sink_ops ops = { .stream_data = check_data,
						 .stream_end = pass_over_end };
	int32_t newest = 0;
	struct annotation_streams streams = { .relay.raw = &(struct raw_sink){
						      .ops = &ops, .context = &newest } };
	for (size_t at = 0; at + 2 <= size && at + 2 + data[at + 1] <= size;
	     at += 2U + data[at + 1])
		annotation_streams_take(&streams, data[at], data + at + 2, data[at + 1]);
	annotation_streams_end(&streams);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer out = { 0 };
	struct outbox_config config = { .destination = { .write = join, .context = &out },
					.stop_fd = -1 };
	struct encoder_config encoding = { .settings =
						   &(struct settings){ .protocol = WIRE_PROTOCOL },
					   .machine = &(struct machine){ .root = "" } };
	struct raw_encoder *encoder;
	if (outbox_open(&encoding.outbox, &config, NULL) < 0 ||
	    raw_encoder_open(&encoder, &encoding, NULL, NULL) < 0)
		return 0;

	struct raw_sink raw = raw_encoder_sink(encoder);
	struct annotation_streams streams = { .relay.raw = &raw };
	for (size_t done = 0, step; done < size; done += step) {
		step = 1 + data[done] % (size - done);
		annotation_streams_take(&streams, 1, data + done, step);
	}
	annotation_streams_end(&streams);
	raw_encoder_close(encoder);
	outbox_close(encoding.outbox);

	if (out.length && (out.length != size || memcmp(out.data, data, size) != 0 ||
			   strncmp(buffer_text(&out), "ANNOTATE ", strlen("ANNOTATE ")) != 0))
		abort();
	buffer_free(&out);
	take_as_messages(data, size);
	return 0;
}

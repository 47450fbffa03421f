#include "tests/unit/unit.h"

#include <fcntl.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/output/raw_encoder.h"
#include "daemon/sources/annotations/stream.h"
#include "protocol/frame.h"
#include "protocol/message.h"
#include "support/file.h"
#include "support/latch.h"

#define FRAME_BYTES 1019 /* 1 KiB with its header */
#define GREETING "ANNOTATE 5\ntid.pid.f"

/* A destination that keeps what it gets, and that can be made to stall or fail. */
struct bench {
	struct outbox *outbox;
	struct encoder_config encoding;
	struct raw_encoder *encoder;
	struct raw_sink raw;
	int stop_fd;
	int open_fd; /* a latch: writes wait for it */
	sem_t entered;
	int failure;
	unsigned writes;
	struct buffer sent;
	struct cursor unread;
};

static int keep(void *context, const uint8_t *bytes, size_t length, struct error *err)
{
	struct bench *b = context;
	sem_post(&b->entered);
	latch_wait(b->open_fd, -1);
	b->writes++;
	buffer_add(&b->sent, bytes, length);
	return b->failure ? error_set(err, b->failure, "the disk is full") : 0;
}

static int keep_file(void *context, int fd, size_t length, struct error *err)
{
	struct bench *b = context;
	char text[16];
	if (length > sizeof(text) || pread(fd, text, length, 0) != (ssize_t)length)
		return error_set(err, EIO, "short file");
	message_write(&b->sent, RESPONSE_APC_DATA, text, length);
	return 0;
}

static int set_up(void **state)
{
	static const struct settings settings = { .protocol = WIRE_PROTOCOL };
	static const struct machine machine = { .root = "" };
	struct bench *b = calloc(1, sizeof(*b));
	*state = b;
	if (!b || latch_open(&b->stop_fd, NULL) < 0 || latch_open(&b->open_fd, NULL) < 0)
		return -1;

	sem_init(&b->entered, 0, 0);
	struct outbox_config config = {
		.destination = { .write = keep, .write_file = keep_file, .context = b },
		.stop_fd = b->stop_fd,
	};
	b->encoding = (struct encoder_config){ .settings = &settings, .machine = &machine };
	if (outbox_open(&b->outbox, &config, NULL) < 0)
		return -1;
	b->encoding.outbox = b->outbox;
	if (raw_encoder_open(&b->encoder, &b->encoding, NULL, NULL) < 0)
		return -1;
	b->raw = raw_encoder_sink(b->encoder);
	return 0;
}

static int tear_down(void **state)
{
	struct bench *b = *state;
	latch_set(b->open_fd);
	raw_encoder_close(b->encoder);
	outbox_close(b->outbox);
	file_close(&b->stop_fd);
	file_close(&b->open_fd);
	buffer_free(&b->sent);
	free(b);
	return 0;
}

static void finish(struct bench *b)
{
	latch_set(b->open_fd);
	assert_int_equal(outbox_finish(b->outbox, NULL), 0);
	b->unread = cursor_over(b->sent.data, b->sent.length);
}

static struct message next_response(struct bench *b)
{
	struct message response;
	assert_int_equal(message_read(&b->unread, WIRE_MAX_RESPONSE_BYTES, &response, NULL), 1);
	return response;
}

static void put_numbered(struct bench *b, uint32_t count)
{
	uint8_t frame[FRAME_BYTES] = { 0 };
	for (uint32_t i = 0; i < count; i++) {
		pack_le32_at(frame, i);
		outbox_put(b->outbox, frame, sizeof(frame));
	}
}

static void fill_raw_share(struct bench *b)
{
	static const uint8_t frame[1 << 16];
	for (size_t length = sizeof(frame); length; length /= 2)
		while (outbox_offer(b->outbox, frame, length))
			continue;
}

static void frames_of_every_kind_leave_in_order(void **state)
{
	struct bench *b = *state;
	int fd = memfd_create("frame", MFD_CLOEXEC);
	assert_int_equal(file_write_all(fd, "cX", 2), 0);

	outbox_put(b->outbox, "a", 1);
	assert_true(outbox_offer(b->outbox, "b", 1));
	outbox_put(b->outbox, "", 0);
	outbox_describe_file(b->outbox, fd, 1);
	outbox_describe(b->outbox, "d", 1);
	outbox_respond(b->outbox, RESPONSE_ACTIVITY_STARTED);
	finish(b);

	for (const char *expected = "abcd"; *expected; expected++) {
		struct message response = next_response(b);
		assert_int_equal(response.length, 1);
		assert_int_equal(response.body[0], *expected);
	}
	assert_int_equal(next_response(b).code, RESPONSE_ACTIVITY_STARTED);
	assert_int_equal(cursor_left(&b->unread), 0);
	assert_int_equal(fcntl(fd, F_GETFD), -1);
}

static void an_ack_passes_the_queue_between_frames(void **state)
{
	struct bench *b = *state;
	put_numbered(b, 1000);
	sem_wait(&b->entered);
	outbox_acknowledge(b->outbox);
	finish(b);

	uint32_t frames = 0;
	uint32_t before_ack = UINT32_MAX;
	while (cursor_left(&b->unread)) {
		struct message response = next_response(b);
		if (response.code == RESPONSE_ACK)
			before_ack = frames;
		else
			assert_int_equal(unpack_le32_at(response.body), frames++);
	}
	assert_int_equal(frames, 1000);
	assert_in_range(before_ack, 1, 64);
	assert_in_range(b->writes, 2, 20);
}

static void only_acks_leave_during_a_pause(void **state)
{
	struct bench *b = *state;
	outbox_pause(b->outbox, true);
	put_numbered(b, 1000);
	outbox_flush(b->outbox);
	assert_int_equal(sem_trywait(&b->entered), -1);
	outbox_acknowledge(b->outbox);
	sem_wait(&b->entered);
	finish(b);
	assert_int_equal(next_response(b).code, RESPONSE_ACK);
	assert_int_equal(cursor_left(&b->unread), 1000 * 1024);
}

static void raw_data_and_values_have_separate_shares(void **state)
{
	struct bench *b = *state;
	fill_raw_share(b);
	assert_int_equal(outbox_pressure(b->outbox), 0);
	put_numbered(b, 2048);
	assert_int_equal(outbox_pressure(b->outbox), 50);

	latch_set(b->open_fd);
	assert_int_equal(outbox_sync(b->outbox, NULL), 0);
	assert_in_range(b->sent.length - (2 << 20), OUTBOX_RAW_BYTES - 8, OUTBOX_RAW_BYTES + 8);
	assert_int_equal(outbox_pressure(b->outbox), 0);
	assert_true(outbox_offer(b->outbox, "x", 1));
}

static void values_without_end_fail_the_capture(void **state)
{
	struct bench *b = *state;
	struct error err;
	put_numbered(b, OUTBOX_LIMIT_BYTES / 1024 + 2);
	assert_true(latch_is_set(b->stop_fd));
	assert_int_equal(outbox_sync(b->outbox, &err), -ENOBUFS);
	assert_contains(err.text, "64 MiB");
}

static void a_failed_write_stops_the_capture(void **state)
{
	struct bench *b = *state;
	struct error err;
	b->failure = ENOSPC;
	put_numbered(b, 1000);
	latch_set(b->open_fd);
	assert_int_equal(outbox_finish(b->outbox, &err), -ENOSPC);
	assert_string_equal(err.text, "the disk is full");
	assert_true(latch_is_set(b->stop_fd));
	assert_int_equal(b->writes, 1);
}

/* Joins the pieces of the stream, which must be all that is left, and closed. */
static void assert_stream(struct bench *b, const char *bytes, size_t length)
{
	struct buffer joined = { 0 };
	struct external piece = { 0 };
	while (!piece.closed) {
		struct message response = next_response(b);
		struct cursor c;
		if (frame_open(&c, response.body, response.length) != FRAME_EXTERNAL)
			continue;
		assert_int_equal(external_read(&c, &piece), 0);
		assert_int_equal(piece.stream, ANNOTATION_FIRST_STREAM);
		buffer_add(&joined, piece.bytes, piece.closed ? 0 : piece.length);
	}
	assert_int_equal(joined.length, length);
	assert_memory_equal(joined.data, bytes, length);
	buffer_free(&joined);
}

static void annotations_may_arrive_byte_by_byte(void **state)
{
	static const char bytes[] = GREETING "\1\2\0\0\0hi\2\0\0\0\0\3\11\0\0\0cut";
	struct bench *b = *state;
	struct annotation_relay relay = { .raw = &b->raw };
	struct annotation_stream stream = { .id = ANNOTATION_FIRST_STREAM };

	for (size_t i = 0; i < sizeof(bytes) - 1; i++)
		assert_true(annotation_stream_feed(&stream, &relay, bytes + i, 1));
	annotation_stream_end(&stream, &relay);
	finish(b);
	assert_stream(b, bytes, sizeof(bytes) - 1);
}

static void a_full_outbox_costs_whole_annotations(void **state)
{
	static const char kept[] = GREETING "\3\4\0\0\0kept";
	struct bench *b = *state;
	struct annotation_relay relay = { .raw = &b->raw };
	struct annotation_stream stream = { .id = ANNOTATION_FIRST_STREAM };

	assert_true(annotation_stream_feed(&stream, &relay, GREETING, strlen(GREETING)));
	fill_raw_share(b);
	assert_true(
		annotation_stream_feed(&stream, &relay, "\1\1\0\0\0x\2\0\0\0\0\3\4\0\0\0ke", 18));
	latch_set(b->open_fd);
	assert_int_equal(outbox_sync(b->outbox, NULL), 0);
	assert_true(annotation_stream_feed(&stream, &relay, "pt", 2));
	annotation_stream_end(&stream, &relay);

	finish(b);
	assert_stream(b, kept, sizeof(kept) - 1);
	assert_int_equal(relay.dropped, 2);
}

static void a_stream_that_loses_part_of_a_large_message_ends(void **state)
{
	struct bench *b = *state;
	struct annotation_relay relay = { .raw = &b->raw };
	struct annotation_stream stream = { .id = ANNOTATION_FIRST_STREAM };

	assert_true(annotation_stream_feed(&stream, &relay, GREETING "\5\0\0\1\0PNG", 28));
	fill_raw_share(b);
	assert_false(annotation_stream_feed(&stream, &relay, "more", 4));
	annotation_stream_end(&stream, &relay);
	assert_int_equal(relay.dropped, 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(frames_of_every_kind_leave_in_order),
		TEST(an_ack_passes_the_queue_between_frames),
		TEST(only_acks_leave_during_a_pause),
		TEST(raw_data_and_values_have_separate_shares),
		TEST(values_without_end_fail_the_capture),
		TEST(a_failed_write_stops_the_capture),
		TEST(annotations_may_arrive_byte_by_byte),
		TEST(a_full_outbox_costs_whole_annotations),
		TEST(a_stream_that_loses_part_of_a_large_message_ends),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

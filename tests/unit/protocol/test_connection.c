#include "protocol/handshake.h"
#include "protocol/message.h"
#include "tests/unit/protocol/bytes.h"

static void both_sides_agree_on_the_extension(void **state)
{
	(void)state;
	struct buffer b = { 0 };
	handshake_write_greeting(&b, 950, 7);
	assert_bytes(&b, "VERSION 950\nGAVIAL 7\nSTREAMLINE\n");

	struct handshake daemon = { 0 }, host = { 0 };
	for (size_t i = 0; i < b.length; i++) {
		struct cursor one = cursor_over(b.data + i, 1);
		assert_int_equal(handshake_read_greeting(&daemon, &one, NULL), i == b.length - 1);
	}
	buffer_clear(&b);
	handshake_write_answer(&b, daemon.protocol, daemon.extension);
	assert_bytes(&b, "GATOR 950 GAVIAL 1\n");

	struct cursor c = cursor_over(b.data, b.length);
	assert_int_equal(handshake_read_answer(&host, &c, NULL), 1);
	assert_true(host.protocol == 950 && host.extension == 1);
	buffer_free(&b);
}

static void a_plain_greeting_skips_odd_lines_and_leaves_the_command(void **state)
{
	(void)state;
	struct handshake h = { 0 };
	struct cursor c = LITERAL("GAVIAL x\rSTREAMLINE!\0VERSION 23\nSTREAMLINE\n\x05");
	assert_int_equal(handshake_read_greeting(&h, &c, NULL), 1);
	assert_true(h.protocol == 23 && h.extension == 0 && cursor_left(&c) == 1);
}

static void strangers_are_refused(void **state)
{
	(void)state;
	struct error err;
	struct cursor c = LITERAL("POST / HTTP/1.1\r\nhost: board\r\n\r\nSTREAMLINE\n");
	assert_int_equal(handshake_read_greeting(&(struct handshake){ 0 }, &c, &err), -EPROTO);
	assert_contains(err.text, "HTTP");

	static const char endless[5000];
	c = cursor_over(endless, sizeof(endless));
	assert_int_equal(handshake_read_greeting(&(struct handshake){ 0 }, &c, &err), -EPROTO);

	c = LITERAL("SSH-2.0-\033[2J\r\n");
	assert_int_equal(handshake_read_answer(&(struct handshake){ 0 }, &c, &err), -EPROTO);
	assert_contains(err.text, "SSH-2.0-\\x1b[2J");
}

static void a_message_is_taken_only_when_whole(void **state)
{
	(void)state;
	struct buffer b = { 0 };
	message_write(&b, RESPONSE_NAK, "why", 3);
	assert_bytes(&b, "\x05\x03\0\0\0why");

	struct message m;
	for (size_t length = 0; length < b.length; length++) {
		struct cursor part = cursor_over(b.data, length);
		assert_int_equal(message_read(&part, 3, &m, NULL), 0);
		assert_int_equal(cursor_left(&part), length);
		assert_int_equal(message_missing_bytes(b.data, length),
				 (length < 5 ? 5 : 8) - length);
	}
	struct cursor c = cursor_over(b.data, b.length);
	assert_int_equal(message_read(&c, 3, &m, NULL), 1);
	assert_true(m.code == RESPONSE_NAK && m.length == 3 && m.body[0] == 'w' &&
		    !cursor_left(&c));

	c = cursor_over(b.data, WIRE_HEADER_BYTES);
	assert_int_equal(message_read(&c, 2, &m, NULL), -EMSGSIZE);
	buffer_free(&b);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(both_sides_agree_on_the_extension),
		cmocka_unit_test(a_plain_greeting_skips_odd_lines_and_leaves_the_command),
		cmocka_unit_test(strangers_are_refused),
		cmocka_unit_test(a_message_is_taken_only_when_whole),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/protocol/bytes.h"

static void packs_known_numbers(void **state)
{
	(void)state;
	struct buffer b = { 0 };
	pack_i32(&b, 63);
	pack_i32(&b, 64);
	pack_i32(&b, -64);
	pack_i32(&b, -65);
	pack_u32(&b, UINT32_MAX);
	pack_i64(&b, INT64_MIN);
	assert_bytes(&b, "\x3f\xc0\x00\x40\xbf\x7f\x7f\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f");
	buffer_free(&b);
}

static void any_number_comes_back_and_no_part_of_it_does(void **state)
{
	(void)state;
	unsigned short seed[3] = { 1 };
	for (int i = 0; i < 50000; i++) {
		int64_t value = seeded_number(seed);
		uint8_t bytes[PACK_MAX_BYTES];
		size_t length = (size_t)(pack_at(bytes, value) - bytes);
		assert_int_equal(length, (64 - __builtin_clrsbll(value) + 6) / 7);

		struct cursor c = cursor_over(bytes, length);
		assert_true(unpack_i64(&c) == value && !c.failed && !cursor_left(&c));
		c = cursor_over(bytes, length);
		unpack_i32(&c);
		assert_int_equal(c.failed, value != (int32_t)value);
		c = cursor_over(bytes, length - 1);
		assert_true(unpack_i64(&c) == 0 && c.failed);
	}
}

static void malformed_input_fails_the_cursor(void **state)
{
	(void)state;
	struct cursor c = LITERAL("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01");
	unpack_i64(&c);
	assert_true(c.failed);

	size_t length;
	c = LITERAL("\x05xyz");
	assert_null(unpack_bytes(&c, &length));
	c = LITERAL("\x7fxyz");
	assert_null(unpack_bytes(&c, &length));
	c = LITERAL("xyz");
	assert_null(unpack_cstring(&c));
	assert_true(c.failed && !cursor_left(&c));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packs_known_numbers),
		cmocka_unit_test(any_number_comes_back_and_no_part_of_it_does),
		cmocka_unit_test(malformed_input_fails_the_cursor),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

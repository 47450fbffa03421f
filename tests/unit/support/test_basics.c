#include <stdlib.h>

#include "support/array.h"
#include "support/clock.h"
#include "support/map.h"
#include "support/text.h"
#include "tests/unit/unit.h"

static void a_map_agrees_with_an_array(void **state)
{
	uint64_t model[500] = { 0 };
	struct map map = { 0 };
	unsigned seed = 1;
	(void)state;

	for (uint64_t step = 1; step < 50000; step++) {
		size_t key = (size_t)rand_r(&seed) % ARRAY_SIZE(model);
		const uint64_t *value = map_find(&map, key);
		assert_int_equal(value ? *value : 0, model[key]);

		model[key] = rand_r(&seed) % 2 ? step : 0;
		if (model[key])
			assert_true(map_put(&map, key, step));
		else
			map_remove(&map, key);
	}
	map_free(&map);
}

static void durations_need_a_unit_and_must_fit(void **state)
{
	static const char *const bad[] = {
		"", "5", "ms", ".s", "1.2.3s", "-1s", "1 s", "3000000h"
	};
	uint64_t ns = 1;
	(void)state;

	assert_true(clock_parse_duration("0", 0, &ns) && ns == 0);
	assert_true(clock_parse_duration("250us", 0, &ns) && ns == 250000);
	assert_true(clock_parse_duration("1.5", NS_PER_S, &ns) && ns == 1500 * NS_PER_MS);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_false(clock_parse_duration(bad[i], 0, &ns));
}

static void numbers_are_read_whole_and_in_range(void **state)
{
	int64_t value = 0;
	uint64_t positive = 0;
	(void)state;

	assert_true(text_to_i64(" -9223372036854775808\n", &value) && value == INT64_MIN);
	assert_true(text_to_u64("010", &positive) && positive == 10);
	assert_true(text_to_u64("0xFFFFFFFFFFFFFFFF", &positive) && positive == UINT64_MAX);
	assert_false(text_to_i64("9223372036854775808", &value));
	assert_false(text_to_u64("-1", &positive));
	assert_false(text_to_u64("12k", &positive));
}

static void sizes_are_read_as_people_write_them(void **state)
{
	const char *const same[] = { "1572864", "1572864B", "1536k", "1.5M", "1.5 MB", "1.5MiB" };
	const char *const wrong[] = { "", "M", "-1", "1X", "1MM", "1Mi", "9999999T", "inf" };
	uint64_t bytes;
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(same); i++)
		assert_true(text_to_size(same[i], &bytes) && bytes == 1572864);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(text_to_size(wrong[i], &bytes));
}

static void text_cannot_reach_the_terminal(void **state)
{
	static const char text[] = "a\x1b[2J\n\xc3\xa9\xc2\x9b\xff\xed\xa0\x80";
	struct buffer out = { 0 };
	(void)state;

	text_add_printable(&out, text, strlen(text));
	assert_string_equal(buffer_text(&out),
			    "a\\x1b[2J\\x0a\xc3\xa9\\xc2\\x9b\\xff\\xed\\xa0\\x80");
	buffer_free(&out);
}

static void only_a_near_word_is_suggested(void **state)
{
	struct suggestion swapped = { .word = "agr" };
	struct suggestion far = { .word = "frequency" };
	(void)state;

	suggestion_offer(&swapped, "flag");
	suggestion_offer(&swapped, "arg");
	suggestion_offer(&far, "regex");
	assert_string_equal(swapped.best, "arg");
	assert_string_equal(far.best, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_agrees_with_an_array),
		cmocka_unit_test(durations_need_a_unit_and_must_fit),
		cmocka_unit_test(numbers_are_read_whole_and_in_range),
		cmocka_unit_test(sizes_are_read_as_people_write_them),
		cmocka_unit_test(text_cannot_reach_the_terminal),
		cmocka_unit_test(only_a_near_word_is_suggested),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/table.h"
#include "tests/unit/unit.h"

static void sums_pass_64_bits_both_ways(void **state)
{
	(void)state;
	char text[WIDE_TEXT_BYTES];
	struct wide up = { 0 };
	struct wide down = { 0 };
	for (int i = 0; i < 3; i++) {
		wide_add(&up, wide_from(-1, true));
		wide_add(&down, wide_from(INT64_MIN, false));
	}
	assert_string_equal(wide_format(up, text), "55340232221128654845");
	assert_string_equal(wide_format(down, text), "-27670116110564327424");
	assert_true(wide_less(down, up) && !wide_less(up, down));
	assert_true(wide_to_double(down) == -0x3p63);
	assert_string_equal(wide_format((struct wide){ .high = UINT64_C(1) << 63 }, text),
			    "-170141183460469231731687303715884105728");
}

static void numbers_round_into_the_next_unit(void **state)
{
	(void)state;
	assert_string_equal(number_u64(0).text, "0");
	assert_string_equal(number_u64(UINT64_MAX).text, "18,446,744,073,709,551,615");
	assert_string_equal(number_wide(wide_from(-100000, false)).text, "-100,000");
	assert_string_equal(number_fixed(12345.678, 2).text, "12,345.68");
	assert_string_equal(number_fixed(NAN, 2).text, "-");
	assert_string_equal(number_fixed(1e300, 2).text, "1e+300");
	assert_string_equal(number_real(0.004123).text, "0.00412");
	assert_string_equal(number_real(99.96).text, "100");
	assert_string_equal(number_short(950).text, "950");
	assert_string_equal(number_short(999600).text, "1.00M");
	assert_string_equal(number_duration(999).text, "999 ns");
	assert_string_equal(number_duration(12345).text, "12.3 us");
	assert_string_equal(number_bytes(1572864).text, "1.50 MiB");
}

struct capture {
	FILE *out;
	char *text;
	size_t length;
};

static void assert_printed(struct capture *c, const char *expected)
{
	fclose(c->out);
	assert_string_equal(c->text, expected);
	free(c->text);
}

static void json_keeps_every_digit_and_text_stays_text(void **state)
{
	(void)state;
	struct capture c;
	c.out = open_memstream(&c.text, &c.length);
	json_t *list = json_pack(
		"[oooo]", json_u64(UINT64_MAX), json_wide((struct wide){ 0, UINT64_MAX }),
		json_wide(wide_from(INT64_MIN, false)), json_text("\"\\u00001\" \033\xff\xc2\x9b"));
	assert_int_equal(json_print(c.out, list, JSON_ONE_LINE, NULL), 0);
	assert_printed(&c, "[18446744073709551615,-18446744073709551616,-9223372036854775808,"
			   "\"\\\"\\\\u00001\\\" \\u001B\\uFFFD\\u009B\"]\n");
}

static void a_table_aligns_what_it_has_made_safe(void **state)
{
	(void)state;
	struct capture c;
	struct table t = { 0 };
	c.out = open_memstream(&c.text, &c.length);
	table_column(&t, TABLE_LEFT, "NAME");
	table_column(&t, TABLE_RIGHT, "N");
	table_cell(&t, "a\033b");
	table_cell(&t, "%d", 100);
	table_cell(&t, "\xc3\xa9");
	table_cell(&t, "%d", 7);
	table_cell(&t, "short");
	table_print(&t, c.out);
	assert_printed(&c, "NAME      N\n"
			   "a\\x1bb  100\n"
			   "\xc3\xa9         7\n"
			   "short\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sums_pass_64_bits_both_ways),
		cmocka_unit_test(numbers_round_into_the_next_unit),
		cmocka_unit_test(json_keeps_every_digit_and_text_stays_text),
		cmocka_unit_test(a_table_aligns_what_it_has_made_safe),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

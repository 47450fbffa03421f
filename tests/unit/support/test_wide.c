#include "support/wide.h"
#include "tests/unit/unit.h"

static void assert_wide(struct wide w, const char *expected)
{
	char digits[WIDE_TEXT_BYTES];
	assert_string_equal(wide_format(w, digits), expected);
}

static void products_have_every_digit(void **state)
{
	(void)state;
	assert_wide(wide_multiply(wide_from_u64(UINT64_MAX), INT64_MAX),
		    "170141183460469231704017187605319778305");
	assert_wide(wide_multiply(wide_from(INT64_MIN, false), 1000000007),
		    "-9223372101418380065983430656");
}

static void division_undoes_multiplication(void **state)
{
	(void)state;
	uint64_t rest;
	struct wide product = wide_multiply(wide_from_u64(INT64_MAX), UINT64_MAX - 2);
	wide_add(&product, wide_from_u64(UINT64_MAX - 3));
	assert_wide(wide_divide(product, UINT64_MAX - 2, &rest), "9223372036854775807");
	assert_int_equal(rest, UINT64_MAX - 3);

	assert_wide(wide_divide(wide_from(-7, false), 2, &rest), "-3");
	assert_int_equal(rest, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(products_have_every_digit),
		cmocka_unit_test(division_undoes_multiplication),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "daemon/sources/polled/running_total.h"
#include "support/array.h"
#include "tests/unit/unit.h"

static void each_move_has_its_rise(void **state)
{
	static const struct {
		uint64_t wraps_at;
		int64_t before, now;
		bool is_signed;
		enum total_move move;
		uint64_t rise;
	} cases[] = {
		{ 0, 100, 150, false, TOTAL_ROSE, 50 },
		{ 0, 150, 7, false, TOTAL_WAS_RESET, 7 },
		{ 0, UINT32_MAX - 9, 5, false, TOTAL_WRAPPED, 15 },
		{ 0, UINT32_MAX - 9, 1LL << 32, false, TOTAL_ROSE, 10 },
		{ 0, 1LL << 31, 5, false, TOTAL_WAS_RESET, 5 },
		{ 0, 1LL << 40, 5, false, TOTAL_WAS_RESET, 5 },
		{ 0, INT64_MAX, INT64_MIN, false, TOTAL_ROSE, 1 },
		{ 0, -10, 5, false, TOTAL_WRAPPED, 15 },
		{ 0, INT32_MAX, INT32_MIN + 2, true, TOTAL_ROSE, 3 },
		{ 0, -10, 5, true, TOTAL_WRAPPED, 15 },
		{ 0, 5, -1, true, TOTAL_WAS_RESET, 0 },
		{ 0, -1, -5, true, TOTAL_WAS_RESET, 0 },
		{ 1000, 990, 5, false, TOTAL_ROSE, 15 },
		{ 1000, 5000, 5, false, TOTAL_WAS_RESET, 5 },
		{ 1ULL << 32, 1LL << 31, 5, false, TOTAL_ROSE, (1ULL << 31) + 5 },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct running_total t = { .wraps_at = cases[i].wraps_at };
		bool is_signed = cases[i].is_signed;
		uint64_t rise;
		running_total_read(&t, cases[i].before, is_signed && cases[i].before < 0, &rise);
		assert_int_equal(rise, 0);
		if (running_total_read(&t, cases[i].now, is_signed && cases[i].now < 0, &rise) !=
			    cases[i].move ||
		    rise != cases[i].rise)
			fail_msg("case %zu", i);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_move_has_its_rise) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}

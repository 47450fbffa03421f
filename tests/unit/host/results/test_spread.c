#include <math.h>

#include "host/results/spread.h"
#include "tests/unit/unit.h"

/* Runs at mean - 1 and mean + 1, so the standard error is 1 / sqrt(runs - 1). */
static struct spread runs_around(double mean, unsigned runs)
{
	struct spread s = { 0 };
	for (unsigned i = 0; i < runs; i++)
		spread_add(&s, mean + (i % 2 ? 1 : -1), 0);
	return s;
}

static void chances_are_those_of_students_table(void **state)
{
	static const struct {
		unsigned runs; /* a side, which gives 2 * runs - 2 degrees of freedom */
		double t;
		double chance;
	} table[] = { { 2, 4.303, 0.05 }, { 2, 31.599, 0.001 }, { 6, 2.228, 0.05 },
		      { 6, 3.169, 0.01 }, { 16, 3.646, 0.001 }, { 500, 1.962, 0.05 },
		      { 6, 0, 1 } };
	(void)state;
	for (size_t i = 0; i < sizeof(table) / sizeof(table[0]); i++) {
		double change = table[i].t * sqrt(2.0 / (table[i].runs - 1));
		struct spread a = runs_around(1e6, table[i].runs);
		struct spread b = runs_around(1e6 + change, table[i].runs);
		assert_true(fabs(spread_chance(&a, &b, 0) / table[i].chance - 1) < 0.005);
		assert_true(spread_chance(&a, &b, change) > 0.999);
	}
}

static void a_single_run_borrows_the_other_sides_spread(void **state)
{
	struct spread two = runs_around(0, 2), one = { 0 };
	(void)state;
	spread_add(&one, 12.706 * sqrt(3), 0);
	assert_true(fabs(spread_chance(&two, &one, 0) - 0.05) < 1e-4);
	assert_true(fabs(spread_chance(&one, &two, 0) - 0.05) < 1e-4);
	assert_true(isnan(spread_chance(&one, &one, 0)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(chances_are_those_of_students_table),
		cmocka_unit_test(a_single_run_borrows_the_other_sides_spread),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

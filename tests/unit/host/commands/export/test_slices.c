#include "host/commands/export/slices.h"
#include "tests/unit/unit.h"

static void joining_keeps_the_time_and_long_slices(void **state)
{
	(void)state;
	struct slices s = { .grain_ns = 1, .limit = 40 };
	for (uint64_t i = 0; i < 1000; i++)
		slices_add(&s, 0, i * 10, i * 10 + 7, i % 3 ? 5 : (int32_t)i + 100);
	slices_add(&s, 0, 10003, 50001, 9);
	slices_add(&s, 0, 50001, 50002, 8);
	assert_int_equal(s.grain_ns, 500);
	assert_int_equal(s.count, 22);

	const struct slice *all = s.lanes.items[0].slices.items;
	for (size_t i = 0; i < 20; i++)
		assert_true(all[i].count == 50 && all[i].busy_ns == 350 && all[i].label == 5);
	assert_true(all[20].from_ns == 10003 && all[20].to_ns == 50001 && all[20].count == 1);
	slices_free(&s);
}

static void slices_of_a_lane_never_overlap(void **state)
{
	(void)state;
	struct slices s = { .grain_ns = 1, .limit = 40 };
	slices_add(&s, 7, 10, 50, 1);
	slices_add(&s, 7, 20, 30, 2);
	slices_add(&s, 7, 40, 60, 3);
	slices_add(&s, 3, 0, 100, 4);
	slices_settle(&s);

	const struct slice_lane *lane = &s.lanes.items[1];
	assert_true(lane->key == 7 && lane->slices.count == 2);
	assert_true(lane->slices.items[1].from_ns == 50 && lane->slices.items[1].label == 3);
	slices_free(&s);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(joining_keeps_the_time_and_long_slices),
		cmocka_unit_test(slices_of_a_lane_never_overlap),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

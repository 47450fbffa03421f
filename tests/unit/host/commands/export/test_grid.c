#include "host/views/export/grid.h"
#include "tests/unit/unit.h"

static void add(struct grid *g, uint64_t key, uint64_t time_ns, double value)
{
	grid_add(g, key, time_ns, (struct cell){ 0, 1, value, value, value, value });
}

static void widening_keeps_sums_and_spikes(void **state)
{
	(void)state;
	struct grid g = { .width_ns = 1000, .limit_cells = 100 };
	for (uint64_t i = 0; i < 30000; i++) {
		add(&g, i % 2, i * 1000, i == 12344 ? 900 : 3);
		assert_true(g.cell_count <= 100);
	}
	grid_settle(&g);
	assert_int_equal(g.width_ns, 1000000);
	assert_int_equal(g.lanes.items[0].cells.count, 30);

	const struct cell *cell = &g.lanes.items[0].cells.items[12];
	assert_true(cell->index == 12 && cell->count == 500 && cell->sum == 499 * 3 + 900);
	assert_true(cell->min == 3 && cell->max == 900 && cell->last == 3);
	grid_free(&g);
}

static void late_values_join_their_cell(void **state)
{
	(void)state;
	struct grid g = { .width_ns = 10, .limit_cells = 100 };
	add(&g, 0, 5, 1);
	add(&g, 0, 25, 2);
	add(&g, 0, 7, 4);
	grid_settle(&g);
	assert_int_equal(g.cell_count, 2);
	assert_true(g.lanes.items[0].cells.items[0].sum == 5);
	grid_free(&g);
}

static void a_stretch_of_any_length_is_shared_out_in_bounded_room(void **state)
{
	(void)state;
	struct grid g = { .width_ns = 1, .limit_cells = 100 };
	grid_add_stretch(&g, 0, 7, UINT64_C(1) << 50);
	double sum = 0;
	for (size_t i = 0; i < g.lanes.items[0].cells.count; i++)
		sum += g.lanes.items[0].cells.items[i].sum;
	assert_true(sum == 0x1p50 - 7 && g.cell_count <= 100);
	grid_free(&g);
}

static void many_lanes_do_not_widen_for_ever(void **state)
{
	(void)state;
	struct grid g = { .width_ns = 10, .limit_cells = 4 };
	for (uint64_t key = 0; key < 50; key++)
		add(&g, key, 0, 1);
	assert_int_equal(g.width_ns, 10);
	grid_free(&g);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(widening_keeps_sums_and_spikes),
		cmocka_unit_test(late_values_join_their_cell),
		cmocka_unit_test(a_stretch_of_any_length_is_shared_out_in_bounded_room),
		cmocka_unit_test(many_lanes_do_not_widen_for_ever),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

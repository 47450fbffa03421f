#include "host/commands/export/grid.h"
#include "tests/unit/unit.h"

static void add(struct grid *g, uint64_t key, uint64_t time_ns, double value)
{
	grid_add(g, key, time_ns, grid_value(value));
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

	const struct grid_cell *cell = &g.lanes.items[0].cells.items[12];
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

/* The lane's time before a cell's start, as the page works it out. */
static double time_before(const struct grid *g, uint64_t index)
{
	const struct grid_lane *lane = &g->lanes.items[0];
	double sum = 0;
	for (size_t i = 0; i < lane->cells.count && lane->cells.items[i].index < index; i++) {
		const struct grid_cell *cell = &lane->cells.items[i];
		uint64_t next =
			i + 1 < lane->cells.count && cell[1].index < index ? cell[1].index : index;
		sum += cell->sum + cell->open * (double)((next - cell->index - 1) * g->width_ns);
	}
	return sum;
}

static void a_stretch_of_any_length_takes_two_cells(void **state)
{
	(void)state;
	struct grid g = { .width_ns = 1, .limit_cells = 100 };
	grid_add_stretch(&g, 0, 7, UINT64_C(1) << 50);
	grid_settle(&g);
	assert_true(time_before(&g, UINT64_C(1) << 50) == 0x1p50 - 7 && g.cell_count == 2);
	grid_free(&g);
}

static void stretches_that_overlap_keep_their_time_when_cells_widen(void **state)
{
	(void)state;
	struct grid g = { .width_ns = 1, .limit_cells = 50 };
	for (uint64_t i = 0; i < 500; i++)
		grid_add_stretch(&g, 0, i * 7919 % 9000, i * 7919 % 9000 + i * i % 3000);
	grid_settle(&g);
	assert_int_equal(g.width_ns, 500);

	for (uint64_t edge = 0; edge <= 12000; edge += 500) {
		uint64_t expected = 0;
		for (uint64_t i = 0; i < 500; i++) {
			uint64_t from = i * 7919 % 9000, to = from + i * i % 3000;
			expected += from < edge ? (to < edge ? to : edge) - from : 0;
		}
		assert_int_equal(time_before(&g, edge / 500), expected);
	}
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
		cmocka_unit_test(a_stretch_of_any_length_takes_two_cells),
		cmocka_unit_test(stretches_that_overlap_keep_their_time_when_cells_widen),
		cmocka_unit_test(many_lanes_do_not_widen_for_ever),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "host/commands/export/stack_tree.h"
#include "support/text.h"
#include "tests/unit/unit.h"

static uint32_t under_main(struct stack_tree *t, enum stack_frame_kind kind, const char *name)
{
	return stack_tree_callee(t, stack_tree_callee(t, STACK_ROOT, STACK_USER, "main"), kind,
				 name);
}

static double time_in_cells(const struct stack_tree *t, uint32_t node)
{
	const uint64_t *index = map_find(&t->grid.index, node);
	assert_non_null(index);
	const struct grid_lane *lane = &t->grid.lanes.items[*index];
	double sum = 0;
	for (size_t i = 0; i < lane->cells.count; i++)
		sum += lane->cells.items[i].sum;
	return sum;
}

static void rare_stacks_are_folded_and_a_late_hot_one_is_kept(void **state)
{
	(void)state;
	struct stack_tree t = { .limit_nodes = 20, .grid = { .width_ns = 1, .limit_cells = 1000 } };
	for (unsigned i = 0; i < 5000; i++) {
		char name[16];
		text_format(name, sizeof(name), "rare%u", i);
		uint32_t leaf =
			stack_tree_callee(&t, under_main(&t, STACK_USER, name), STACK_KERNEL, "f");
		stack_tree_add_sample(&t, leaf, i, 1);
		if (i >= 4000)
			stack_tree_add_sample(&t, under_main(&t, STACK_USER, "hot"), i, 3);
		assert_true(t.nodes.count <= 80);
	}
	stack_tree_settle(&t);
	assert_true(t.is_folded && !t.out_of_memory && t.nodes.count <= 20);
	assert_true(time_in_cells(&t, under_main(&t, STACK_USER, "hot")) == 3000);
	assert_true(time_in_cells(&t, under_main(&t, STACK_NOTE, "(rare stacks)")) >= 4990);
	double sum = 0;
	for (size_t i = 0; i < t.grid.lanes.count; i++)
		sum += time_in_cells(&t, (uint32_t)t.grid.lanes.items[i].key);
	assert_true(sum == 8000);
	stack_tree_free(&t);
}

static void a_kernel_function_is_not_a_programs_of_that_name(void **state)
{
	(void)state;
	struct stack_tree t = { .limit_nodes = 20, .grid = { .width_ns = 1, .limit_cells = 1000 } };
	uint32_t own = under_main(&t, STACK_USER, "read");
	assert_int_not_equal(under_main(&t, STACK_KERNEL, "read"), own);
	assert_int_equal(under_main(&t, STACK_USER, "read"), own);
	stack_tree_free(&t);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rare_stacks_are_folded_and_a_late_hot_one_is_kept),
		cmocka_unit_test(a_kernel_function_is_not_a_programs_of_that_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

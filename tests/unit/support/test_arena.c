#include "tests/unit/unit.h"

#include <stdalign.h>

#include "support/arena.h"

static void items_are_zeroed_aligned_and_apart(void **state)
{
	(void)state;
	struct arena arena = { 0 };
	uint8_t *items[200];
	for (size_t i = 0; i < 200; i++) {
		assert_string_equal(arena_printf(&arena, "%s", "odd"), "odd");
		items[i] = arena_alloc(&arena, i + 1, 97);
		assert_int_equal((uintptr_t)items[i] % alignof(max_align_t), 0);
		for (size_t j = 0; j < (i + 1) * 97; j++)
			assert_int_equal(items[i][j], 0);
		memset(items[i], (int)i + 1, (i + 1) * 97);
	}
	for (size_t i = 0; i < 200; i++)
		assert_true(items[i][0] == i + 1 && items[i][i * 97 + 96] == i + 1);
	assert_false(arena.failed);
	arena_free(&arena);
}

static void an_impossible_size_fails_and_is_remembered(void **state)
{
	(void)state;
	struct arena arena = { 0 };
	assert_null(arena_alloc(&arena, SIZE_MAX / 2 + 1, 2));
	assert_string_equal(arena_copy_part(&arena, "abc", 2), "ab");
	assert_true(arena.failed);
	arena_free(&arena);
	assert_false(arena.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(items_are_zeroed_aligned_and_apart),
		cmocka_unit_test(an_impossible_size_fails_and_is_remembered),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

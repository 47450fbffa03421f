#include "tests/unit/unit.h"

#include "support/string_map.h"
#include "support/text.h"

static void entries_keep_their_place_and_order(void **state)
{
	(void)state;
	struct string_map m = { 0 };
	assert_null(string_map_find(&m, ""));
	const struct string_entry *first = string_map_put(&m, "", 1);
	for (unsigned i = 1; i < 1000; i++) {
		char key[16];
		text_format(key, sizeof(key), "key%u", i);
		assert_non_null(string_map_put(&m, key, i));
	}
	assert_ptr_equal(string_map_put(&m, "", 2), first);
	assert_int_equal(first->value, 2);
	assert_int_equal(m.entries.count, 1000);
	assert_string_equal(m.entries.items[77]->key, "key77");
	assert_int_equal(string_map_find_bytes(&m, "key123", 5)->value, 12);
	assert_null(string_map_find_bytes(&m, "key1\0", 5));
	assert_null(string_map_find(&m, "KEY1"));
	string_map_free(&m);
}

static void keys_with_one_hash_stay_apart(void **state)
{
	(void)state;
	struct string_map m = { 0 };
	assert_non_null(string_map_put(&m, "one", 1));
	/* Now the hash of "two" leads to "one", as it would after a collision. */
	assert_true(map_put(&m.places, map_hash("two", 3), 0));
	assert_null(string_map_find(&m, "two"));
	assert_non_null(string_map_put(&m, "two", 2));
	assert_int_equal(string_map_find(&m, "one")->value, 1);
	assert_int_equal(string_map_find(&m, "two")->value, 2);
	string_map_free(&m);
}

static void letter_case_can_be_ignored(void **state)
{
	(void)state;
	struct string_map m = { .ignores_case = true };
	assert_non_null(string_map_put(&m, "Linux_irq", 1));
	assert_string_equal(string_map_put(&m, "linux_IRQ", 2)->key, "Linux_irq");
	assert_int_equal(string_map_find(&m, "LINUX_IRQ")->value, 2);
	string_map_free(&m);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(entries_keep_their_place_and_order),
		cmocka_unit_test(keys_with_one_hash_stay_apart),
		cmocka_unit_test(letter_case_can_be_ignored),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

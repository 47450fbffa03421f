#include "host/stream/tasks.h"
#include "tests/unit/unit.h"

static int open_tasks(void **state)
{
	return tasks_open((struct tasks **)state, NULL);
}

static int close_tasks(void **state)
{
	tasks_close(*state);
	return 0;
}

static void name(struct tasks *t, int32_t tid, uint64_t time_ns, const char *text)
{
	tasks_set_name(t, tid, tid, time_ns, text, strlen(text));
}

static void names_follow_time_whatever_the_order_of_records(void **state)
{
	struct tasks *t = *state;
	name(t, 20, 300, "make");
	name(t, 10, 200, "renamed");
	tasks_fork(t, 20, 20, 10, 10, 100);
	name(t, 10, 0, "sh");
	tasks_fork(t, 20, 21, 20, 20, 400);

	assert_string_equal(tasks_name(t, 20, 250), "sh");
	assert_string_equal(tasks_name(t, 20, 300), "make");
	assert_string_equal(tasks_name(t, 21, TASKS_LATEST), "make");
	assert_int_equal(tasks_pid(t, 21), 20);
	assert_null(tasks_name(t, 99, 0));
}

static void only_an_exit_parts_two_threads_with_one_id(void **state)
{
	struct tasks *t = *state;
	tasks_fork(t, 30, 21, 30, 30, 500);
	tasks_fork(t, 30, 21, 30, 30, 501);
	name(t, 30, 0, "later");
	name(t, 20, 0, "earlier");
	tasks_fork(t, 20, 21, 20, 20, 100);
	tasks_fork(t, 20, 21, 20, 20, 101);
	tasks_exit(t, 21, 300);

	bool is_shared = false;
	assert_int_equal(tasks_thread_key(t, 21, 0, 199, &is_shared), 21);
	assert_int_equal(tasks_thread_key(t, 21, 310, 310, &is_shared), 21);
	int32_t key = tasks_thread_key(t, 21, 400, 599, &is_shared);
	assert_int_equal(tasks_thread_key(t, 21, 900, 900, &is_shared), key);
	assert_false(is_shared);
	assert_int_equal(tasks_thread_key(t, 21, 0, 999, &is_shared), key);
	assert_true(is_shared);

	struct thread_identity first = tasks_identify(t, 21), second = tasks_identify(t, key);
	assert_true(first.tid == 21 && first.pid == 20 && second.tid == 21 && second.pid == 30);
	assert_string_equal(first.name, "earlier");
	assert_string_equal(second.name, "later");
}

static void mappings_are_inherited_until_an_exec(void **state)
{
	struct tasks *t = *state;
	tasks_add_maps(t, 10,
		       "1000-2000 r--p 00000000 08:01 7   /bin/data\n"
		       "2000-3000 r-xp 00001000 08:01 7   /bin/a shell\n"
		       "garbage\n");
	tasks_fork(t, 20, 20, 10, 10, 100);
	tasks_exec(t, 20, 200);
	tasks_add_mapping(t, 20, 210,
			  &(struct mapping){ .start = 0x2800, .end = 0x4000, .path = "/make" });

	const struct mapping *before = tasks_mapping(t, 20, 0x2900, 150);
	assert_string_equal(before->path, "/bin/a shell");
	assert_int_equal(before->offset, 0x1000);
	assert_string_equal(tasks_mapping(t, 20, 0x2900, 250)->path, "/make");
	assert_null(tasks_mapping(t, 20, 0x2100, 250));
	assert_null(tasks_mapping(t, 10, 0x1800, 250));

	assert_string_equal(tasks_mapping(t, 20, 0x2900, 210)->path, "/make");
	assert_null(tasks_mapping(t, 20, 0x2900, 209));
	assert_ptr_equal(tasks_mapping(t, 20, 0x2900, 199), before);
	assert_null(tasks_mapping(t, 20, 0x2900, 200));
	tasks_add_mapping(t, 20, 200, &(struct mapping){ .end = 0x3000, .path = "/late" });
	assert_string_equal(tasks_mapping(t, 20, 0x2900, 200)->path, "/late");
}

static void a_circle_of_parents_ends(void **state)
{
	struct tasks *t = *state;
	tasks_fork(t, 1, 1, 2, 2, 5);
	tasks_fork(t, 2, 2, 1, 1, 5);
	assert_null(tasks_name(t, 1, 9));
	assert_null(tasks_mapping(t, 1, 0x1000, 9));
}

static void the_table_stops_growing(void **state)
{
	struct tasks *t = *state;
	for (int32_t tid = 1; tid <= 1000000; tid++)
		name(t, tid, 0, "worker");
	assert_string_equal(tasks_name(t, 50000, 0), "worker");
	assert_null(tasks_name(t, 1000000, 0));
}

static void a_full_table_gives_no_process_the_code_of_an_earlier_one(void **state)
{
	struct tasks *t = *state;
	tasks_add_maps(t, 1, "1000-2000 r-xp 0 08:01 7 /parent\n");
	tasks_add_maps(t, 2, "1000-2000 r-xp 0 08:01 8 /dead\n");
	for (int32_t tid = 3; !tasks_is_full(t); tid++)
		name(t, tid, 0, "worker");
	tasks_fork(t, 2, 2, 1, 1, 100);
	assert_string_equal(tasks_mapping(t, 2, 0x1000, 100)->path, "/parent");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_tasks, close_tasks)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(names_follow_time_whatever_the_order_of_records),
		TEST(only_an_exit_parts_two_threads_with_one_id),
		TEST(mappings_are_inherited_until_an_exec),
		TEST(a_circle_of_parents_ends),
		TEST(the_table_stops_growing),
		TEST(a_full_table_gives_no_process_the_code_of_an_earlier_one),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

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

#define TEST(function) cmocka_unit_test_setup_teardown(function, open_tasks, close_tasks)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(names_follow_time_whatever_the_order_of_records),
		TEST(mappings_are_inherited_until_an_exec),
		TEST(a_circle_of_parents_ends),
		TEST(the_table_stops_growing),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

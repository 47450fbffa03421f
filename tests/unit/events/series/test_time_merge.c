#include <stdlib.h>

#include "events/series/time_merge.h"
#include "tests/unit/unit.h"

#define CPUS 5
#define MOMENTS 4000

struct seen {
	struct moment last;
	size_t count;
};

/* A moment's value is its place among those of its CPU. */
static void check_order(void *argument, const struct moment *moment, const void *payload)
{
	struct seen *seen = argument;
	const struct moment *last = &seen->last;
	(void)payload;

	assert_true(moment->time_ns >= last->time_ns);
	if (seen->count++ && moment->time_ns == last->time_ns)
		assert_true(moment->cpu > last->cpu ||
			    (moment->cpu == last->cpu && moment->value > last->value));
	seen->last = *moment;
}

static void merge_at_random(unsigned seed, uint64_t base_ns, uint64_t step_ns, unsigned steps)
{
	struct time_merge t;
	uint64_t horizon_ns = base_ns + step_ns * (steps / 2);
	size_t due = 0;

	assert_true(time_merge_init(&t, CPUS));
	for (int64_t i = 0; i < MOMENTS; i++) {
		struct moment moment = { .value = i, .cpu = (uint16_t)(rand_r(&seed) % CPUS) };
		moment.time_ns = base_ns + step_ns * ((unsigned)rand_r(&seed) % steps);
		time_merge_add(&t.queues[moment.cpu], &moment);
		due += moment.time_ns <= horizon_ns;
	}

	struct seen seen = { 0 };
	assert_true(time_merge_merge(&t, horizon_ns, check_order, &seen));
	assert_int_equal(seen.count, due);
	assert_true(time_merge_merge(&t, UINT64_MAX, check_order, &seen));
	assert_int_equal(seen.count, MOMENTS);
	time_merge_free(&t);
}

static void moments_come_in_time_order_and_ties_keep_theirs(void **state)
{
	(void)state;
	merge_at_random(1, 7, 0, 1);
	merge_at_random(2, 0, 1, 2049);
	merge_at_random(3, 123456789, 1000000, 100);
	merge_at_random(4, UINT32_MAX - 5000, 1, 100000000);
	merge_at_random(5, 1, UINT64_MAX / 1000, 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(moments_come_in_time_order_and_ties_keep_theirs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

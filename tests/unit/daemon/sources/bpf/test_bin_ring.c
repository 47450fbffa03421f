#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/sources/bpf/bin_reader.h"
#include "tests/unit/unit.h"

#define TALLIES 16
#define WIDTH_NS 100
#define KEYS 5

enum {
	PLAIN,
	KEYED
};

static const struct bin_ring_shape shape = { .width_ns = WIDTH_NS,
					     .tally_count = TALLIES,
					     .event_count = 2,
					     .key_count = 1,
					     .sum_count = 1 };

/* A bin ring in ordinary memory, with the test in the program's place. */
struct fake {
	struct bin_ring *ring;
	struct bin_reader reader;
	struct sums taken[TALLIES];
	size_t taken_count;
	size_t pause_after;
	uint64_t hits[2];
	int64_t sum_of_key[KEYS];
	atomic_bool done;
};

static int set_up(void **state)
{
	struct fake *f = *state = calloc(1, sizeof(*f));
	assert_non_null(f);
	f->ring = calloc(1, bin_ring_bytes(&shape));
	return !f->ring || !bin_reader_open(&f->reader, f->ring, &shape);
}

static int tear_down(void **state)
{
	struct fake *f = *state;
	bin_reader_close(&f->reader);
	free(f->ring);
	free(f);
	return 0;
}

static bool plain(struct fake *f, uint64_t time_ns, int64_t value)
{
	return bin_ring_add(f->ring, &shape,
			    &(struct bin_hit){ .time_ns = time_ns, .values = { (uint64_t)value } });
}

static void keyed(struct fake *f, uint64_t time_ns, int32_t tid, uint64_t key, uint64_t value)
{
	bin_ring_add(f->ring, &shape,
		     &(struct bin_hit){ .time_ns = time_ns,
					.event = KEYED,
					.tid = tid,
					.is_keyed = true,
					.unsigned_sums = 1,
					.keys = { key },
					.values = { value } });
}

static bool keep(void *argument, uint32_t event, const struct sums *sums)
{
	struct fake *f = argument;
	f->taken[f->taken_count++] = *sums;
	f->hits[event] += sums->hits;
	if (sums->keys[0] < KEYS && sums->values[0] >= 0 && sums->values[0] <= INT32_MAX)
		f->sum_of_key[sums->keys[0]] += sums->values[0];
	return f->taken_count != f->pause_after;
}

static size_t take(struct fake *f)
{
	f->taken_count = 0;
	assert_int_equal(bin_reader_take(&f->reader, keep, f), BIN_RING_EMPTIED);
	return f->taken_count;
}

static void expect(const struct sums *sums, uint64_t first_ns, uint64_t last_ns, uint64_t hits,
		   int64_t sum)
{
	assert_int_equal(sums->first_ns, first_ns);
	assert_int_equal(sums->last_ns, last_ns);
	assert_int_equal(sums->hits, hits);
	assert_int_equal(sums->values[0], sum);
}

static void bins_come_once_and_in_order_around_the_ring(void **state)
{
	struct fake *f = *state;
	for (uint64_t ns = 0; ns < 10000; ns += 1000) {
		plain(f, ns + 10, 5);
		plain(f, ns + 99, -7);
		plain(f, ns + 100, 1);
		assert_int_equal(take(f), 2);
		expect(&f->taken[0], ns + 10, ns + 99, 2, -2);
		expect(&f->taken[1], ns + 100, ns + 100, 1, 1);
		assert_int_equal(take(f), 0);
	}
}

static void an_open_bin_gives_the_rest_later_even_if_the_clock_steps_back(void **state)
{
	struct fake *f = *state;
	plain(f, 110, 5);
	assert_int_equal(take(f), 1);
	plain(f, 90, 6);
	assert_int_equal(take(f), 1);
	expect(&f->taken[0], 110, 110, 1, 6);
}

static void threads_and_keys_are_kept_apart(void **state)
{
	struct fake *f = *state;
	for (uint64_t ns = 0; ns < 3; ns++) {
		keyed(f, ns, 7, 1, 10);
		keyed(f, ns, 8, 1, 20);
		keyed(f, ns, 7, 2, 30);
	}
	assert_int_equal(take(f), 3);
	for (int i = 0; i < 3; i++) {
		expect(&f->taken[i], 0, 2, 3, (int64_t)30 * (i + 1));
		assert_int_equal(f->taken[i].tid, i == 1 ? 8 : 7);
		assert_int_equal(f->taken[i].keys[0], i == 2 ? 2 : 1);
	}
}

static void a_sum_that_would_overflow_goes_on_in_another_tally(void **state)
{
	struct fake *f = *state;
	plain(f, 1, INT64_MAX);
	plain(f, 2, 1);
	plain(f, 101, INT64_MIN);
	plain(f, 102, -1);
	keyed(f, 201, 0, 0, INT64_MAX);
	keyed(f, 202, 0, 0, 1);
	keyed(f, 203, 0, 0, UINT64_MAX);

	const int64_t sums[] = { INT64_MAX, 1, INT64_MIN, -1, INT64_MIN, -1 };
	assert_int_equal(take(f), 6);
	for (size_t i = 0; i < 6; i++)
		assert_int_equal(f->taken[i].values[0], sums[i]);
}

static void what_a_sum_gains_between_two_readings_fits(void **state)
{
	struct fake *f = *state;
	plain(f, 1, -INT64_MAX);
	take(f);
	plain(f, 2, INT64_MAX);
	plain(f, 3, INT64_MAX);
	assert_int_equal(take(f), 2);
	expect(&f->taken[0], 2, 2, 1, INT64_MAX);
}

static void a_full_ring_wakes_the_daemon_and_then_widens_the_last_bin(void **state)
{
	struct fake *f = *state;
	uint64_t first_wake = 0;
	for (uint64_t i = 0; i < 100; i++)
		if (plain(f, i * WIDTH_NS, 2) && !first_wake)
			first_wake = i;
	assert_int_equal(first_wake, TALLIES / 4);
	assert_int_equal(take(f), 12);
	expect(&f->taken[11], 1100, 9900, 89, 178);
	assert_int_equal(bin_reader_take_lost(&f->reader), 0);

	plain(f, 9901, 2);
	assert_int_equal(take(f), 1);
	expect(&f->taken[0], 9901, 9901, 1, 2);
}

static void keys_without_room_are_counted_and_cost_plain_events_nothing(void **state)
{
	struct fake *f = *state;
	for (uint64_t i = 0; i < 100; i++)
		keyed(f, i, 0, i, 1);
	for (uint64_t i = 0; i < 100; i++)
		plain(f, i * WIDTH_NS, 1);
	take(f);
	assert_int_equal(f->hits[PLAIN], 100);
	assert_int_equal(f->hits[KEYED], TALLIES - 2);
	assert_int_equal(f->hits[KEYED] + bin_reader_take_lost(&f->reader), 100);
	assert_int_equal(bin_reader_take_lost(&f->reader), 0);
}

static void the_reader_can_pause(void **state)
{
	struct fake *f = *state;
	for (uint64_t i = 0; i < 5; i++)
		plain(f, i * WIDTH_NS, 1);
	f->pause_after = 2;
	assert_int_equal(bin_reader_take(&f->reader, keep, f), WIDTH_NS);
	f->pause_after = 0;
	assert_int_equal(take(f), 3);
	assert_int_equal(f->hits[PLAIN], 5);
}

#define RACED_HITS 500000

static void *fire(void *argument)
{
	struct fake *f = argument;
	for (uint64_t i = 0; i < RACED_HITS; i++)
		keyed(f, i, 0, i % KEYS, 3);
	f->done = true;
	return NULL;
}

static void nothing_goes_missing_while_both_sides_run(void **state)
{
	struct fake *f = *state;
	pthread_t program;
	assert_int_equal(pthread_create(&program, NULL, fire, f), 0);
	while (!f->done)
		take(f);
	pthread_join(program, NULL);
	take(f);

	int64_t sum = 0;
	for (size_t i = 0; i < KEYS; i++)
		sum += f->sum_of_key[i];
	assert_int_equal(sum, 3 * f->hits[KEYED]);
	assert_int_equal(f->hits[KEYED] + bin_reader_take_lost(&f->reader), RACED_HITS);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(bins_come_once_and_in_order_around_the_ring),
		TEST(an_open_bin_gives_the_rest_later_even_if_the_clock_steps_back),
		TEST(threads_and_keys_are_kept_apart),
		TEST(a_sum_that_would_overflow_goes_on_in_another_tally),
		TEST(what_a_sum_gains_between_two_readings_fits),
		TEST(a_full_ring_wakes_the_daemon_and_then_widens_the_last_bin),
		TEST(keys_without_room_are_counted_and_cost_plain_events_nothing),
		TEST(the_reader_can_pause),
		TEST(nothing_goes_missing_while_both_sides_run),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "events/formulas/threshold.h"

#include <inttypes.h>

#include "support/buffer.h"
#include "tests/unit/unit.h"

struct listener {
	struct buffer heard;
	bool busy;
};

static bool note(void *context, const struct passing *passing)
{
	struct listener *l = context;
	if (!l->busy)
		buffer_printf(&l->heard, "%g@%" PRIu64 " ", passing->value, passing->time_ns);
	return !l->busy;
}

static struct threshold make(struct listener *l, double bound, bool below)
{
	return (struct threshold){
		.bound = bound, .below = below, .window_ns = 100, .passed = note, .context = l
	};
}

static void assert_heard(struct threshold *t, const char *expected)
{
	struct listener *l = t->context;
	assert_string_equal(buffer_text(&l->heard), expected);
	buffer_free(&l->heard);
	threshold_free(t);
}

static void a_sum_passes_at_once_and_once_in_a_window(void **state)
{
	struct threshold t = make(&(struct listener){ 0 }, 10, false);
	(void)state;
	threshold_advance(&t, 0);
	threshold_amount(&t, 10, 10);
	threshold_amount(&t, 20, 1);
	threshold_amount(&t, 30, 50);
	threshold_amount(&t, 199, 6);
	threshold_amount(&t, 200, 6);
	threshold_amount(&t, 950, 12);
	assert_heard(&t, "11@20 12@950 ");

	t = make(&(struct listener){ 0 }, 0.3, false);
	threshold_amount(&t, 0, 3 * 0.1);
	threshold_amount(&t, 5, 1e-9);
	assert_heard(&t, "0.3@5 ");
}

static void a_sum_is_below_only_when_its_window_has_ended(void **state)
{
	struct threshold t = make(&(struct listener){ 0 }, 5, true);
	(void)state;
	threshold_advance(&t, 0);
	threshold_amount(&t, 10, 1);
	threshold_amount(&t, 99, 4);
	threshold_amount(&t, 150, 4);
	threshold_advance(&t, 199);
	threshold_advance(&t, 1000000000050);
	assert_heard(&t, "4@200 0@1000000000000 ");
}

static void a_level_passes_when_it_crosses_and_waits_for_a_busy_listener(void **state)
{
	struct listener l = { 0 };
	struct threshold t = make(&l, 80, false);
	(void)state;
	threshold_level(&t, &(struct passing){ .time_ns = 1, .value = 81 });
	threshold_level(&t, &(struct passing){ .time_ns = 2, .value = 90 });
	threshold_level(&t, &(struct passing){ .time_ns = 3, .value = 82, .cpu = 1 });
	threshold_level(&t, &(struct passing){ .time_ns = 4, .value = 80 });
	l.busy = true;
	threshold_level(&t, &(struct passing){ .time_ns = 5, .value = 83 });
	l.busy = false;
	threshold_level(&t, &(struct passing){ .time_ns = 6, .value = 84 });
	assert_heard(&t, "81@1 82@3 84@6 ");
}

static void spans_pass_by_their_extreme(void **state)
{
	struct distribution d = { 0 };
	struct threshold above = make(&(struct listener){ 0 }, 50, false);
	struct threshold below = make(&(struct listener){ 0 }, 50, true);
	(void)state;
	threshold_timing(&below, &(struct timing){ .time_ns = 1, .durations = &d });
	distribution_add(&d, 7);
	distribution_add(&d, 70);
	threshold_timing(&above, &(struct timing){ .time_ns = 2, .durations = &d });
	threshold_timing(&below, &(struct timing){ .time_ns = 2, .durations = &d });
	assert_heard(&above, "70@2 ");
	assert_heard(&below, "7@2 ");
	distribution_free(&d);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sum_passes_at_once_and_once_in_a_window),
		cmocka_unit_test(a_sum_is_below_only_when_its_window_has_ended),
		cmocka_unit_test(a_level_passes_when_it_crosses_and_waits_for_a_busy_listener),
		cmocka_unit_test(spans_pass_by_their_extreme),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

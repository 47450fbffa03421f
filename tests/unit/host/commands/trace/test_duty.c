#include "host/commands/trace/duty.h"

#include "tests/unit/unit.h"

static void a_period_is_split_between_the_intervals_that_it_crosses(void **state)
{
	struct duty *d;
	(void)state;
	assert_int_equal(duty_open(&d, 2, NULL), 0);
	duty_begin(d, 1, 35);
	assert_int_equal(duty_of(d, 1, 100).time_ns, 65);
	assert_int_equal(duty_of(d, 0, 100).time_ns, 0);

	duty_reset(d, 100);
	assert_int_equal(duty_of(d, 1, 200).time_ns, 100);

	duty_reset(d, 200);
	duty_end(d, 1, 210);
	struct duty_figures last = duty_of(d, 1, 300);
	assert_int_equal(last.time_ns, 10);
	assert_int_equal(last.longest_ns, 175);
	assert_int_equal(last.periods, 0);
	assert_false(last.inside);
	duty_close(d);
}

static void a_loss_drops_the_open_period_of_its_cpu(void **state)
{
	struct duty *d;
	(void)state;
	assert_int_equal(duty_open(&d, 2, NULL), 0);
	duty_begin(d, 0, 10);
	duty_begin(d, 1, 10);
	duty_notice(d, &(struct notice){ .kind = NOTICE_REMARK, .cpu = NO_CPU });
	duty_notice(d, &(struct notice){ .kind = NOTICE_LOST_EVENTS, .cpu = 1 });
	duty_end(d, 0, 50);
	duty_end(d, 1, 50);

	assert_int_equal(duty_of(d, 0, 100).time_ns, 40);
	struct duty_figures lossy = duty_of(d, 1, 100);
	assert_int_equal(lossy.time_ns, 0);
	assert_int_equal(lossy.dropped, 1);
	assert_int_equal(lossy.unmatched_ends, 1);
	duty_close(d);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_period_is_split_between_the_intervals_that_it_crosses),
		cmocka_unit_test(a_loss_drops_the_open_period_of_its_cpu),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

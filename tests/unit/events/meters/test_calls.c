/* Goroutines, as ftrace shows them: with a thread, but no process. */
#include <string.h>

#include "events/decode/probe_fields.h"
#include "tests/unit/events/rig.h"
#include "tests/unit/unit.h"

#define PROBE "probe/go"
#define DEPTH 0x80

static void start(struct rig *r)
{
	static const struct counter counter = { .id = "ftrace_f",
						.source = COUNTER_TRACE,
						.class = COUNTER_INCIDENT,
						.function = "app:main.f",
						.measure = MEASURE_TIME };
	const struct engine_route route = { .entry = PROBE,
					    .roles = PROBE_ENTRY | PROBE_RETURN | PROBE_LOOP };
	rig_open(r, 1, 0, false);
	assert_int_equal(engine_add(r->engine, &counter, &route, NULL, NULL), 0);
	rig_start(r);
}

static void hit(struct rig *r, uint64_t time_ns, int32_t tid, enum probe_role role,
		uint64_t stack_top)
{
	struct rig_record record = { .tid = tid, .small = (int32_t)role, .big = stack_top - DEPTH };
	const uint64_t goroutine_and_top[] = { 0xc000001000, stack_top };
	memcpy(record.text, goroutine_and_top, sizeof(goroutine_and_top));
	rig_fire(r, 0, PROBE, 0, time_ns, record);
}

static void finish(struct rig *r, uint64_t timed, int64_t sum_ns, int64_t unended, int64_t untimed)
{
	rig_finish(r, 10000);
	assert_int_equal(rig_total(r, NULL, "", "").count, timed);
	assert_int_equal(rig_total(r, NULL, "", "").value, sum_ns);
	assert_int_equal(rig_total(r, NULL, "", PART_UNMATCHED_BEGINS).value, unended);
	assert_int_equal(rig_total(r, NULL, "", PART_UNTIMED).value, untimed);
	rig_close(r);
}

static void a_call_may_change_its_stack_and_its_thread_at_every_step(void **state)
{
	struct rig r;
	(void)state;
	start(&r);
	hit(&r, 10, 1, PROBE_ENTRY, 0x2000);
	hit(&r, 20, 2, PROBE_LOOP, 0x8000);
	hit(&r, 30, 3, PROBE_ENTRY, 0x8000);
	hit(&r, 110, 4, PROBE_RETURN, 0x20000);
	finish(&r, 1, 100, 0, 0);
}

static void a_call_that_panicked_lends_its_start_to_none(void **state)
{
	struct rig r;
	(void)state;
	start(&r);
	hit(&r, 10, 1, PROBE_ENTRY, 0x2000);
	hit(&r, 1000, 2, PROBE_ENTRY, 0x2000);
	hit(&r, 1005, 1, PROBE_RETURN, 0x2000);
	finish(&r, 0, 0, 2, 1);
}

static void two_processes_with_one_address_do_not_share_times(void **state)
{
	struct rig r;
	(void)state;
	start(&r);
	hit(&r, 10, 1, PROBE_ENTRY, 0x2000);
	hit(&r, 500, 101, PROBE_ENTRY, 0x2000);
	hit(&r, 507, 101, PROBE_RETURN, 0x2000);
	hit(&r, 900, 1, PROBE_RETURN, 0x2000);
	finish(&r, 1, 7, 1, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_may_change_its_stack_and_its_thread_at_every_step),
		cmocka_unit_test(a_call_that_panicked_lends_its_start_to_none),
		cmocka_unit_test(two_processes_with_one_address_do_not_share_times),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "tests/unit/events/rig.h"
#include "tests/unit/unit.h"

#define BEGIN "test/begin"

#define fire(r, cpu, time_ns, ...) \
	rig_fire((r), 0, BEGIN, (cpu), (time_ns), (struct rig_record){ __VA_ARGS__ })

static const struct counter frequency = { .id = "frequency",
					  .class = COUNTER_INCIDENT,
					  .per_cpu = true,
					  .tracepoint = BEGIN,
					  .arg = "big",
					  .cpu_field = "small",
					  .residency = true,
					  .residency_skip = "9" };

static void start(struct rig *r, const struct counter *counter)
{
	rig_open(r, 2, 10, false);
	rig_add(r, counter);
	rig_start(r);
}

static int64_t time_at(const struct rig *r, const char *group)
{
	return rig_total(r, NULL, group, "").value;
}

static void an_offline_cpu_has_no_time_and_forgets_its_level(void **state)
{
	struct rig r;
	(void)state;
	start(&r, &frequency);
	engine_set_level(r.engine, &frequency, 0, RIG_ORIGIN_NS + 2, 600);
	fire(&r, 0, 15, .small = 1, .big = 800);
	rig_flush(&r, 30);
	fire(&r, 0, 35, .small = 1, .big = 700);
	engine_cpu_changed(r.engine, 1, false, RIG_ORIGIN_NS + 44);
	rig_flush(&r, 60);
	engine_cpu_changed(r.engine, 1, true, RIG_ORIGIN_NS + 71);
	fire(&r, 0, 80, .small = 1, .big = 800);
	fire(&r, 1, 95, .small = 0, .big = 9);
	rig_finish(&r, 100);

	assert_int_equal(time_at(&r, "600"), 93);
	assert_int_equal(time_at(&r, "700"), 9);
	assert_int_equal(time_at(&r, "800"), 20 + 20);
	assert_int_equal(time_at(&r, "unknown"), 2 + 15 + 9);
	assert_int_equal(time_at(&r, "9"), 0);
	rig_close(&r);
}

static void a_cpu_may_go_and_come_within_a_round(void **state)
{
	struct rig r;
	(void)state;
	start(&r, &frequency);
	engine_cpu_changed(r.engine, 0, false, RIG_ORIGIN_NS);
	fire(&r, 1, 0, .small = 1, .big = 800);
	engine_cpu_changed(r.engine, 1, false, RIG_ORIGIN_NS + 40);
	engine_cpu_changed(r.engine, 1, true, RIG_ORIGIN_NS + 50);
	rig_finish(&r, 100);
	assert_int_equal(time_at(&r, "800"), 40);
	assert_int_equal(time_at(&r, "unknown"), 50);
	rig_close(&r);
}

static void a_field_that_names_no_cpu_is_reported(void **state)
{
	struct rig r;
	(void)state;
	start(&r, &frequency);
	fire(&r, 0, 1, .small = 2, .big = 800);
	fire(&r, 0, 2, .small = -1, .big = 800);
	rig_finish(&r, 100);
	assert_int_equal(rig_noticed(&r, NOTICE_BAD_RECORDS), 2);
	assert_int_equal(time_at(&r, "unknown"), 200);
	rig_close(&r);
}

static void values_beyond_the_groups_keep_their_time(void **state)
{
	struct counter few = frequency;
	struct rig r;
	(void)state;
	few.max_groups = 2;
	few.per_cpu = false;
	start(&r, &few);
	for (uint64_t i = 1; i <= 4; i++)
		fire(&r, 0, 10 * i, .big = i);
	rig_finish(&r, 100);
	assert_int_equal(time_at(&r, "1"), 10);
	assert_int_equal(time_at(&r, "other"), 80);
	rig_close(&r);
}

static void a_reading_after_the_end_adds_no_time(void **state)
{
	static const struct counter file = { .id = "file",
					     .class = COUNTER_INCIDENT,
					     .residency = true };
	struct rig r;
	uint32_t series;
	(void)state;
	rig_open(&r, 2, 10, false);
	assert_int_equal(engine_add_direct(r.engine, &file, false, &series, NULL), 0);
	rig_start(&r);
	engine_submit(r.engine, series, 0, RIG_ORIGIN_NS + 5, 7);
	engine_submit(r.engine, series, 0, RIG_ORIGIN_NS + 120, 8);
	rig_flush(&r, 98);
	rig_finish(&r, 100);
	assert_int_equal(time_at(&r, "7"), 95);
	assert_int_equal(time_at(&r, "8"), 0);
	rig_close(&r);
}

static void the_greatest_unsigned_value_can_be_skipped(void **state)
{
	struct counter counter = frequency;
	struct rig r;
	(void)state;
	counter.residency_skip = "18446744073709551615";
	start(&r, &counter);
	fire(&r, 0, 0, .big = 9);
	fire(&r, 0, 30, .big = UINT64_MAX);
	rig_finish(&r, 100);

	assert_int_equal(time_at(&r, "9"), 30);
	assert_int_equal(time_at(&r, "18446744073709551615"), 0);
	rig_close(&r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_offline_cpu_has_no_time_and_forgets_its_level),
		cmocka_unit_test(a_cpu_may_go_and_come_within_a_round),
		cmocka_unit_test(a_field_that_names_no_cpu_is_reported),
		cmocka_unit_test(values_beyond_the_groups_keep_their_time),
		cmocka_unit_test(a_reading_after_the_end_adds_no_time),
		cmocka_unit_test(the_greatest_unsigned_value_can_be_skipped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

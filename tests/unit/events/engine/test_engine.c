#include <stdlib.h>

#include "support/clock.h"
#include "tests/unit/events/rig.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS
#define VALUE "test/value"

static const struct counter sum = {
	.id = "sum", .class = COUNTER_INCIDENT, .tracepoint = VALUE, .arg = "small"
};

static void fire(struct rig *r, unsigned cpu, uint64_t time_ns, int32_t tid, int32_t value)
{
	rig_fire(r, 0, VALUE, cpu, time_ns, (struct rig_record){ .tid = tid, .small = value });
}

static void expect(const struct rig *r, size_t index, uint64_t time_ns, unsigned cpu, int64_t value)
{
	assert_true(index < r->outputs.count);
	assert_int_equal(r->outputs.items[index].time_ns, time_ns);
	assert_int_equal(r->outputs.items[index].cpu, cpu);
	assert_int_equal(r->outputs.items[index].value, value);
}

static void start_with(struct rig *r, const struct counter *counter, uint64_t resolution_ns)
{
	rig_open(r, 2, resolution_ns, false);
	rig_add(r, counter);
	rig_start(r);
}

static void incidents_are_summed_per_cpu_and_stamped_at_the_bins_start(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &sum, MS);
	fire(&r, 0, MS + 1, 7, 5);
	fire(&r, 0, MS + 2, 8, -7);
	fire(&r, 0, 3 * MS, 7, 1);
	fire(&r, 1, 2 * MS + 9, 7, 4);

	rig_flush(&r, 3 * MS + 500);
	assert_int_equal(r.outputs.count, 2);
	expect(&r, 0, MS, 0, -2);
	expect(&r, 1, 2 * MS, 1, 4);
	assert_int_equal(r.progress_ns, 3 * MS);

	rig_finish(&r, 3 * MS + 600);
	expect(&r, 2, 3 * MS, 0, 1);
	rig_close(&r);
}

static void a_delta_is_stamped_at_the_bins_end_but_not_after_the_captures(void **state)
{
	struct counter delta = sum;
	struct rig r;
	(void)state;
	delta.class = COUNTER_DELTA;
	start_with(&r, &delta, MS);
	fire(&r, 0, 10, 1, 5);
	fire(&r, 0, MS + 10, 1, 6);
	rig_finish(&r, MS + 20);
	expect(&r, 0, MS, 0, 5);
	expect(&r, 1, MS + 20, 0, 6);
	rig_close(&r);
}

static void sums_stand_in_for_records(void **state)
{
	static const struct counter hits = { .id = "hits",
					     .class = COUNTER_DELTA,
					     .tracepoint = VALUE };
	struct rig r;
	(void)state;
	rig_open(&r, 2, MS, false);
	rig_add(&r, &sum);
	rig_add(&r, &hits);
	rig_start(&r);
	const struct channel_event *event = engine_channel(r.engine, 0)->events;
	assert_false(event->needs_records);
	assert_int_equal(event->summed_count, 1);

	struct lane *lane = engine_lane(r.engine, 0, 1);
	lane_sums(lane, event, &(struct sums){ MS + 1, MS + 2, 3, .values = { -7 } });
	lane_sums(lane, event, &(struct sums){ MS + 2, MS + 9, 1, .values = { 2 } });
	rig_flush(&r, 3 * MS);
	expect(&r, 0, MS, 1, -5);
	expect(&r, 1, 2 * MS, 1, 4);
	assert_int_equal(rig_noticed(&r, NOTICE_COARSENED), 0);

	lane_sums(lane, event, &(struct sums){ 4 * MS + 1, 9 * MS + 1, 50, .values = { 60 } });
	rig_finish(&r, 20 * MS);
	expect(&r, 2, 4 * MS, 1, 60);
	expect(&r, 3, 10 * MS, 1, 50);
	assert_int_equal(rig_noticed(&r, NOTICE_COARSENED), 5 * MS);
	rig_close(&r);
}

static void a_late_record_joins_the_oldest_open_bin(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &sum, MS);
	rig_flush(&r, 5 * MS);
	fire(&r, 1, MS, 1, 9);
	rig_finish(&r, 9 * MS);
	expect(&r, 0, 5 * MS, 1, 9);
	rig_close(&r);
}

static void levels_are_merged_in_time_order_and_never_summed(void **state)
{
	struct counter level = sum;
	struct rig r;
	(void)state;
	level.class = COUNTER_ABSOLUTE;
	start_with(&r, &level, MS);
	fire(&r, 0, 10, 1, 1);
	fire(&r, 0, 30, 1, 3);
	fire(&r, 1, 20, 1, 2);
	rig_finish(&r, MS);
	expect(&r, 0, 10, 0, 1);
	expect(&r, 1, 20, 1, 2);
	expect(&r, 2, 30, 0, 3);
	rig_close(&r);
}

static void coarse_levels_keep_the_least_the_greatest_and_the_last(void **state)
{
	static const int32_t values[] = { 5, 90, 7, -4, 6, 8 };
	struct counter level = sum;
	struct rig r;
	(void)state;
	level.class = COUNTER_ABSOLUTE;
	start_with(&r, &level, MS);
	engine_coarsen(r.engine, 16 * MS);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		fire(&r, 0, i * MS, 1, values[i]);
	rig_flush(&r, 16 * MS);

	assert_int_equal(r.outputs.count, 3);
	expect(&r, 0, MS, 0, 90);
	expect(&r, 1, 3 * MS, 0, -4);
	expect(&r, 2, 5 * MS, 0, 8);
	assert_int_equal(rig_noticed(&r, NOTICE_COARSENED), 16 * MS);
	rig_close(&r);
}

static void holding_emits_nothing_and_loses_only_logged_records(void **state)
{
	struct counter logged = sum;
	struct rig r;
	(void)state;
	logged.log = LOG_RECORDS_FIELDS;
	start_with(&r, &logged, 0);
	engine_coarsen(r.engine, BINS_HOLD_NS);
	for (uint64_t i = 1; i <= 1000; i++) {
		fire(&r, 0, i * MS, 1, 2);
		rig_flush(&r, i * MS);
	}
	assert_int_equal(r.outputs.count + r.notices.count, 0);

	engine_coarsen(r.engine, 0);
	fire(&r, 0, 1001 * MS, 1, 3);
	rig_flush(&r, 1002 * MS);
	assert_int_equal(rig_total(&r, "sum", "", "").value, 2003);
	assert_int_equal(rig_total(&r, "sum", "", PART_LOG).value, 3);
	assert_int_equal(rig_noticed(&r, NOTICE_RAW_DROPPED), 1000);
	rig_close(&r);
}

static void a_sum_beyond_int64_is_split(void **state)
{
	struct counter big = sum;
	struct rig r;
	(void)state;
	big.arg = "big";
	start_with(&r, &big, MS);
	rig_fire(&r, 0, VALUE, 0, 1, (struct rig_record){ .big = UINT64_MAX - 4 });
	rig_fire(&r, 0, VALUE, 0, 2, (struct rig_record){ .big = 3 });
	rig_fire(&r, 0, VALUE, 0, 3, (struct rig_record){ .big = 10 });
	rig_finish(&r, MS);

	assert_true(r.series.items[1].is_unsigned);
	expect(&r, 0, 0, 0, INT64_MAX);
	expect(&r, 1, 0, 0, INT64_MAX);
	expect(&r, 2, 0, 0, 10);
	rig_close(&r);
}

static void counters_share_a_channel_unless_their_filters_differ(void **state)
{
	struct counter count = { .id = "count", .tracepoint = VALUE };
	struct counter filtered = { .id = "filtered", .tracepoint = VALUE, .filter = "small > 1" };
	struct rig r;
	(void)state;
	rig_open(&r, 1, MS, false);
	assert_int_equal(rig_add(&r, &sum), 0);
	assert_int_equal(rig_add(&r, &filtered), 1);
	assert_int_equal(rig_add(&r, &count), 0);
	assert_int_equal(engine_channel(r.engine, 0)->event_count, 1);
	rig_start(&r);
	fire(&r, 0, 1, 1, 40);
	rig_finish(&r, MS);

	assert_int_equal(rig_total(&r, "sum", "", "").value, 40);
	assert_int_equal(rig_total(&r, "count", "", "").value, 1);
	assert_int_equal(rig_total(&r, "filtered", "", "").value, 0);
	rig_close(&r);
}

static void groups_past_the_limit_go_to_other(void **state)
{
	struct counter grouped = sum;
	struct rig r;
	(void)state;
	grouped.group_by = "name";
	grouped.max_groups = 2;
	start_with(&r, &grouped, MS);
	rig_fire(&r, 0, VALUE, 0, 1, (struct rig_record){ .small = 1, .text = "eth0" });
	rig_fire(&r, 0, VALUE, 1, 2, (struct rig_record){ .small = 2, .text = "" });
	rig_fire(&r, 0, VALUE, 0, 3, (struct rig_record){ .small = 4, .text = "nvme" });
	rig_fire(&r, 0, VALUE, 1, 4, (struct rig_record){ .small = 8, .text = "eth0" });
	rig_finish(&r, MS);

	assert_int_equal(rig_total(&r, NULL, "eth0", "").value, 9);
	assert_int_equal(rig_total(&r, NULL, "(empty)", "").value, 2);
	assert_int_equal(rig_total(&r, NULL, OTHER_GROUP, "").value, 4);
	assert_int_equal(r.notices.count, 1);
	assert_int_equal(r.notices.items[0].kind, NOTICE_REMARK);
	rig_close(&r);
}

static void a_group_really_called_other_must_not_take_the_rest_unsaid(void **state)
{
	struct counter grouped = sum;
	struct rig r;
	(void)state;
	grouped.group_by = "name";
	grouped.max_groups = 1;
	start_with(&r, &grouped, MS);
	rig_fire(&r, 0, VALUE, 0, 1, (struct rig_record){ .small = 1, .text = OTHER_GROUP });
	rig_flush(&r, MS);
	assert_int_equal(r.notices.count, 0);
	rig_fire(&r, 0, VALUE, 0, MS, (struct rig_record){ .small = 2, .text = "nvme" });
	rig_finish(&r, 2 * MS);
	assert_int_equal(r.notices.count, 1);
	assert_int_equal(r.notices.items[0].kind, NOTICE_LIMIT);
	rig_close(&r);
}

static void durations_beyond_int64_are_split(void **state)
{
	static const struct counter span = { .id = "span",
					     .tracepoint = "test/begin",
					     .span_end = "test/end" };
	const uint64_t long_ns = UINT64_C(1) << 61;
	struct rig r;
	(void)state;
	start_with(&r, &span, MS);
	for (int i = 0; i < 18; i++)
		rig_fire(&r, 0, i < 9 ? "test/begin" : "test/end", 0, i < 9 ? 0 : long_ns,
			 (struct rig_record){ 0 });
	rig_finish(&r, long_ns);

	assert_int_equal(r.outputs.count, 3);
	for (size_t i = 0; i < 3; i++)
		expect(&r, i, long_ns, 0, (int64_t)(3 * long_ns));
	rig_close(&r);
}

static void levels_go_into_bins_on_request(void **state)
{
	struct counter level = sum;
	struct rig r;
	(void)state;
	level.class = COUNTER_ABSOLUTE;
	rig_open_with(
		&r,
		(struct engine_config){ .cpu_count = 1, .resolution_ns = MS, .bin_levels = true },
		false);
	rig_add(&r, &level);
	rig_start(&r);
	fire(&r, 0, 10, 1, 5);
	fire(&r, 0, 20, 1, 5);
	rig_flush(&r, MS);
	assert_int_equal(r.outputs.count, 2);
	assert_int_equal(r.notices.count, 0);

	static const int32_t values[] = { 5, 90, 7, -4, 6, 8 };
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		fire(&r, 0, MS + i, 1, values[i]);
	rig_finish(&r, 2 * MS);
	assert_int_equal(r.outputs.count, 5);
	expect(&r, 2, MS + 1, 0, 90);
	expect(&r, 3, MS + 3, 0, -4);
	expect(&r, 4, MS + 5, 0, 8);
	assert_int_equal(r.notices.count, 1);
	assert_int_equal(r.notices.items[0].kind, NOTICE_REMARK);
	rig_close(&r);
}

static void a_record_with_an_impossible_time_is_counted(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &sum, MS);
	fire(&r, 0, UINT64_C(1) << 63, 1, 5);
	rig_finish(&r, MS);
	assert_int_equal(rig_noticed(&r, NOTICE_BAD_RECORDS), 1);
	rig_close(&r);
}

static void events_of_one_name_do_not_share_a_text_channel(void **state)
{
	static const struct counter ours = { .id = "a", .enable = VALUE, .regex = "small" };
	static const struct counter theirs = { .id = "b",
					       .enable = "twin/value",
					       .regex = "small" };
	struct rig r;
	(void)state;
	rig_open(&r, 1, MS, false);
	assert_int_equal(rig_add(&r, &ours), 0);
	assert_int_equal(rig_add(&r, &theirs), 1);
	rig_close(&r);
}

static void the_kernels_count_of_losses_is_not_added_to_the_streams(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &sum, MS);
	struct lane *lane = engine_lane(r.engine, 0, 1);
	lane_lost(lane, 10);
	lane_lost(lane, 0);
	lane_lost_total(lane, 35);
	lane_lost(lane, 5);
	rig_finish(&r, MS);

	assert_int_equal(rig_total(&r, LOST_EVENTS_COUNTER, "", "").value, 35);
	assert_int_equal(rig_noticed(&r, NOTICE_LOST_EVENTS), 35);
	assert_int_equal(r.outputs.items[0].cpu, 1);
	rig_close(&r);
}

static void a_regex_sees_only_its_own_event(void **state)
{
	static const char text[] =
		"            task-12      [001]     5.000100: value: small=7\n"
		"            task-12      [001]     5.000200: begin: small=100\n"
		"            task-13      [000]     5.000300: value: small=0x10\n";
	struct counter value = { .id = "value", .enable = VALUE, .regex = "small=([0-9a-fx]+)" };
	struct counter alone = { .id = "alone", .regex = "^begin:" };
	struct rig r;
	(void)state;
	rig_open(&r, 2, MS, false);
	rig_add(&r, &value);
	rig_add(&r, &alone);
	assert_int_equal(engine_channel(r.engine, 0)->form, CHANNEL_TEXT);
	rig_start(&r);
	lane_text(engine_lane(r.engine, 0, 0), text, strlen(text));
	rig_finish(&r, MS);

	assert_int_equal(rig_total(&r, "value", "", "").value, 23);
	assert_int_equal(rig_total(&r, "alone", "", "").value, 1);
	rig_close(&r);
}

static void a_regex_can_match_text_rendered_from_a_record(void **state)
{
	struct counter value = { .id = "v",
				 .enable = VALUE,
				 .regex = "^value: small=(-[0-9]+) name=x" };
	struct rig r;
	(void)state;
	rig_open(&r, 1, MS, false);
	assert_int_equal(engine_add(r.engine, &value, &(struct engine_route){ .render_text = true },
				    NULL, NULL),
			 0);
	rig_start(&r);
	rig_fire(&r, 0, VALUE, 0, 1, (struct rig_record){ .small = -6, .text = "x" });
	rig_fire(&r, 0, VALUE, 0, 2, (struct rig_record){ .small = -9, .text = "y" });
	rig_finish(&r, MS);
	assert_int_equal(rig_total(&r, "v", "", "").value, -6);
	rig_close(&r);
}

static void a_record_with_an_impossible_length_is_not_rendered(void **state)
{
	struct counter hex = { .id = "hex", .enable = "test/hex", .regex = "^hex:" };
	struct engine_route route = { .render_text = true };
	struct rig r;
	(void)state;
	rig_open(&r, 1, MS, false);
	assert_int_equal(engine_add(r.engine, &hex, &route, NULL, NULL), 0);
	rig_start(&r);
	rig_fire(&r, 0, "test/hex", 0, 2, (struct rig_record){ .small = INT32_MAX });
	rig_finish(&r, MS);
	assert_int_equal(rig_total(&r, "hex", "", "").value, 0);
	assert_int_equal(rig_noticed(&r, NOTICE_BAD_RECORDS), 1);
	rig_close(&r);
}

static void many_threads_in_one_bin_keep_their_values_or_it_is_said(void **state)
{
	struct counter per_thread = sum;
	(void)state;
	per_thread.per_thread = true;
	for (int held = 0; held <= 1; held++) {
		struct rig r;
		start_with(&r, &per_thread, NS_PER_S);
		engine_coarsen(r.engine, held ? BINS_HOLD_NS : 0);
		for (int32_t tid = 1; tid <= 20000; tid++)
			fire(&r, 0, 1, tid, 1);
		engine_coarsen(r.engine, 0);
		rig_finish(&r, MS);

		assert_int_equal(rig_total(&r, "sum", "", "").value, 20000);
		assert_int_equal(r.outputs.count == 20000, !held);
		assert_int_equal(r.notices.count, held);
		rig_close(&r);
	}
}

static void faults_name_the_cause_and_the_cure(void **state)
{
	static const struct {
		struct counter counter;
		int result;
		const char *message;
	} cases[] = {
		{ { .tracepoint = "test/vaule" }, -ENOENT, "did you mean test/value?" },
		{ { .tracepoint = "irq/softirq_entry", .arg = "vector" },
		  -EINVAL,
		  "irq/softirq_entry has no field \"vector\"; it has: vec" },
		{ { .tracepoint = VALUE, .arg = "name" }, -EINVAL, "is not a number" },
		{ { .tracepoint = VALUE, .group_by = "nope" },
		  -EINVAL,
		  "it has: small, name, big" },
		{ { .regex = "softirq_etnry: " }, -ENOENT, "did you mean softirq_entry?" },
	};
	struct rig r;
	(void)state;
	rig_open(&r, 1, MS, false);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error err;
		assert_int_equal(engine_add(r.engine, &cases[i].counter,
					    &(struct engine_route){ 0 }, NULL, &err),
				 cases[i].result);
		assert_contains(err.text, cases[i].message);
	}
	rig_start(&r);
	assert_int_equal(r.series.count, 1);
	rig_close(&r);
}

static void an_unreadable_print_format_does_not_cost_the_fields(void **state)
{
	struct counter odd = { .id = "odd", .tracepoint = "test/odd", .arg = "small" };
	struct rig r;
	(void)state;
	start_with(&r, &odd, MS);
	rig_fire(&r, 0, "test/odd", 0, 1, (struct rig_record){ .small = 12 });
	rig_finish(&r, MS);
	assert_int_equal(rig_total(&r, "odd", "", "").value, 12);
	rig_close(&r);
}

enum {
	CPUS = 256,
	THREADS = 5
};

static void run_at_random(unsigned seed)
{
	static const uint64_t widths[] = { 0, 0, 4 * MS, 64 * MS, BINS_HOLD_NS };
	int64_t expected[CPUS][THREADS] = { { 0 } };
	struct counter per_thread = sum;
	struct rig r;

	per_thread.per_thread = true;
	per_thread.class = seed % 2 ? COUNTER_DELTA : COUNTER_INCIDENT;
	rig_open(&r, CPUS, seed % 3 ? MS : 0, false);
	rig_add(&r, &per_thread);
	rig_start(&r);

	uint64_t now_ns = 10 * MS;
	for (int i = 0; i < 20000; i++) {
		unsigned cpu = (unsigned)rand_r(&seed) % (i % 2 ? CPUS : 2);
		int32_t tid = rand_r(&seed) % THREADS;
		int32_t value = rand_r(&seed) % 2001 - 1000;
		now_ns += (unsigned)rand_r(&seed) % 50000;
		fire(&r, cpu, now_ns - (unsigned)rand_r(&seed) % (5 * MS), tid, value);
		expected[cpu][tid] += value;
		if (rand_r(&seed) % 300 == 0) {
			rig_flush(&r, now_ns - MS);
			engine_coarsen(r.engine,
				       widths[(size_t)rand_r(&seed) % ARRAY_SIZE(widths)]);
		}
	}
	rig_finish(&r, now_ns);

	for (size_t i = 0; i < r.outputs.count; i++)
		expected[r.outputs.items[i].cpu][r.outputs.items[i].tid] -=
			r.outputs.items[i].value;
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		for (size_t tid = 0; tid < THREADS; tid++)
			assert_int_equal(expected[cpu][tid], 0);
	rig_close(&r);
}

static void totals_survive_any_mix_of_lateness_flushes_and_coarsening(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 12; seed++)
		run_at_random(seed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(incidents_are_summed_per_cpu_and_stamped_at_the_bins_start),
		cmocka_unit_test(a_delta_is_stamped_at_the_bins_end_but_not_after_the_captures),
		cmocka_unit_test(sums_stand_in_for_records),
		cmocka_unit_test(a_late_record_joins_the_oldest_open_bin),
		cmocka_unit_test(levels_are_merged_in_time_order_and_never_summed),
		cmocka_unit_test(coarse_levels_keep_the_least_the_greatest_and_the_last),
		cmocka_unit_test(holding_emits_nothing_and_loses_only_logged_records),
		cmocka_unit_test(a_sum_beyond_int64_is_split),
		cmocka_unit_test(durations_beyond_int64_are_split),
		cmocka_unit_test(levels_go_into_bins_on_request),
		cmocka_unit_test(a_group_really_called_other_must_not_take_the_rest_unsaid),
		cmocka_unit_test(a_record_with_an_impossible_time_is_counted),
		cmocka_unit_test(events_of_one_name_do_not_share_a_text_channel),
		cmocka_unit_test(counters_share_a_channel_unless_their_filters_differ),
		cmocka_unit_test(groups_past_the_limit_go_to_other),
		cmocka_unit_test(the_kernels_count_of_losses_is_not_added_to_the_streams),
		cmocka_unit_test(a_regex_sees_only_its_own_event),
		cmocka_unit_test(a_regex_can_match_text_rendered_from_a_record),
		cmocka_unit_test(a_record_with_an_impossible_length_is_not_rendered),
		cmocka_unit_test(many_threads_in_one_bin_keep_their_values_or_it_is_said),
		cmocka_unit_test(faults_name_the_cause_and_the_cure),
		cmocka_unit_test(an_unreadable_print_format_does_not_cost_the_fields),
		cmocka_unit_test(totals_survive_any_mix_of_lateness_flushes_and_coarsening),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

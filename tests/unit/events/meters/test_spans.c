#include <stdlib.h>

#include "support/clock.h"
#include "tests/unit/events/rig.h"
#include "tests/unit/unit.h"

#define BEGIN "test/begin"
#define END "test/end"
#define SWITCH "sched/sched_switch"
#define RESCHEDULING "Rescheduling interrupts"
#define CALL "Function call interrupts"
#define ARM_RESCHEDULING 0xffffa00000000010
#define ARM_CALL 0xffffa00000000020

static const struct counter span = {
	.id = "span", .class = COUNTER_INCIDENT, .tracepoint = BEGIN, .span_end = END
};
static const struct counter ipi = { .id = "ipi", .meter = METER_IPI, .measure = MEASURE_LATENCY };

static void start_with(struct rig *r, const struct counter *counter, bool arm)
{
	rig_open(r, 4, 0, arm);
	rig_add(r, counter);
	rig_start(r);
}

#define fire(r, tracepoint, cpu, time_ns, ...) \
	rig_fire((r), 0, (tracepoint), (cpu), (time_ns), (struct rig_record){ __VA_ARGS__ })

static void expect(const struct rig *r, const char *group, uint64_t count, int64_t sum_ns)
{
	assert_int_equal(rig_total(r, NULL, group, "").count, count);
	assert_int_equal(rig_total(r, NULL, group, "").value, sum_ns);
}

static int64_t part(const struct rig *r, const char *group, const char *name)
{
	return rig_total(r, NULL, group, name).value;
}

static void spans_nest_and_strays_are_counted(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &span, false);
	fire(&r, END, 0, 5, .tid = 0);
	fire(&r, BEGIN, 0, 10, .tid = 0);
	fire(&r, BEGIN, 1, 12, .tid = 0);
	fire(&r, BEGIN, 0, 20, .tid = 0);
	fire(&r, END, 0, 23, .tid = 0);
	fire(&r, END, 0, 110, .tid = 0);
	rig_finish(&r, 200);

	expect(&r, "", 2, 103);
	assert_int_equal(part(&r, "", PART_UNMATCHED_ENDS), 1);
	assert_int_equal(part(&r, "", PART_UNMATCHED_BEGINS), 1);
	rig_close(&r);
}

static void a_repeated_beginning_follows_span_repeat(void **state)
{
	(void)state;
	for (enum counter_repeat repeat = REPEAT_FIRST; repeat <= REPEAT_LAST; repeat++) {
		struct counter counter = span;
		struct rig r;
		counter.span_repeat = repeat;
		start_with(&r, &counter, false);
		fire(&r, BEGIN, 0, 10, .tid = 0);
		fire(&r, BEGIN, 0, 40, .tid = 0);
		fire(&r, END, 0, 50, .tid = 0);
		rig_finish(&r, 200);
		expect(&r, "", 1, repeat == REPEAT_FIRST ? 40 : 10);
		assert_int_equal(part(&r, "", PART_UNMATCHED_BEGINS), repeat == REPEAT_LAST);
		rig_close(&r);
	}
}

static void other_events_begin_and_cancel(void **state)
{
	struct counter counter = span;
	struct rig r;
	(void)state;
	counter.span_match = counter.group_by = "big";
	counter.span_also = " test:end big = small ;";
	counter.span_cancel = BEGIN " big=small";
	start_with(&r, &counter, false);
	fire(&r, BEGIN, 0, 10, .big = 1);
	fire(&r, BEGIN, 1, 20, .big = 2, .small = 1); /* cancels 1 */
	fire(&r, END, 2, 50, .big = 2, .small = 3);   /* begins 3 */
	fire(&r, END, 3, 57, .big = 3, .small = 4);
	fire(&r, END, 3, 60, .big = 1, .small = 4);
	rig_finish(&r, 200);

	expect(&r, "2", 1, 30);
	expect(&r, "3", 1, 7);
	assert_int_equal(part(&r, "1", PART_UNMATCHED_BEGINS), 1);
	assert_int_equal(part(&r, "1", PART_UNMATCHED_ENDS), 1);
	rig_close(&r);
}

static void a_span_may_end_on_a_cpu_that_is_drained_first(void **state)
{
	struct counter counter = span;
	struct rig r;
	(void)state;
	counter.span_match = "thread,big";
	start_with(&r, &counter, false);
	fire(&r, END, 0, 70, .tid = 9, .big = 1);
	fire(&r, END, 0, 80, .tid = 8, .big = 2);
	fire(&r, BEGIN, 3, 20, .tid = 9, .big = 1);
	fire(&r, BEGIN, 3, 30, .tid = 9, .big = 2);
	rig_flush(&r, 50);
	rig_finish(&r, 200);

	expect(&r, "", 1, 50);
	assert_int_equal(r.outputs.items[0].from_cpu, 3);
	assert_int_equal(part(&r, "", PART_UNMATCHED_ENDS), 1);
	rig_close(&r);
}

static void one_tracepoint_under_two_filters_begins_and_ends(void **state)
{
	struct counter counter = span;
	struct rig r;
	(void)state;
	counter.span_end = BEGIN;
	counter.filter = "small == 1";
	counter.span_end_filter = "small == 0";
	start_with(&r, &counter, false);
	assert_string_equal(engine_channel(r.engine, 1)->events[0].filter, "small == 1");
	rig_fire(&r, 0, BEGIN, 0, 90, (struct rig_record){ .small = 0 });
	rig_fire(&r, 1, BEGIN, 0, 15, (struct rig_record){ .small = 1 });
	rig_finish(&r, 200);
	expect(&r, "", 1, 75);
	rig_close(&r);
}

static void open_spans_are_dropped_at_a_loss(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &span, false);
	fire(&r, BEGIN, 0, 10, .tid = 0);
	lane_lost(engine_lane(r.engine, 0, 0), 3);
	fire(&r, END, 0, 900, .tid = 0);
	rig_finish(&r, 20000);

	assert_int_equal(rig_total(&r, "span", "", "").count, 0);
	assert_int_equal(part(&r, "", PART_DROPPED), 1);
	rig_close(&r);
}

static void a_hundred_thousand_open_spans_all_end(void **state)
{
	static const char *const matches[] = { "cpu,thread", "thread" };
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(matches); i++) {
		struct counter counter = span;
		struct rig r;
		counter.span_match = matches[i];
		start_with(&r, &counter, false);
		for (int32_t tid = 1; tid <= 100000; tid++)
			fire(&r, BEGIN, 1, 10, .tid = tid);
		for (int32_t tid = 1; tid <= 100000; tid++)
			fire(&r, END, 1, 17, .tid = tid);
		rig_finish(&r, 20);
		expect(&r, "", 100000, 700000);
		assert_int_equal(r.notices.count, 0);
		rig_close(&r);
	}
}

static void passing_the_limit_is_reported_and_spares_other_cpus(void **state)
{
	const int64_t limit = 1 << 20;
	struct rig r;
	(void)state;
	rig_open(&r, 2, NS_PER_MS, false);
	rig_add(&r, &span);
	rig_start(&r);
	for (int64_t i = 0; i < limit; i++)
		fire(&r, BEGIN, 1, 10, .tid = 0);
	fire(&r, BEGIN, 0, 20, .tid = 0);
	fire(&r, BEGIN, 0, 21, .tid = 0);
	rig_flush(&r, 25);
	assert_int_equal(r.notices.count, 0);

	fire(&r, BEGIN, 1, 30, .tid = 0);
	fire(&r, END, 0, 31, .tid = 0);
	fire(&r, END, 0, 40, .tid = 0);
	fire(&r, END, 1, 130, .tid = 0);
	rig_finish(&r, 200);
	expect(&r, "", 3, 130);
	assert_int_equal(part(&r, "", PART_DROPPED), limit);
	assert_int_equal(rig_noticed(&r, NOTICE_LIMIT), limit);
	rig_close(&r);
}

static void a_span_belongs_to_the_thread_that_began_it(void **state)
{
	struct counter counter = span;
	struct rig r;
	(void)state;
	counter.span_match = "big";
	counter.per_thread = true;
	rig_open(&r, 2, NS_PER_MS, false);
	rig_add(&r, &counter);
	rig_start(&r);
	fire(&r, BEGIN, 0, 10, .tid = 7, .big = 1);
	fire(&r, END, 1, 30, .tid = 8, .big = 1);
	rig_finish(&r, 200);
	expect(&r, "", 1, 20);
	assert_int_equal(r.outputs.items[0].tid, 7);
	rig_close(&r);
}

static void start_softirqs(struct rig *r, bool preempt_rt)
{
	static const struct counter net = { .id = "net",
					    .tracepoint = "irq/softirq_entry",
					    .span_end = "irq/softirq_exit",
					    .span_match = "cpu,vec",
					    .group_by = "vec",
					    .exclude_irqs = true };
	rig_open_with(r, (struct engine_config){ .cpu_count = 2, .preempt_rt = preempt_rt }, true);
	rig_add(r, &net);
	rig_start(r);
}

static void on_preempt_rt_net_time_leaves_out_other_threads(void **state)
{
	struct rig r;
	(void)state;
	start_softirqs(&r, true);
	fire(&r, SWITCH, 0, 50, .tid = 0);
	fire(&r, "irq/softirq_entry", 0, 100, .tid = 5, .small = 3);
	fire(&r, "irq/irq_handler_entry", 0, 110, .tid = 5);
	fire(&r, "irq/irq_handler_exit", 0, 115, .tid = 5);
	fire(&r, SWITCH, 0, 120, .tid = 5);
	fire(&r, "irq/irq_handler_entry", 0, 200, .tid = 6);
	fire(&r, "irq/irq_handler_exit", 0, 250, .tid = 6);
	fire(&r, "irq/softirq_entry", 0, 300, .tid = 6, .small = 3);
	fire(&r, SWITCH, 1, 350, .tid = 9);
	fire(&r, SWITCH, 0, 400, .tid = 6);
	fire(&r, "irq/softirq_exit", 0, 407, .tid = 5, .small = 3);
	fire(&r, SWITCH, 0, 500, .tid = 5);
	fire(&r, SWITCH, 0, 600, .tid = 0);
	fire(&r, "irq/softirq_exit", 0, 630, .tid = 6, .small = 3);
	rig_finish(&r, 700);

	assert_int_equal(r.outputs.count, 2);
	assert_int_equal(r.outputs.items[0].value, 10 + 5 + 7);
	assert_int_equal(r.outputs.items[1].value, 100 + 30);
	assert_int_equal(r.notices.count, 0);
	rig_close(&r);
}

static void a_switch_back_that_is_not_shown_is_reported(void **state)
{
	struct rig r;
	(void)state;
	start_softirqs(&r, true);
	fire(&r, "irq/softirq_entry", 0, 100, .tid = 5, .small = 3);
	fire(&r, SWITCH, 0, 120, .tid = 5);
	fire(&r, "irq/softirq_exit", 0, 400, .tid = 5, .small = 3);
	rig_finish(&r, 700);
	assert_int_equal(rig_noticed(&r, NOTICE_HIDDEN), 1);
	rig_close(&r);
}

static void other_kernels_do_not_pay_for_preemption(void **state)
{
	struct rig r;
	(void)state;
	start_softirqs(&r, false);
	const struct channel *channel = engine_channel(r.engine, 0);
	for (size_t i = 0; i < channel->event_count; i++)
		assert_string_not_equal(channel->events[i].format->tracepoint, SWITCH);
	rig_close(&r);
}

static void net_time_leaves_out_handlers_and_vectors(void **state)
{
	struct counter net = { .id = "net",
			       .tracepoint = "irq/softirq_entry",
			       .span_end = "irq/softirq_exit",
			       .group_by = "vec",
			       .exclude_irqs = true };
	struct rig r;
	(void)state;
	start_with(&r, &net, false);
	fire(&r, "irq/irq_handler_entry", 0, 1, .tid = 0);
	fire(&r, "irq/irq_handler_exit", 0, 9, .tid = 0);
	fire(&r, "irq/softirq_entry", 0, 100, .small = 3);
	fire(&r, "irq/irq_handler_entry", 0, 110, .tid = 0);
	fire(&r, "irq/irq_handler_exit", 0, 130, .tid = 0);
	fire(&r, "irq_vectors/local_timer_entry", 0, 150, .tid = 0);
	fire(&r, "irq_vectors/local_timer_exit", 0, 155, .tid = 0);
	fire(&r, "irq/softirq_exit", 0, 200, .small = 3);
	rig_finish(&r, 300);
	expect(&r, "NET_RX", 1, 75);
	rig_close(&r);
}

/* The beginning is switched on first, and off first. */
static void fire_ragged_edges(struct rig *r, const struct counter *counter)
{
	start_with(r, counter, false);
	engine_all_on(r->engine, RIG_ORIGIN_NS + 100);
	engine_stopping(r->engine, RIG_ORIGIN_NS + 900);
	fire(r, BEGIN, 0, 10, .tid = 0);
	fire(r, BEGIN, 0, 20, .tid = 0);
	fire(r, BEGIN, 0, 200, .tid = 0);
	fire(r, END, 0, 207, .tid = 0);
	fire(r, END, 0, 950, .tid = 0);
	rig_finish(r, 1000);
}

static void no_span_joins_the_edges_of_a_capture(void **state)
{
	struct rig r;
	(void)state;
	fire_ragged_edges(&r, &span);
	expect(&r, "", 1, 7);
	assert_int_equal(part(&r, "", "unmatched_begins"), 2);
	assert_int_equal(part(&r, "", "unmatched_ends"), 1);
	rig_close(&r);
}

static void nothing_stays_in_flight_from_before_all_were_on(void **state)
{
	const struct counter levels[] = {
		{ .id = "open", .tracepoint = BEGIN, .span_end = END, .in_flight = true },
		{ .id = "depth", .tracepoint = BEGIN, .level_down = END },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
		struct rig r;
		struct counter level = levels[i];
		level.class = COUNTER_ABSOLUTE;
		fire_ragged_edges(&r, &level);
		/* The level's values are 0, 1 and 0. */
		assert_int_equal(part(&r, "", ""), 1);
		rig_close(&r);
	}
}

static void an_interrupt_whose_exit_was_not_yet_on_spoils_no_net_time(void **state)
{
	struct rig r;
	(void)state;
	start_softirqs(&r, false);
	engine_all_on(r.engine, RIG_ORIGIN_NS + 50);
	fire(&r, "irq/irq_handler_entry", 0, 1, .tid = 0);
	fire(&r, "irq/softirq_entry", 0, 100, .small = 3);
	fire(&r, "irq/irq_handler_entry", 0, 110, .tid = 0);
	fire(&r, "irq/irq_handler_exit", 0, 130, .tid = 0);
	fire(&r, "irq/softirq_exit", 0, 200, .small = 3);
	rig_finish(&r, 300);
	expect(&r, "NET_RX", 1, 80);
	rig_close(&r);
}

static void a_return_finds_its_own_call_when_inner_ones_were_missed(void **state)
{
	struct counter function = { .id = "f", .function = "prog:f", .measure = MEASURE_TIME };
	struct rig r;
	(void)state;
	start_with(&r, &function, false);
	for (uint64_t depth = 0; depth < 4; depth++)
		fire(&r, "probe/call", 0, 10 + depth, .tid = 5, .big = 0x1000 - 32 * depth);
	fire(&r, "probe/return", 0, 111, .tid = 5, .big = 0x1000 - 32 + 8);
	fire(&r, "probe/return", 1, 1010, .tid = 5, .big = 0x1000 + 8);
	rig_finish(&r, 2000);

	expect(&r, "", 2, 1100);
	assert_int_equal(rig_noticed(&r, NOTICE_MISSED_PROBES), 2);
	rig_close(&r);
}

static void a_receipt_takes_every_waiting_ipi(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &ipi, true);
	fire(&r, "ipi/ipi_entry", 1, 50, .big = ARM_CALL);
	fire(&r, "ipi/ipi_entry", 1, 60, .big = ARM_CALL);
	fire(&r, "ipi/ipi_raise", 0, 10, .big = ARM_CALL, .text = "\x06");
	fire(&r, "ipi/ipi_raise", 3, 20, .big = ARM_CALL, .text = "\x02");
	fire(&r, "ipi/ipi_raise", 3, 30, .big = ARM_RESCHEDULING, .text = "\x02");
	rig_finish(&r, 100);

	expect(&r, CALL, 1, 40);
	assert_int_equal(part(&r, CALL, PART_SENT), 3);
	assert_int_equal(part(&r, CALL, PART_COALESCED), 1);
	assert_int_equal(part(&r, CALL, PART_PENDING), 1);
	assert_int_equal(part(&r, CALL, PART_UNMATCHED), 1);
	assert_int_equal(part(&r, CALL, PART_TO_PREFIX "1"), 2);
	assert_int_equal(part(&r, RESCHEDULING, PART_PENDING), 1);
	rig_close(&r);
}

static void ipis_sent_during_a_gap_are_not_paired_after_it(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &ipi, true);
	lane_lost(engine_lane(r.engine, 0, 1), 4);
	fire(&r, "ipi/ipi_raise", 0, 10, .big = ARM_CALL, .text = "\x02");
	fire(&r, "ipi/ipi_entry", 1, 9000, .big = ARM_CALL);
	rig_finish(&r, 10000);

	expect(&r, CALL, 0, 0);
	assert_int_equal(part(&r, CALL, PART_DROPPED), 1);
	assert_int_equal(r.notices.items[0].to_ns, 9000);
	rig_close(&r);
}

static void x86_ipis_are_told_apart_by_their_callback(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &ipi, false);
	fire(&r, "ipi/ipi_send_cpu", 0, 10, .small = 1, .big = 0);
	fire(&r, "ipi/ipi_send_cpumask", 0, 11, .big = 0xca11, .text = "\x02");
	fire(&r, "ipi/ipi_send_cpu", 0, 12, .small = 1, .big = 0x1234);
	fire(&r, "irq_vectors/call_function_single_entry", 1, 20, .tid = 0);
	fire(&r, "irq_vectors/reschedule_entry", 1, 30, .tid = 0);
	rig_finish(&r, 100);

	expect(&r, CALL, 1, 9);
	expect(&r, RESCHEDULING, 1, 20);
	assert_int_equal(part(&r, "IRQ work interrupts", PART_PENDING), 1);
	rig_close(&r);
}

static void a_wake_up_is_seen_before_or_after_the_end_of_idle(void **state)
{
	struct rig r;
	(void)state;
	start_with(&r, &ipi, true);
	fire(&r, "ipi/ipi_raise", 0, 10, .big = ARM_CALL, .text = "\x0e");
	for (unsigned cpu = 1; cpu <= 3; cpu++)
		fire(&r, "power/cpu_idle", cpu, 5, .small = 1);

	fire(&r, "irq/irq_handler_entry", 1, 19, .text = "IPI");
	fire(&r, "ipi/ipi_entry", 1, 20, .big = ARM_CALL);
	fire(&r, "power/cpu_idle", 2, 20, .small = -1);
	fire(&r, "ipi/ipi_entry", 2, 21, .big = ARM_CALL);
	fire(&r, "irq/irq_handler_entry", 3, 19, .text = "arch_timer");
	fire(&r, "ipi/ipi_entry", 3, 20, .big = ARM_CALL);
	rig_finish(&r, 100);

	assert_int_equal(part(&r, CALL, PART_RECEIVED), 3);
	assert_int_equal(part(&r, CALL, PART_WAKEUPS), 2);
	rig_close(&r);
}

static void every_beginning_and_end_is_accounted_for(void **state)
{
	struct counter counter = span;
	(void)state;
	counter.span_match = "small";
	for (unsigned seed = 1, run = 0; run < 6; run++) {
		int64_t fired[2] = { 0 };
		struct rig r;
		rig_open(&r, 4, run % 2 * NS_PER_US, false);
		rig_add(&r, &counter);
		rig_start(&r);
		for (uint64_t now_ns = 1; now_ns < 20000; now_ns++) {
			unsigned cpu = (unsigned)rand_r(&seed) % 4;
			int ends = rand_r(&seed) % 2;
			fire(&r, ends ? END : BEGIN, cpu, now_ns, .small = rand_r(&seed) % 50);
			fired[ends]++;
			if (rand_r(&seed) % 3000 == 0)
				lane_lost(engine_lane(r.engine, 0, cpu), 0);
			if (rand_r(&seed) % 500 == 0)
				rig_flush(&r, now_ns / 2);
		}
		rig_finish(&r, 20000);

		int64_t paired = (int64_t)rig_total(&r, "span", "", "").count;
		assert_int_equal(fired[0], paired + part(&r, "", PART_UNMATCHED_BEGINS) +
						   part(&r, "", PART_DROPPED));
		assert_int_equal(fired[1], paired + part(&r, "", PART_UNMATCHED_ENDS));
		rig_close(&r);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_nest_and_strays_are_counted),
		cmocka_unit_test(a_repeated_beginning_follows_span_repeat),
		cmocka_unit_test(other_events_begin_and_cancel),
		cmocka_unit_test(a_span_may_end_on_a_cpu_that_is_drained_first),
		cmocka_unit_test(one_tracepoint_under_two_filters_begins_and_ends),
		cmocka_unit_test(open_spans_are_dropped_at_a_loss),
		cmocka_unit_test(a_hundred_thousand_open_spans_all_end),
		cmocka_unit_test(passing_the_limit_is_reported_and_spares_other_cpus),
		cmocka_unit_test(a_span_belongs_to_the_thread_that_began_it),
		cmocka_unit_test(on_preempt_rt_net_time_leaves_out_other_threads),
		cmocka_unit_test(a_switch_back_that_is_not_shown_is_reported),
		cmocka_unit_test(other_kernels_do_not_pay_for_preemption),
		cmocka_unit_test(net_time_leaves_out_handlers_and_vectors),
		cmocka_unit_test(a_return_finds_its_own_call_when_inner_ones_were_missed),
		cmocka_unit_test(a_receipt_takes_every_waiting_ipi),
		cmocka_unit_test(ipis_sent_during_a_gap_are_not_paired_after_it),
		cmocka_unit_test(x86_ipis_are_told_apart_by_their_callback),
		cmocka_unit_test(a_wake_up_is_seen_before_or_after_the_end_of_idle),
		cmocka_unit_test(no_span_joins_the_edges_of_a_capture),
		cmocka_unit_test(nothing_stays_in_flight_from_before_all_were_on),
		cmocka_unit_test(an_interrupt_whose_exit_was_not_yet_on_spoils_no_net_time),
		cmocka_unit_test(every_beginning_and_end_is_accounted_for),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

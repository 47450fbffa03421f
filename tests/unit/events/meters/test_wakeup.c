#include <stdlib.h>

#include "events/engine/engine.h"
#include "events/meters/wait.h"
#include "support/text.h"
#include "tests/unit/unit.h"

#define LOOP 7
#define HOG 8
#define OTHER 9
#define SLEEPS 1
#define RUNNABLE 0x100
#define DEAD 0x10
#define NET_RX 3

/* Every field takes 16 bytes. A name is "t" and the number that it is given. */
static const struct {
	const char *tracepoint;
	const char *fields;
} kernel[] = {
	{ "sched/sched_switch",
	  "prev_pid prev_prio prev_comm next_pid next_prio next_comm prev_state" },
	{ "sched/sched_waking", "pid prio comm target_cpu" },
	{ "sched/sched_wakeup_new", "pid prio comm target_cpu" },
	{ "sched/sched_wakeup", "pid target_cpu" },
	{ "sched/sched_migrate_task", "pid dest_cpu" },
	{ "sched/sched_process_exec", "old_pid pid filename" },
	{ "task/task_newtask", "pid" },
	{ "irq/irq_handler_entry", "name" },
	{ "irq/irq_handler_exit", "irq" },
	{ "irq/softirq_entry", "vec" },
	{ "irq/softirq_exit", "vec" },
	{ "timer/hrtimer_start", "hrtimer softexpires expires" },
	{ "timer/hrtimer_expire_entry", "hrtimer now" },
	{ "timer/hrtimer_expire_exit", "hrtimer" },
};

struct machine {
	struct formats *formats;
	struct engine *engine;
	int32_t current[2];
	ARRAY(const char *) parts;
	uint64_t counts[16]; /* these two by series */
	uint64_t sums[16];
	ARRAY(struct wait) sent;
	uint64_t hidden;
};

static int read_format(void *context, const char *tracepoint, struct buffer *out, struct error *err)
{
	(void)context, (void)err;
	for (size_t i = 0; i < ARRAY_SIZE(kernel); i++) {
		if (!text_equal(kernel[i].tracepoint, tracepoint))
			continue;
		buffer_printf(out,
			      "name: %s\nID: %zu\nformat:\n"
			      "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n",
			      strchr(tracepoint, '/') + 1, i + 1);
		unsigned offset = 8;
		for (const char *at = kernel[i].fields; *at; offset += 16) {
			char name[16];
			size_t length = strcspn(at, " ");
			text_format(name, sizeof(name), "%.*s", (int)length, at);
			bool is_text = text_ends_with(name, "comm") || text_ends_with(name, "name");
			buffer_printf(out, "\tfield:%s %s%s;\toffset:%u;\tsize:%d;\tsigned:1;\n",
				      is_text ? "char" : "s64", name, is_text ? "[16]" : "", offset,
				      is_text ? 16 : 8);
			at += length + (at[length] == ' ');
		}
		buffer_add_text(out, text_starts_with(tracepoint, "irq/soft")
					     ? "\nprint fmt: \"%s\", __print_symbolic(REC->vec, "
					       "{ 3, \"NET_RX\" })\n"
					     : "\nprint fmt: \"\"\n");
		return 0;
	}
	return -ENOENT;
}

static void on_series(void *context, const struct series *series)
{
	assert_true(array_push(&((struct machine *)context)->parts, series->part));
}

static void on_sample(void *context, const struct sample *sample)
{
	((struct machine *)context)->counts[sample->series] += (uint64_t)sample->value;
}

static void on_timing(void *context, const struct timing *timing)
{
	struct machine *m = context;
	m->counts[timing->series] += timing->durations->count;
	m->sums[timing->series] += timing->durations->sum_ns;
}

/* Reading checks that the causes and the steps add up alike. */
static void on_hit(void *context, const struct hit *hit)
{
	struct wait wait;
	assert_true(wait_read(&wait, hit->data, hit->length));
	assert_true(array_push(&((struct machine *)context)->sent, wait));
}

static void on_notice(void *context, const struct notice *notice)
{
	if (notice->kind == NOTICE_HIDDEN)
		((struct machine *)context)->hidden += notice->count;
}

static void start_in(struct machine *m, struct engine_scope scope)
{
	static const struct sink_ops ops = { .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .hit = on_hit,
					     .notice = on_notice };
	static const struct counter counter = { .id = WAKEUP_COUNTER,
						.class = COUNTER_INCIDENT,
						.per_thread = true,
						.meter = METER_WAKEUP,
						.measure = MEASURE_LATENCY };
	*m = (struct machine){ 0 };
	struct format_source source = { .read_format = read_format };
	assert_int_equal(formats_open(&m->formats, &source, NULL), 0);
	struct engine_config config = { .formats = m->formats,
					.cpu_count = 2,
					.resolution_ns = 1000000,
					.scope = scope,
					.sink = { &ops, m } };
	assert_int_equal(engine_open(&m->engine, &config, NULL), 0);
	assert_int_equal(engine_add(m->engine, &counter, &(struct engine_route){ 0 }, NULL, NULL),
			 0);
	assert_int_equal(engine_start(m->engine, 0, NULL), 0);
}

static void start(struct machine *m)
{
	start_in(m, (struct engine_scope){ 0 });
}

static void finish(struct machine *m)
{
	engine_finish(m->engine, UINT64_C(1) << 40);
}

static void close_machine(struct machine *m)
{
	engine_close(m->engine);
	formats_close(m->formats);
	free(m->parts.items);
	free(m->sent.items);
}

static void fire_all(struct machine *m, unsigned cpu, uint64_t time_ns, const char *tracepoint,
		     const int64_t *values)
{
	const struct format *format = NULL;
	uint8_t data[8 + 7 * 16] = { 0 };
	assert_int_equal(formats_find(m->formats, tracepoint, &format, NULL), 0);
	memcpy(data + RECORD_TID_OFFSET, &m->current[cpu], sizeof(int32_t));
	for (size_t i = 1; i < format->field_count; i++) {
		uint8_t *at = data + format->fields[i].offset;
		if (format->fields[i].type == FIELD_INTEGER)
			memcpy(at, &values[i - 1], sizeof(*values));
		else
			text_format((char *)at, 16, "t%d", (int)values[i - 1]);
	}
	lane_record(engine_lane(m->engine, 0, cpu), &(struct record){ .time_ns = time_ns,
								      .event_id = format->id,
								      .length = sizeof(data),
								      .data = data });
}

#define fire(m, cpu, time_ns, tracepoint, ...) \
	fire_all(m, cpu, time_ns, tracepoint, (const int64_t[7]){ __VA_ARGS__ })

/* A thread's priority is its id. */
static void run(struct machine *m, unsigned cpu, uint64_t time_ns, int64_t state, int32_t next)
{
	int32_t last = m->current[cpu];
	fire(m, cpu, time_ns, "sched/sched_switch", last, last, last, next, next, next, state);
	m->current[cpu] = next;
}

static void wake(struct machine *m, unsigned cpu, uint64_t time_ns, int32_t tid, unsigned target)
{
	fire(m, cpu, time_ns, "sched/sched_waking", tid, tid, tid, target);
	fire(m, cpu, time_ns, "sched/sched_wakeup", tid, target);
}

static void interrupt(struct machine *m, unsigned cpu, uint64_t from_ns, uint64_t to_ns, int name)
{
	fire(m, cpu, from_ns, "irq/irq_handler_entry", name);
	fire(m, cpu, to_ns, "irq/irq_handler_exit", 0);
}

static uint64_t total(const struct machine *m, const uint64_t *totals, const char *part)
{
	uint64_t sum = 0;
	for (size_t i = ENGINE_LOST_SERIES + 1; i < m->parts.count; i++)
		sum += text_equal(m->parts.items[i], part) ? totals[i] : 0;
	return sum;
}

static const struct wait *longest(const struct machine *m, enum wait_kind kind, int32_t tid)
{
	const struct wait *best = NULL;
	for (const struct wait *w = m->sent.items; w < m->sent.items + m->sent.count; w++)
		if (w->kind == kind && w->thread.tid == tid &&
		    (!best || w->length_ns > best->length_ns))
			best = w;
	assert_non_null(best);
	return best;
}

/* Each is a letter for the kind, the name and the time, in order of first appearance. */
static void assert_causes(const struct wait *w, const char *expected)
{
	struct buffer text = { 0 };
	for (size_t i = 0; w && i < w->cause_count; i++)
		buffer_printf(&text, "%s%c:%s:%llu", i ? " " : "",
			      "?THSIM"[w->causes[i].holder.kind], w -> causes[i].holder.name,
			      (unsigned long long)w->causes[i].ns);
	assert_string_equal(buffer_text(&text), expected);
	buffer_free(&text);
}

static void the_innermost_interrupt_gets_the_time(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	m.current[0] = HOG;
	m.current[1] = OTHER;
	wake(&m, 1, 100, LOOP, 0);
	fire(&m, 0, 110, "irq/softirq_entry", NET_RX);
	fire(&m, 0, 130, "irq/irq_handler_entry", 1);
	interrupt(&m, 0, 135, 142, 2);
	fire(&m, 0, 150, "irq/irq_handler_exit", 0);
	fire(&m, 0, 200, "irq/softirq_exit", NET_RX);
	run(&m, 0, 1100, SLEEPS, LOOP);
	finish(&m);

	const struct wait *w = longest(&m, WAIT_WAKEUP, LOOP);
	assert_causes(w, "T:t8:910 S:NET_RX:70 H:t1:13 H:t2:7");
	assert_int_equal(w->causes[0].holder.priority, HOG);
	assert_int_equal(w->waker.tid, OTHER);
	assert_int_equal(w->waker_cpu, 1);
	assert_int_equal(w->step_count, 7);
	assert_int_equal(total(&m, m.sums, ""), 1000);
	close_machine(&m);
}

static void a_wait_follows_the_thread_from_cpu_to_cpu(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	run(&m, 0, 10, RUNNABLE, HOG);
	fire(&m, 0, 100, "sched/sched_waking", LOOP, LOOP, LOOP, 0);
	fire(&m, 0, 103, "sched/sched_migrate_task", LOOP, 1);
	fire(&m, 1, 150, "sched/sched_wakeup", LOOP, 1);
	for (unsigned i = 0; i < 10; i++)
		fire(&m, 0, 203 + i * 10, "sched/sched_migrate_task", LOOP, i % 2);
	run(&m, 1, 303, RUNNABLE, LOOP);
	finish(&m);
	assert_causes(longest(&m, WAIT_WAKEUP, LOOP), "M::3 I::150 T:t8:50");
	close_machine(&m);
}

static void a_thread_may_be_woken_before_it_has_left_its_cpu(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	run(&m, 0, 10, RUNNABLE, LOOP);
	wake(&m, 1, 20, LOOP, 0);
	fire(&m, 1, 100, "sched/sched_waking", LOOP, LOOP, LOOP, 0);
	run(&m, 0, 104, SLEEPS, 0);
	fire(&m, 0, 110, "sched/sched_wakeup", LOOP, 0);
	run(&m, 0, 120, RUNNABLE, LOOP);

	/* It is preempted on its way to sleep. */
	run(&m, 0, 200, RUNNABLE, HOG);
	wake(&m, 1, 230, LOOP, 0);
	run(&m, 0, 235, SLEEPS, LOOP);
	finish(&m);
	assert_int_equal(total(&m, m.counts, ""), 3);
	assert_int_equal(total(&m, m.sums, ""), 0 + 20 + 5);
	assert_causes(longest(&m, WAIT_WAKEUP, LOOP), "T:t7:4 I::16");
	assert_causes(longest(&m, WAIT_PREEMPTED, LOOP), "T:t8:30");
	close_machine(&m);
}

static void a_timer_is_late_by_its_own_clock(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	fire(&m, 0, 10, "timer/hrtimer_start", 0xa, 5990, 6000);
	fire(&m, 0, 11, "timer/hrtimer_start", 0xb, 1, 1);
	interrupt(&m, 0, 900, 1300, 1);
	fire(&m, 0, 1310, "irq/irq_handler_entry", 2);

	/* The clock is read once, so the first function delays the second unseen. */
	fire(&m, 0, 1320, "timer/hrtimer_expire_entry", 0xb, 6320);
	wake(&m, 0, 1320, OTHER, 1);
	fire(&m, 0, 1400, "timer/hrtimer_expire_exit", 0xb);
	fire(&m, 0, 1400, "timer/hrtimer_expire_entry", 0xa, 6320);
	wake(&m, 0, 1405, LOOP, 0);
	fire(&m, 0, 1406, "timer/hrtimer_expire_exit", 0xa);
	fire(&m, 0, 1406, "timer/hrtimer_expire_entry", 0xc, 6320);
	wake(&m, 0, 1407, HOG, 1);
	fire(&m, 0, 1410, "irq/irq_handler_exit", 0);
	run(&m, 0, 1420, RUNNABLE, LOOP);
	run(&m, 1, 1420, RUNNABLE, OTHER);
	finish(&m);

	const struct wait *w = longest(&m, WAIT_TIMER, LOOP);
	assert_causes(w, "H:t1:300 I::20 H:t2:100");
	assert_int_equal(w->timer_late_ns, 405);
	assert_int_equal(w->timer_slack_ns, 10);
	assert_int_equal(longest(&m, WAIT_WAKEUP, LOOP)->length_ns, 15);
	assert_int_equal(longest(&m, WAIT_TIMER, OTHER)->timer_late_ns, 1320 - 11);
	assert_int_equal(total(&m, m.counts, PART_UNTIMED), 1);
	close_machine(&m);
}

static void a_softirq_that_is_preempted_stops_being_the_cause(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	run(&m, 0, 10, RUNNABLE, OTHER);
	fire(&m, 0, 20, "irq/softirq_entry", NET_RX);
	wake(&m, 0, 100, LOOP, 0);
	run(&m, 0, 110, RUNNABLE, HOG);
	run(&m, 0, 200, SLEEPS, OTHER);
	fire(&m, 0, 230, "irq/softirq_exit", NET_RX);
	run(&m, 0, 235, SLEEPS, LOOP);
	finish(&m);
	assert_causes(longest(&m, WAIT_WAKEUP, LOOP), "S:NET_RX:40 T:t8:90 T:t9:5");
	close_machine(&m);
}

static void a_loss_on_any_cpu_marks_the_wait(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	wake(&m, 0, 100, LOOP, 0);
	interrupt(&m, 1, 110, 120, 1);
	lane_lost(engine_lane(m.engine, 0, 1), 5);
	run(&m, 0, 200, RUNNABLE, LOOP);
	run(&m, 0, 210, SLEEPS, 0);
	interrupt(&m, 1, 300, 310, 1);
	wake(&m, 0, 400, LOOP, 0);
	run(&m, 0, 407, RUNNABLE, LOOP);
	finish(&m);
	assert_causes(longest(&m, WAIT_LOST, LOOP), "?::100");
	assert_int_equal(total(&m, m.counts, WAIT_PART_LOST), 1);
	assert_int_equal(total(&m, m.sums, ""), 7);
	assert_int_equal(m.hidden, 0);
	close_machine(&m);
}

static void a_switch_that_contradicts_the_last_leaves_time_unattributed(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	run(&m, 0, 10, RUNNABLE, OTHER);
	wake(&m, 0, 100, LOOP, 0);
	m.current[0] = HOG;
	interrupt(&m, 0, 130, 140, 1);
	run(&m, 0, 200, SLEEPS, LOOP);
	run(&m, 0, 210, SLEEPS, OTHER);
	m.current[0] = LOOP;
	run(&m, 0, 300, SLEEPS, 0);
	finish(&m);
	assert_causes(longest(&m, WAIT_WAKEUP, LOOP), "?::30 H:t1:10 T:t8:60");
	assert_int_equal(total(&m, m.counts, PART_UNMATCHED_ENDS), 1);
	assert_int_equal(m.hidden, 1);
	close_machine(&m);
}

static void a_thread_that_starves_is_explained_beyond_the_history(void **state)
{
	struct machine m;
	(void)state;
	start(&m);
	run(&m, 0, 10, RUNNABLE, HOG);
	wake(&m, 0, 100, LOOP, 0);
	for (uint64_t i = 0; i < 10000; i++)
		interrupt(&m, 0, 107 + i * 10, 110 + i * 10, 1);
	finish(&m);
	assert_causes(longest(&m, WAIT_WAKEUP, LOOP), "T:t8:70000 H:t1:30000");
	assert_true(longest(&m, WAIT_WAKEUP, LOOP)->is_unfinished);
	assert_int_equal(total(&m, m.counts, ""), 0);
	assert_int_equal(total(&m, m.counts, PART_UNMATCHED_BEGINS), 1);
	close_machine(&m);
}

static void of_too_many_causes_the_smallest_are_unattributed(void **state)
{
	struct wait w = { 0 };
	(void)state;
	for (int32_t tid = 1; tid <= 300; tid++)
		wait_charge(&w, &(struct holder){ HOLDER_TASK, tid, 120, "t" }, (uint64_t)tid);
	uint64_t sum_ns = 0;
	for (size_t i = 0; i < w.cause_count; i++) {
		sum_ns += w.causes[i].ns;
		assert_true(w.causes[i].ns > 301 - WAIT_MAX_CAUSES);
	}
	assert_int_equal(sum_ns, 300 * 301 / 2);
	assert_int_equal(w.length_ns, sum_ns);
}

static void an_application_is_followed_from_exec_through_forks_and_not_into_reused_ids(void **state)
{
	struct machine m;
	(void)state;
	start_in(&m, (struct engine_scope){ true, (const int32_t[]){ LOOP }, 1, true, true });
	wake(&m, 0, 10, LOOP, 0);
	run(&m, 0, 20, RUNNABLE, LOOP);
	fire(&m, 0, 30, "sched/sched_process_exec", LOOP, LOOP);
	fire(&m, 0, 40, "task/task_newtask", HOG);
	fire(&m, 0, 50, "sched/sched_wakeup_new", HOG, HOG, HOG, 1);
	run(&m, 1, 53, RUNNABLE, HOG);
	run(&m, 1, 60, DEAD, OTHER);
	fire(&m, 1, 70, "task/task_newtask", HOG);
	fire(&m, 1, 80, "sched/sched_wakeup_new", HOG, HOG, HOG, 1);
	run(&m, 1, 180, SLEEPS, HOG);
	finish(&m);
	assert_int_equal(total(&m, m.counts, ""), 1);
	assert_int_equal(total(&m, m.sums, ""), 3);
	close_machine(&m);
}

static void few_are_sent_and_the_worst_are_among_them(void **state)
{
	enum {
		WAKEUPS = 20011
	};
	struct machine m;
	(void)state;
	start(&m);
	for (uint64_t i = 0, at_ns = 0; i < WAKEUPS; i++, at_ns += 30000) {
		uint64_t latency_ns = 1 + i * 7919 % WAKEUPS;
		wake(&m, 0, at_ns, LOOP, 0);
		run(&m, 0, at_ns + latency_ns, RUNNABLE, LOOP);
		run(&m, 0, at_ns + latency_ns + 1, SLEEPS, 0);
	}
	finish(&m);
	size_t worst = 0;
	for (size_t i = 0; i < m.sent.count; i++)
		worst += m.sent.items[i].length_ns > WAKEUPS - WAIT_WORST_OF_ALL;
	assert_int_equal(worst, WAIT_WORST_OF_ALL);
	assert_true(m.sent.count < 800);
	assert_int_equal(total(&m, m.counts, ""), WAKEUPS);
	close_machine(&m);
}

static void a_waker_has_its_new_name_after_exec(void **state)
{
	(void)state;
	struct machine m;
	start(&m);
	run(&m, 0, 100, RUNNABLE, OTHER);
	fire(&m, 0, 200, "sched/sched_process_exec", OTHER, OTHER, 777);
	wake(&m, 0, 300, LOOP, 0);
	run(&m, 0, 400, SLEEPS, LOOP);
	finish(&m);
	assert_int_equal(m.sent.count, 1);
	assert_string_equal(m.sent.items[0].waker.name, "t777");
	close_machine(&m);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_innermost_interrupt_gets_the_time),
		cmocka_unit_test(a_wait_follows_the_thread_from_cpu_to_cpu),
		cmocka_unit_test(a_thread_may_be_woken_before_it_has_left_its_cpu),
		cmocka_unit_test(a_timer_is_late_by_its_own_clock),
		cmocka_unit_test(a_softirq_that_is_preempted_stops_being_the_cause),
		cmocka_unit_test(a_loss_on_any_cpu_marks_the_wait),
		cmocka_unit_test(a_switch_that_contradicts_the_last_leaves_time_unattributed),
		cmocka_unit_test(a_thread_that_starves_is_explained_beyond_the_history),
		cmocka_unit_test(of_too_many_causes_the_smallest_are_unattributed),
		cmocka_unit_test(
			an_application_is_followed_from_exec_through_forks_and_not_into_reused_ids),
		cmocka_unit_test(a_waker_has_its_new_name_after_exec),
		cmocka_unit_test(few_are_sent_and_the_worst_are_among_them),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

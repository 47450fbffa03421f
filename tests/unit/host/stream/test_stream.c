#include <linux/perf_event.h>
#include <stdlib.h>

#include "host/results/totals.h"
#include "host/results/verdict.h"
#include "host/stream/feed.h"
#include "protocol/attrs.h"
#include "protocol/extension.h"
#include "protocol/perf_data.h"
#include "protocol/summary.h"
#include "tests/unit/unit.h"

#define ORIGIN_NS 1000000

enum {
	KEY_BYTES = 4,
	KEY_MEMORY = 6,
	KEY_SLOT = 8,
	KEY_TEXT = 10,
	KEY_LOST = 12,
	KEY_FREQUENCY = 14
};

static const char captured_xml[] =
	"<captured version='1' protocol='950'><target cores='2'/><counters>"
	"<counter key='0x4' type='bytes'/><counter key='0x6' type='memory'/>"
	"<counter key='0x8' type='A53_cnt0' event='0x3'/><counter key='0xa' type='ftrace_text'/>"
	"<counter key='0xe' type='A53_freq'/>"
	"<counter key='0xc' type='Capture_lost_events'/></counters></captured>";

static const char events_xml[] =
	"<events><counter_set name='A53_cnt' count='6'/><category name='Test'>"
	"<event counter='bytes' title='T' name='B' per_cpu='yes'/>"
	"<event counter='A53_freq' title='T' name='F' class='absolute' per_cpu='yes'/>"
	"<event counter='memory' title='T' name='M' class='absolute'/>"
	"<event counter='ftrace_text' title='T' name='X' class='incident' regex='^ev: ([0-9]+)'/>"
	"</category><category name='A53' counter_set='A53_cnt' per_cpu='yes'>"
	"<event event='0x03' title='Cache' name='Refill'/></category></events>";

struct rig {
	struct stream *stream;
	struct totals *totals;
	struct extension_writer extension;
	struct buffer frame;
	struct interval intervals[8];
	uint64_t sums[8];
	size_t interval_count;
};

static void feed(struct rig *r, struct buffer *frame)
{
	assert_true(stream_feed(r->stream, frame->data, frame->length));
	buffer_clear(frame);
}

static void feed_summary(struct rig *r)
{
	summary_write(&r->frame, WIRE_PROTOCOL, &(struct summary_clocks){ .origin_ns = ORIGIN_NS },
		      NULL, 0);
	feed(r, &r->frame);
}

static void feed_value(struct rig *r, struct value value)
{
	struct block_writer w = { 0 };
	block_write(&w, &value);
	feed(r, &w.frame);
	buffer_free(&w.frame);
}

static int open_rig(void **state, bool extended)
{
	struct rig *r = calloc(1, sizeof(*r));
	struct buffer captured = { 0 };
	struct buffer events = { 0 };
	buffer_add_text(&captured, captured_xml);
	buffer_add_text(&events, events_xml);
	struct feed_config config = { "test", extended, &captured, &events };
	assert_int_equal(stream_open_fed(&r->stream, &config, NULL), 0);
	assert_int_equal(totals_open(&r->totals, r->stream, NULL), 0);
	buffer_free(&captured);
	buffer_free(&events);
	*state = r;
	return 0;
}

static int plain(void **state)
{
	return open_rig(state, false);
}

static int extended(void **state)
{
	open_rig(state, true);
	feed_summary(*state);
	return 0;
}

static int close_rig(void **state)
{
	struct rig *r = *state;
	stream_close(r->stream);
	totals_close(r->totals);
	buffer_free(&r->extension.frame);
	buffer_free(&r->frame);
	free(r);
	return 0;
}

static uint32_t id_of(const struct rig *r, const char *label)
{
	uint32_t id = 0;
	while (id < stream_series_count(r->stream) &&
	       strcmp(stream_series(r->stream, id)->label, label) != 0)
		id++;
	assert_in_range(id + 1, 1, stream_series_count(r->stream));
	return id;
}

static const struct total *total_of(const struct rig *r, const char *label, uint32_t cpu)
{
	return totals_of(r->totals, id_of(r, label), cpu);
}

static void announce(struct rig *r, uint32_t id, enum series_kind kind, const char *group)
{
	struct series series = {
		.id = id, .kind = kind, .counter = "bytes", .group = group, .part = ""
	};
	extension_write_series(&r->extension, &series);
}

static void plain_values_sum_by_cpu_and_thread_but_levels_do_not(void **state)
{
	struct rig *r = *state;
	feed_summary(r);
	feed_value(r, (struct value){ 10, 1, 77, KEY_BYTES, 5 });
	feed_value(r, (struct value){ 20, 0, 77, KEY_BYTES, -2 });
	feed_value(r, (struct value){ 30, 0, 0, KEY_MEMORY, 9 });
	feed_value(r, (struct value){ 40, 0, 0, KEY_MEMORY, 4 });
	stream_end_feed(r->stream, NULL);

	const struct thread_total *threads;
	assert_int_equal(total_of(r, "bytes", NO_CPU)->sum.low, 3);
	assert_int_equal(total_of(r, "bytes", 1)->sum.low, 5);
	assert_int_equal(totals_threads(r->totals, id_of(r, "bytes"), &threads), 1);
	assert_true(threads->key == 77 && threads->total.sum.low == 3);
	assert_int_equal(total_of(r, "memory", NO_CPU)->max.low, 9);
	assert_false(stream_series(r->stream, id_of(r, "memory"))->has_cpus);
	assert_int_equal(stream_info(r->stream)->duration_ns, 40);
	assert_true(verdict_is_complete(r->stream));

	totals_reset(r->totals, 0);
	assert_int_equal(total_of(r, "bytes", NO_CPU)->sum.low, 0);
	assert_int_equal(total_of(r, "memory", NO_CPU)->max.low, 4);
}

static void a_plain_count_of_lost_events_spoils_the_verdict(void **state)
{
	struct rig *r = *state;
	feed_summary(r);
	feed_value(r, (struct value){ 10, 1, 0, KEY_LOST, 0 });
	assert_true(verdict_is_complete(r->stream));
	feed_value(r, (struct value){ 20, 1, 0, KEY_LOST, 1204 });
	assert_false(verdict_is_complete(r->stream));
	assert_int_equal(stream_losses(r->stream)->events_by_cpu.items[1], 1204);
	verdict_brief(&r->frame, stream_losses(r->stream));
	assert_string_equal(buffer_text(&r->frame), "1,204 events lost");
}

static void every_kind_of_loss_has_a_singular(void **state)
{
	struct rig *r = *state;
	for (enum notice_kind kind = 0; kind < NOTICE_KINDS; kind++)
		if (notice_meaning(kind)->harm != HARMS_NOTHING)
			assert_non_null(notice_meaning(kind)->what_one);

	struct losses losses = { 0 };
	losses_add(&losses, &(struct notice){ .kind = NOTICE_LOST_EVENTS, .count = 1, .text = "" });
	losses_add(&losses, &(struct notice){ .kind = NOTICE_SOURCE_FAILED, .text = "" });
	verdict_brief(&r->frame, &losses);
	assert_string_equal(buffer_text(&r->frame), "1 event lost, 1 source failed");
	losses_free(&losses);
}

static void a_value_for_a_cpu_that_is_not_there_is_reported(void **state)
{
	struct rig *r = *state;
	feed_value(r, (struct value){ 10, 2, 0, KEY_BYTES, 5 });
	assert_int_equal(total_of(r, "bytes", NO_CPU)->count, 0);
	assert_int_equal(stream_losses(r->stream)->of[NOTICE_BAD_RECORDS].count, 1);
}

static void text_that_precedes_the_summary_and_is_cut_anywhere_counts(void **state)
{
	struct rig *r = *state;
	const char *text =
		EXTERNAL_FTRACE_TEXT "             a b-7       [001] .....     2.000001: ev: 40\n"
				     "             a b-7       [000] .....     2.000002: ev: 2\n";
	for (; *text; text++) {
		external_write(&r->frame, 5, text, 1);
		feed(r, &r->frame);
	}
	feed_summary(r);
	stream_end_feed(r->stream, NULL);
	assert_int_equal(total_of(r, "ftrace_text", 1)->sum.low, 40);
	assert_int_equal(total_of(r, "ftrace_text", NO_CPU)->sum.low, 42);
	assert_true(verdict_is_complete(r->stream));
}

static void describe_group(struct rig *r)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_READ,
		.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
		.sample_id_all = 1,
	};
	const struct attrs_key keys[] = { { 100, KEY_GROUP_LEADER },
					  { 101, KEY_SLOT },
					  { 200, KEY_GROUP_LEADER },
					  { 201, KEY_SLOT } };
	attrs_begin(&r->frame);
	attrs_write_attr(&r->frame, &attr, KEY_GROUP_LEADER);
	attrs_write_attr(&r->frame, &attr, KEY_SLOT);
	attrs_write_keys(&r->frame, keys, 4);
	feed(r, &r->frame);
}

/* The first word is left for the header. */
static void feed_record(struct rig *r, uint32_t cpu, uint32_t type, uint64_t *words, size_t size)
{
	memcpy(words, &(struct perf_event_header){ .type = type, .size = (uint16_t)size }, 8);
	size_t begun = perf_data_begin(&r->frame, cpu);
	perf_data_add(&r->frame, words, size);
	perf_data_end(&r->frame, begun);
	feed(r, &r->frame);
}

static void feed_group_read(struct rig *r, uint32_t cpu, uint64_t count)
{
	uint64_t id = UINT64_C(100) * (cpu + 1);
	uint64_t words[] = { 0, id, ORIGIN_NS + count, 2, 1, id, count, id + 1 };
	feed_record(r, cpu, PERF_RECORD_SAMPLE, words, sizeof(words));
}

static void running_counts_in_group_reads_become_amounts(void **state)
{
	struct rig *r = *state;
	feed_summary(r);
	describe_group(r);
	feed_group_read(r, 0, 1000);
	feed_group_read(r, 1, 30);
	feed_group_read(r, 0, 1500);
	assert_int_equal(total_of(r, "A53_cnt0", 0)->sum.low, 1500);
	assert_int_equal(total_of(r, "A53_cnt0", 1)->sum.low, 30);
	assert_string_equal(stream_series(r->stream, id_of(r, "A53_cnt0"))->counter->name,
			    "Refill");

	uint64_t lost[] = { 0, 100, 17, ORIGIN_NS, 100 };
	feed_record(r, 0, PERF_RECORD_LOST, lost, sizeof(lost));
	assert_int_equal(stream_losses(r->stream)->of[NOTICE_LOST_SCHEDULER].count, 17);
	assert_int_not_equal(losses_harm(stream_losses(r->stream)), HARMS_TOTALS);
}

static void a_frequency_goes_to_the_cpu_that_its_record_names(void **state)
{
	struct rig *r = *state;
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_TRACEPOINT,
					.config = 55,
					.sample_period = 1,
					.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW,
					.sample_id_all = 1 };
	feed_summary(r);
	attrs_begin(&r->frame);
	attrs_write_text(&r->frame, ATTRS_FORMAT,
			 "name: cpu_frequency\nID: 55\nformat:\n"
			 "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
			 "\tfield:u32 state;\toffset:8;\tsize:4;\tsigned:0;\n"
			 "\tfield:u32 cpu_id;\toffset:12;\tsize:4;\tsigned:0;\n\n"
			 "print fmt: \"state=%u\", REC->state\n");
	attrs_write_attr(&r->frame, &attr, KEY_FREQUENCY);
	attrs_write_keys(&r->frame, &(struct attrs_key){ 100, KEY_FREQUENCY }, 1);
	attrs_write_counters(&r->frame, 0, &(struct value){ 0, 1, 0, KEY_FREQUENCY, 600000000 }, 1);
	feed(r, &r->frame);

	uint64_t words[5] = { 0, 100 };
	memcpy(&words[2], (uint32_t[]){ 20, 55, 0, 4800000, 1, 0 }, 24);
	feed_record(r, 0, PERF_RECORD_SAMPLE, words, sizeof(words));
	assert_int_equal(total_of(r, "A53_freq", 1)->min.low, 600000000);
	assert_int_equal(total_of(r, "A53_freq", 1)->last.low, 4800000000);
	assert_false(total_of(r, "A53_freq", 0)->has_level);
}

static void symbols_are_kept_only_on_request(void **state)
{
	struct rig *r = *state;
	const struct tasks *tasks = stream_tasks(r->stream);
	for (int pass = 0; pass < 2; pass++) {
		assert_null(tasks_kallsyms(tasks));
		attrs_begin(&r->frame);
		attrs_write_text(&r->frame, ATTRS_KALLSYMS, "1000 T start\n");
		attrs_write_build_id(&r->frame, NULL, "abc", 3);
		attrs_write_build_id(&r->frame, "ext4", "defg", 4);
		feed(r, &r->frame);
		stream_keep_symbols(r->stream);
	}
	assert_string_equal(tasks_kallsyms(tasks), "1000 T start\n");
}

static void routes_keep_a_value_from_counting_twice(void **state)
{
	struct rig *r = *state;
	announce(r, 0, SERIES_AMOUNT, "a");
	announce(r, 1, SERIES_AMOUNT, "b");
	extension_write_route(&r->extension, KEY_BYTES, 0);
	extension_write_route(&r->extension, KEY_MEMORY, ROUTE_IGNORE);
	extension_write_sample(&r->extension, &(struct sample){ .series = 1, .value = 7 });
	feed(r, &r->extension.frame);
	feed_value(r, (struct value){ 10, 0, 0, KEY_BYTES, 5 });
	feed_value(r, (struct value){ 10, 0, 0, KEY_MEMORY, 7 });

	assert_int_equal(stream_series_count(r->stream), 2);
	assert_int_equal(total_of(r, "bytes[a]", NO_CPU)->sum.low, 5);
	assert_int_equal(total_of(r, "bytes[b]", NO_CPU)->sum.low, 7);
	stream_end_feed(r->stream, NULL);
	assert_int_equal(stream_info(r->stream)->state, STREAM_CUT_SHORT);
}

static void note_interval(void *context, const struct interval *interval)
{
	struct rig *r = context;
	r->intervals[r->interval_count] = *interval;
	r->sums[r->interval_count++] =
		totals_of(r->totals, 0, NO_CPU)->sum.low + totals_of(r->totals, 1, NO_CPU)->sum.low;
	totals_reset(r->totals, 0);
}

static void intervals_are_cut_by_capture_time_not_by_arrival(void **state)
{
	struct rig *r = *state;
	const struct interval_buffer *interval_buffer = stream_set_intervals(
		r->stream, &(struct interval_buffer_config){ 100, 300, note_interval, r });
	struct distribution_bucket bucket;
	struct distribution durations = distribution_of_one(5000, false, &bucket);
	announce(r, 0, SERIES_AMOUNT, "a");
	announce(r, 1, SERIES_TIMING, "b");
	const struct sample samples[] = { { .time_ns = 250, .value = 100 },
					  { .time_ns = 99, .value = 1 },
					  { .time_ns = 100, .value = 10 },
					  { .time_ns = 300, .value = 9999 } };
	for (size_t i = 0; i < 4; i++)
		extension_write_sample(&r->extension, &samples[i]);
	extension_write_timing(
		&r->extension,
		&(struct timing){ .time_ns = 150, .series = 1, .durations = &durations });
	extension_write_progress(&r->extension, 320);
	extension_write_end(&r->extension, 350);
	feed(r, &r->extension.frame);
	assert_true(interval_buffer->reached_limit);
	stream_end_feed(r->stream, NULL);
	note_interval(r, &interval_buffer->current);

	assert_int_equal(r->interval_count, 3);
	assert_memory_equal(r->sums, ((uint64_t[]){ 1, 5010, 100 }), 3 * sizeof(uint64_t));
	assert_true(!r->intervals[1].is_last && r->intervals[2].is_last);
	assert_true(r->intervals[2].from_ns == 200 && r->intervals[2].to_ns == 300);
	assert_int_equal(stream_info(r->stream)->duration_ns, 300);
}

static void wide_bins_and_remarks_leave_a_capture_complete(void **state)
{
	struct rig *r = *state;
	extension_write_notice(&r->extension,
			       &(struct notice){ NOTICE_COARSENED, NO_CPU, 1, 9, 8, "" });
	extension_write_notice(&r->extension,
			       &(struct notice){ NOTICE_REMARK, NO_CPU, 0, 0, 0, "hi" });
	feed(r, &r->extension.frame);
	assert_true(verdict_is_complete(r->stream));

	extension_write_notice(&r->extension,
			       &(struct notice){ .kind = 99, .text = "from the future" });
	feed(r, &r->extension.frame);
	assert_false(verdict_is_complete(r->stream));
}

#define TEST(function, setup) cmocka_unit_test_setup_teardown(function, setup, close_rig)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(plain_values_sum_by_cpu_and_thread_but_levels_do_not, plain),
		TEST(a_plain_count_of_lost_events_spoils_the_verdict, plain),
		TEST(every_kind_of_loss_has_a_singular, plain),
		TEST(a_value_for_a_cpu_that_is_not_there_is_reported, plain),
		TEST(text_that_precedes_the_summary_and_is_cut_anywhere_counts, plain),
		TEST(running_counts_in_group_reads_become_amounts, plain),
		TEST(a_frequency_goes_to_the_cpu_that_its_record_names, plain),
		TEST(symbols_are_kept_only_on_request, plain),
		TEST(routes_keep_a_value_from_counting_twice, extended),
		TEST(intervals_are_cut_by_capture_time_not_by_arrival, extended),
		TEST(wide_bins_and_remarks_leave_a_capture_complete, extended),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "daemon/output/snapshots/keeper.h"

#include <inttypes.h>
#include <semaphore.h>
#include <stdlib.h>

#include "daemon/output/snapshots/listing.h"
#include "events/catalogue/catalogue.h"
#include "protocol/folder.h"
#include "tests/unit/daemon/tree.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS
#define MOST_COUNTERS 4

/* Each counter has one series, with its own index. */
struct rig {
	struct tree tree;
	struct log log;
	struct catalogue *catalogue;
	struct selected items[MOST_COUNTERS];
	struct selection selection;
	struct keeper *keeper;
	struct sink sink;
	struct buffer written; /* a line for each snapshot, in milliseconds */
	bool is_slow;
	sem_t entered;
	sem_t released;
};

static int set_up(void **state)
{
	struct rig *r = *state = calloc(1, sizeof(*r));
	if (!r || tree_make(&r->tree) < 0)
		return -1;
	sem_init(&r->entered, 0, 0);
	sem_init(&r->released, 0, 0);
	return catalogue_open(&r->catalogue, NULL);
}

static int tear_down(void **state)
{
	struct rig *r = *state;
	int rc = tree_remove(&r->tree);
	catalogue_close(r->catalogue);
	buffer_free(&r->written);
	free(r);
	return rc;
}

static int write_range(void *context, const struct snapshot_range *range, const char *path,
		       struct error *err)
{
	struct rig *r = context;
	sem_post(&r->entered);
	if (r->is_slow)
		sem_wait(&r->released);
	buffer_printf(&r->written, "%" PRIu64 "-%" PRIu64, range->from_ns / MS, range->to_ns / MS);
	for (size_t i = 0; i < range->mark_count; i++)
		buffer_printf(&r->written, " | %" PRIu64 " %s", range->marks[i].time_ns / MS,
			      range->marks[i].words);
	buffer_add_byte(&r->written, '\n');

	struct folder_writer *w = NULL;
	int rc = folder_writer_open(&w, path, err);
	rc = rc < 0 ? rc : folder_writer_finish(w, err);
	folder_writer_close(w);
	return rc;
}

static void start(struct rig *r, const char *xml)
{
	struct error err;
	assert_int_equal(
		catalogue_add_text(r->catalogue, ORIGIN_APPENDED, "t.xml", xml, strlen(xml), &err),
		0);
	r->selection.items = r->items;
	for (const struct counter *c = NULL; (c = catalogue_next(r->catalogue, c));) {
		assert_null(c->fault);
		r->items[r->selection.count++].counter = c;
	}
	const struct keeper_config config = {
		.triggers = { .selection = &r->selection, .cpu_count = 2 },
		.store = { r->tree.root, UINT64_MAX, &r->log, 0 },
		.before_ns = 5000 * MS,
		.after_ns = 2000 * MS,
		.rate_limit_ns = 10000 * MS,
		.write = write_range,
		.context = r,
	};
	assert_int_equal(keeper_open(&r->keeper, &config, &err), 0);
	r->sink = keeper_sink(r->keeper);
	for (uint32_t i = 0; i < r->selection.count; i++) {
		const struct counter *c = r->items[i].counter;
		sink_call(&r->sink, series,
			  &(struct series){ i, threshold_kind_of(c), false, c->id, "", "", NULL });
	}
	sink_call(&r->sink, progress, 0);
}

static void put(struct rig *r, uint64_t ms, uint32_t series, uint32_t cpu, int64_t value)
{
	sink_call(&r->sink, progress, ms * MS);
	sink_call(&r->sink, sample, &(struct sample){ ms * MS, series, cpu, 0, value });
}

static void assert_written(struct rig *r, uint64_t end_ms, const char *expected)
{
	sink_call(&r->sink, progress, end_ms * MS);
	sink_call(&r->sink, end, end_ms * MS);
	keeper_close(r->keeper);
	assert_string_equal(buffer_text(&r->written), expected);
}

static void firings_join_and_each_trigger_has_its_own_rate_limit(void **state)
{
	struct rig *r = *state;
	start(r, "<event counter='ftrace_a' tracepoint='x/a' trigger_above='10'/>"
		 "<event counter='ftrace_b' tracepoint='x/b' trigger_above='0'/>");
	put(r, 6000, 0, 0, 10);
	put(r, 7100, 0, 0, 6);
	put(r, 7200, 0, 1, 5);
	put(r, 7300, 0, 1, 50);
	put(r, 9200, 0, 0, 12);
	put(r, 11000, 0, 0, 13);
	put(r, 12000, 1, 0, 1);
	put(r, 17200, 0, 0, 14);
	assert_written(r, 18000,
		       "2200-9200 | 7200 ftrace_a is 11 within 1 s, above 10"
		       " | 9200 ftrace_a is 12 within 1 s, above 10\n"
		       "7000-14000 | 12000 ftrace_b is 1 within 1 s, above 0\n"
		       "12200-18000 | 17200 ftrace_a is 14 within 1 s, above 10\n");

	struct snapshot_listing l;
	assert_int_equal(snapshot_listing_read(&l, r->tree.root, NULL), 0);
	assert_int_equal(l.list.items[0].info.firings, 2);
	assert_int_equal(l.list.items[1].info.suppressed, 1);
	assert_int_equal(l.list.items[2].info.suppressed, 0);
	snapshot_listing_free(&l);
}

static void a_level_is_one_value_on_whichever_cpu_it_is_set(void **state)
{
	struct rig *r = *state;
	start(r, "<event counter='ftrace_t' tracepoint='x/t' arg='t' class='absolute' units='C'"
		 " multiplier='0.001'/>"
		 "<event counter='FTRACE_T' trigger_above='85.5' trigger_below='-5'/>");
	put(r, 100, 0, 0, 85500);
	put(r, 200, 0, 0, 86000);
	put(r, 300, 0, 1, 87000);
	put(r, 400, 0, 1, -6000);
	put(r, 500, 0, 0, 88000);
	assert_written(
		r, 9000,
		"0-2200 | 200 ftrace_t is 86 C, above 85.5 C"
		" | 400 ftrace_t is -6 C, below -5 C | 500 ftrace_t is 88 C, above 85.5 C\n");
}

static void formulas_spans_and_silence_fire(void **state)
{
	struct rig *r = *state;
	start(r, "<event counter='ftrace_a' tracepoint='x/a' class='incident' trigger_below='1'/>"
		 "<event counter='ftrace_s' tracepoint='x/b' span_end='x/e' per_cpu='yes'"
		 " trigger_above='5ms'/>"
		 "<event counter='derived_d' formula='ftrace_a / 2' trigger_above='3'/>");
	put(r, 500, 0, 0, 6);
	put(r, 1500, 0, 1, 7);
	for (uint64_t ms = 5; ms <= 6; ms++) {
		const struct distribution d = { .count = 1, .min_ns = ms * MS, .max_ns = ms * MS };
		sink_call(&r->sink, progress, (2500 + ms) * MS);
		sink_call(&r->sink, timing, &(struct timing){ (2500 + ms) * MS, 1, 1, 1, 0, &d });
	}
	assert_written(r, 3500,
		       "0-3500 | 2000 derived_d is 3.5, above 3"
		       " | 2506 ftrace_s is 6 ms on CPU 1, above 5 ms"
		       " | 3000 ftrace_a is 0 within 1 s, below 1\n");
}

/* If the sink waited for the disk, this would never end. */
static void a_disk_that_stalls_holds_up_no_call_of_the_sink(void **state)
{
	struct rig *r = *state;
	r->is_slow = true;
	start(r, "<event counter='ftrace_a' tracepoint='x/a'/>");
	for (uint64_t ms = 0; ms < 70000; ms += 10000) {
		keeper_fire_by_hand(r->keeper, ms * MS);
		put(r, ms + 5000, 0, 0, 1);
		if (!ms)
			sem_wait(&r->entered);
	}
	for (int i = 0; i < 7; i++)
		sem_post(&r->released);
#define BY_HAND " taken by hand, with SIGUSR2\n"
	assert_written(r, 70000,
		       "0-2000 | 0" BY_HAND "5000-12000 | 10000" BY_HAND
		       "15000-22000 | 20000" BY_HAND "25000-32000 | 30000" BY_HAND
		       "35000-42000 | 40000" BY_HAND);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(firings_join_and_each_trigger_has_its_own_rate_limit),
		TEST(a_level_is_one_value_on_whichever_cpu_it_is_set),
		TEST(formulas_spans_and_silence_fire),
		TEST(a_disk_that_stalls_holds_up_no_call_of_the_sink),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

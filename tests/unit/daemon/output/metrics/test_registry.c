#include "tests/unit/unit.h"

#include "daemon/output/metrics/registry.h"
#include "daemon/output/metrics/spreads.h"
#include "support/array.h"

#define COUNTER(counter_id, unit, scale, each_cpu)                                        \
	{                                                                                 \
		.id = (counter_id), .description = "Back\\slash\nbreak", .units = (unit), \
		.multiplier = (scale), .per_cpu = (each_cpu)                              \
	}

static const struct counter counters[] = {
	COUNTER("ftrace_Hits", "", 1, true),
	COUNTER("ftrace_heat",
		"\xc2\xb0"
		"C",
		0.001, false),
	COUNTER("ftrace_a.count", "", 1, false),
	COUNTER("ftrace_a-count", "", 1, false),
	COUNTER("ftrace_some", "ms", 1, false),
	{ .id = "ftrace_size",
	  .description = "",
	  .units = "B",
	  .multiplier = 2,
	  .histogram = true },
};

static const struct group_key some_groups[] = { { "in", 4 }, { "out", 0 }, { OTHER_GROUP, 0 } };

static const struct selected items[] = {
	{ .counter = &counters[0] },
	{ .counter = &counters[1] },
	{ .counter = &counters[2] },
	{ .counter = &counters[3] },
	{ .counter = &counters[4], .groups = some_groups, .group_count = ARRAY_SIZE(some_groups) },
	{ .counter = &counters[5] },
};

struct fixture {
	struct machine_cpu cpus[3];
	struct machine machine;
	struct registry *registry;
	struct sink sink;
	uint32_t series_count;
	struct buffer page;
};

static int make_fixture(void **state)
{
	static const struct selection selection = { .items = items, .count = ARRAY_SIZE(items) };
	static const struct log quiet = { .level = LOG_LEVEL_ERROR };
	struct fixture *f = test_calloc(1, sizeof(*f));
	f->cpus[0].present = f->cpus[2].present = true;
	f->machine = (struct machine){ .cpu_count = 3, .cpus = f->cpus };
	*state = f;

	int rc = registry_open(&f->registry,
			       &(struct registry_config){ &selection, &f->machine, &quiet, 100 },
			       NULL);
	f->sink = registry_sink(f->registry);
	return rc;
}

static int free_fixture(void **state)
{
	struct fixture *f = *state;
	registry_close(f->registry);
	buffer_free(&f->page);
	test_free(f);
	return 0;
}

static uint32_t announce(struct fixture *f, struct series series)
{
	series.id = f->series_count++;
	series.group = series.group ? series.group : "";
	series.part = series.part ? series.part : "";
	sink_call(&f->sink, series, &series);
	return series.id;
}

static void put(struct fixture *f, uint32_t series, uint32_t cpu, int64_t value)
{
	const struct sample sample = { .series = series, .cpu = cpu, .value = value };
	sink_call(&f->sink, sample, &sample);
}

static const char *scrape(struct fixture *f)
{
	buffer_clear(&f->page);
	registry_write(f->registry, &f->page);
	return buffer_text(&f->page);
}

static void totals_start_at_zero_and_stay_exact(void **state)
{
	uint32_t hits =
		announce(*state, (struct series){ .counter = "ftrace_Hits", .is_unsigned = true });
	put(*state, hits, 2, INT64_MAX);
	put(*state, hits, 2, 2);
	assert_contains(scrape(*state),
			"# HELP gavial_ftrace_hits_total ftrace_Hits: Back\\\\slash\\\\x0abreak\n"
			"# TYPE gavial_ftrace_hits_total counter\n"
			"gavial_ftrace_hits_total{cpu=\"0\"} 0\n"
			"gavial_ftrace_hits_total{cpu=\"2\"} 9223372036854775809\n#");
	put(*state, hits, 2, (int64_t)UINT64_MAX);
	assert_contains(scrape(*state), "{cpu=\"2\"} 27670116110564327424\n");
}

static void a_gauge_is_scaled_and_absent_until_known(void **state)
{
	uint32_t heat = announce(*state, (struct series){ .counter = "ftrace_heat",
							  .kind = SERIES_LEVEL,
							  .group = "\"}\n\xff" });
	assert_contains(scrape(*state), "gavial_ftrace_heat_celsius gauge\n#");
	put(*state, heat, 0, 50000);
	put(*state, heat, 2, -1500);
	assert_contains(scrape(*state),
			"\ngavial_ftrace_heat_celsius{group=\"\\\"}\\\\x0a\\\\xff\"} -1.5\n");
}

static void a_histogram_is_cumulative_with_exact_bounds(void **state)
{
	struct fixture *f = *state;
	struct distribution durations = { 0 };
	const uint64_t spans_ns[] = { 0, 255, 256, 511, 512, 100000000000 };
	for (size_t i = 0; i < ARRAY_SIZE(spans_ns); i++)
		distribution_add(&durations, spans_ns[i]);

	const struct timing timing = {
		.series = announce(
			f, (struct series){ .counter = "ftrace_heat", .kind = SERIES_TIMING }),
		.durations = &durations,
	};
	sink_call(&f->sink, timing, &timing);
	distribution_free(&durations);
	put(f, announce(f, (struct series){ .counter = "ftrace_heat", .part = PART_DROPPED }), 0,
	    3);
	put(f, announce(f, (struct series){ .counter = "ftrace_heat", .part = "to:1" }), 0, 3);

	const char *page = scrape(f);
	assert_contains(page, "gavial_ftrace_heat_seconds_bucket{le=\"0.000000255\"} 2\n"
			      "gavial_ftrace_heat_seconds_bucket{le=\"0.000000511\"} 4\n");
	assert_contains(page, "{le=\"34.359738367\"} 5\n"
			      "gavial_ftrace_heat_seconds_bucket{le=\"+Inf\"} 6\n"
			      "gavial_ftrace_heat_seconds_sum 100.000001534\n"
			      "gavial_ftrace_heat_seconds_count 6\n");
	assert_contains(page, "\ngavial_ftrace_heat_dropped_total 3\n");
	assert_contains(page, "heat_percentiles_seconds{quantile=\"0.5\"} 2.56e-07\n");
	assert_null(strstr(page, "heat_to"));
}

static void put_values(struct fixture *f, uint32_t series, int64_t value, unsigned count)
{
	struct distribution d = { .is_signed = true };
	for (unsigned i = 0; i < count; i++)
		distribution_add(&d, (uint64_t)value);
	put(f, series, 0, value * count);
	const struct values values = { .series = series, .distribution = &d };
	sink_call(&f->sink, values, &values);
	distribution_free(&d);
}

static void percentiles_are_recent_and_buckets_are_not(void **state)
{
	struct fixture *f = *state;
	uint32_t series = announce(f, (struct series){ .counter = "ftrace_size", .group = "a,b" });
	assert_contains(scrape(f), "{group=\"a,b\",quantile=\"0.999\"} NaN\n");
	put_values(f, series, -3, 8);
	sink_call(&f->sink, progress, SPREAD_WINDOW_NS);
	put_values(f, series, 100, 2);
	assert_contains(
		scrape(f),
		"gavial_ftrace_size_percentiles_bytes{group=\"a,b\",quantile=\"0.5\"} -6\n"
		"gavial_ftrace_size_percentiles_bytes{group=\"a,b\",quantile=\"0.9\"} 200\n");

	sink_call(&f->sink, progress, 2 * SPREAD_WINDOW_NS);
	const char *page = scrape(f);
	assert_contains(page, "quantile=\"0.5\"} 200\n");
	assert_contains(page, "_percentiles_bytes_count{group=\"a,b\"} 10\n");
	assert_contains(page,
			"gavial_ftrace_size_values_bytes_bucket{group=\"a,b\",le=\"-4\"} 8\n"
			"gavial_ftrace_size_values_bytes_bucket{group=\"a,b\",le=\"254\"} 10\n"
			"gavial_ftrace_size_values_bytes_bucket{group=\"a,b\",le=\"+Inf\"} 10\n"
			"gavial_ftrace_size_values_bytes_sum{group=\"a,b\"} 352\n");
}

static void groups_past_the_limit_keep_the_sum_exact(void **state)
{
	for (char group[] = "0"; group[0] < '0' + 40; group[0]++)
		put(*state,
		    announce(*state, (struct series){ .counter = "ftrace_Hits", .group = group }),
		    0, 1);
	put(*state,
	    announce(*state, (struct series){ .counter = "ftrace_Hits", .group = OTHER_GROUP }), 0,
	    100);

	/* Three CPU numbers for each of 33 groups stay within 100 series. */
	const char *page = scrape(*state);
	assert_contains(page, "{cpu=\"0\",group=\"other\"} 107\n");
	assert_contains(page, "\ngavial_folded_groups_total 7\n");
}

static void only_chosen_groups_are_served(void **state)
{
	const char *const groups[] = { "in", "out", "new" };
	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		put(*state,
		    announce(*state,
			     (struct series){ .counter = "ftrace_some", .group = groups[i] }),
		    1, 20);
	assert_contains(scrape(*state),
			"counter\ngavial_ftrace_some_seconds_total{group=\"in\"} 0.02\n#");
}

static void a_name_is_never_served_twice(void **state)
{
	put(*state,
	    announce(*state, (struct series){ .counter = "ftrace_a.count", .kind = SERIES_LEVEL }),
	    0, 1);
	put(*state,
	    announce(*state, (struct series){ .counter = "ftrace_a-count", .kind = SERIES_LEVEL }),
	    0, 2);
	const char *page = scrape(*state);
	assert_contains(page, "\ngavial_ftrace_a_count_value 1\n# HELP gavial_build_info");
	assert_contains(page, "gavial_notices_total{kind=\"source_failed\"} 1\n");
}

#define fixture_test(name) cmocka_unit_test_setup_teardown(name, make_fixture, free_fixture)

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(totals_start_at_zero_and_stay_exact),
		fixture_test(a_gauge_is_scaled_and_absent_until_known),
		fixture_test(a_histogram_is_cumulative_with_exact_bounds),
		fixture_test(percentiles_are_recent_and_buckets_are_not),
		fixture_test(groups_past_the_limit_keep_the_sum_exact),
		fixture_test(only_chosen_groups_are_served),
		fixture_test(a_name_is_never_served_twice),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <math.h>
#include <strings.h>

#include "events/formulas/formula_windows.h"
#include "tests/unit/unit.h"

#define TRACED .source = COUNTER_TRACE, .multiplier = 1
#define FORMULA(name, text)                                      \
	{                                                        \
		.id = (name), .formula = (text), .multiplier = 1 \
	}

enum {
	BYTES,
	CALLS,
	POLLED,
	HEAT,
	DEPTH,
	TIME
};

static const struct counter counters[] = {
	[BYTES] = { "bytes", TRACED, .class = COUNTER_INCIDENT, .group_by = "dev" },
	[CALLS] = { "calls", TRACED, .class = COUNTER_INCIDENT, .group_by = "dev" },
	[POLLED] = { "polled", .class = COUNTER_DELTA, .multiplier = 1 },
	[HEAT] = { "heat", .class = COUNTER_ABSOLUTE, .multiplier = 0.5 },
	[DEPTH] = { "depth", TRACED, .class = COUNTER_ABSOLUTE, .group_by = "dev",
		    .in_flight = true },
	[TIME] = { "time", TRACED, .class = COUNTER_INCIDENT, .measure = MEASURE_TIME },
	{ "errors", TRACED, .class = COUNTER_INCIDENT, .group_by = "dev,error" },
	{ "percent", .formula = "bytes[A] / bytes", .multiplier = 100 },
	FORMULA("ping", "1 + pong"),
	FORMULA("pong", "2 * PING"),
	FORMULA("x8", "calls+calls+calls+calls+calls+calls+calls+calls"),
	FORMULA("x64", "x8+x8+x8+x8+x8+x8+x8+x8"),
};

static const struct counter *find(const void *context, const char *name)
{
	(void)context;
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		if (strcasecmp(counters[i].id, name) == 0)
			return &counters[i];
	return NULL;
}

static double value_of(const struct formula_totals *t, const char *text, const char *group,
		       uint32_t cpu, uint64_t to_ns)
{
	const struct counter derived = FORMULA("derived", text);
	struct expression e = { 0 };
	assert_int_equal(formula_compile(&e, &derived, find, NULL, NULL, NULL), 0);
	double value = formula_totals_value(t, &e, group, cpu, to_ns);
	expression_free(&e);
	return value;
}

/* A series' id is ten times its counter's, plus 0 for the group "a" or none, or 1 for "b". */
static void watch_all(struct formula_totals *t)
{
	for (uint32_t i = BYTES; i <= TIME; i++) {
		const struct counter *c = &counters[i];
		struct series s = { .id = 10 * i, .group = c->group_by ? "a" : "", .part = "" };
		s.kind = c->class == COUNTER_ABSOLUTE ? SERIES_LEVEL : SERIES_AMOUNT;
		assert_true(formula_totals_watch(t, &s, c));
		s.id++;
		s.group = "b";
		assert_true(!c->group_by || formula_totals_watch(t, &s, c));
	}
}

#define SAMPLE(time_ns, series, cpu, value)            \
	&(struct sample)                               \
	{                                              \
		(time_ns), (series), (cpu), 0, (value) \
	}

static void names_stand_for_totals(void **state)
{
	struct formula_totals t = { .cpu_count = 2 };
	(void)state;
	watch_all(&t);
	formula_totals_add(&t, SAMPLE(0, 10 * BYTES, 0, 100), 1);
	formula_totals_add(&t, SAMPLE(0, 10 * CALLS, 0, 1), 1);
	formula_totals_add(&t, SAMPLE(5, 10 * BYTES + 1, 1, 300), 1);
	formula_totals_add(&t, SAMPLE(5, 10 * CALLS + 1, 1, 15), 1);
	formula_totals_add(&t, SAMPLE(5, 10 * POLLED, 0, 50), 1);
	formula_totals_add(&t, SAMPLE(5, 10 * TIME, 1, 90), 3);

	assert_true(value_of(&t, "bytes / calls", "", NO_CPU, 10) == 25);
	assert_true(value_of(&t, "bytes / calls", "b", NO_CPU, 10) == 20);
	assert_true(value_of(&t, "bytes / calls", "", 0, 10) == 100);
	assert_true(isnan(value_of(&t, "bytes / calls", "b", 0, 10)));
	assert_true(value_of(&t, "bytes / polled", "b", 1, 10) == 6);
	assert_true(value_of(&t, "percent + bytes[c]", "", NO_CPU, 10) == 25);
	assert_true(value_of(&t, "time / time.count / elapsed_ns", "", NO_CPU, 10) == 3);
	formula_totals_free(&t);
}

static void add_group(struct formula_totals *t, size_t counter, const char *group, const char *name,
		      int64_t value)
{
	const struct series s = {
		.id = (uint32_t)t->inputs.count, .group = group, .group_name = name, .part = ""
	};
	assert_true(formula_totals_watch(t, &s, &counters[counter]));
	formula_totals_add(t, SAMPLE(0, s.id, 0, value), 1);
}

static void a_group_goes_by_its_label_or_its_name(void **state)
{
	struct formula_totals t = { .cpu_count = 1 };
	(void)state;
	add_group(&t, CALLS, "8,-9", "lseek,EBADF", 7);
	add_group(&t, CALLS, "other", NULL, 0);
	assert_true(value_of(&t, "calls[lseek,ebadf] * calls[8,-9]", "", NO_CPU, 10) == 49);
	assert_true(value_of(&t, "calls[read,EBADF]", "", NO_CPU, 10) == 0);
	formula_totals_free(&t);
}

static void a_group_that_may_have_overflowed_has_no_value(void **state)
{
	struct formula_totals t = { .cpu_count = 2 };
	(void)state;
	add_group(&t, BYTES, "a", NULL, 10);
	add_group(&t, BYTES, "other", NULL, 60);
	add_group(&t, CALLS, "a", NULL, 2);
	add_group(&t, CALLS, "other", NULL, 3);
	add_group(&t, DEPTH, "c", NULL, 1);
	assert_true(value_of(&t, "bytes / calls", "other", NO_CPU, 10) == 20);

	add_group(&t, CALLS, "b", NULL, 5);
	assert_true(value_of(&t, "bytes / calls", "", NO_CPU, 10) == 7);
	assert_true(value_of(&t, "bytes / calls", "a", NO_CPU, 10) == 5);
	assert_true(isnan(value_of(&t, "bytes / calls", "b", NO_CPU, 10)));
	assert_true(isnan(value_of(&t, "bytes / calls", "other", NO_CPU, 10)));
	assert_true(isnan(value_of(&t, "bytes[b]", "", NO_CPU, 10)));
	assert_true(value_of(&t, "bytes[b]", "", 1, 10) == 0);
	assert_true(value_of(&t, "bytes[other]", "", NO_CPU, 10) == 60);
	formula_totals_free(&t);
}

static void groups_of_unequal_keys_are_not_followed(void **state)
{
	const struct counter derived[] = { FORMULA("x", "bytes / calls"),
					   FORMULA("y", "bytes / errors") };
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(derived); i++) {
		struct expression e = { 0 };
		assert_int_equal(formula_compile(&e, &derived[i], find, NULL, NULL, NULL), 0);
		assert_int_equal(formula_follows_groups(&e, &counters[BYTES]), i == 0);
		expression_free(&e);
	}
}

static void a_level_is_its_mean_over_time(void **state)
{
	struct formula_totals t = { .cpu_count = 2 };
	(void)state;
	watch_all(&t);
	assert_true(isnan(value_of(&t, "heat", "", NO_CPU, 60)));
	formula_totals_add(&t, SAMPLE(60, 10 * HEAT, 0, 20), 1);
	formula_totals_add(&t, SAMPLE(90, 10 * HEAT, 1, 100), 1);
	formula_totals_add(&t, SAMPLE(50, 10 * DEPTH, 0, 4), 1);
	formula_totals_add(&t, SAMPLE(75, 10 * DEPTH + 1, 0, 2), 1);
	assert_true(value_of(&t, "heat", "", NO_CPU, 100) == 20);
	assert_true(value_of(&t, "depth", "", NO_CPU, 100) == 2.5);

	formula_totals_restart(&t, 100);
	assert_true(value_of(&t, "heat + depth", "", NO_CPU, 200) == 56);
	formula_totals_free(&t);
}

struct readings {
	double values[8];
	uint64_t ends_ns[8];
	size_t count;
};

static void read_window(void *context, const struct formula_totals *totals, uint64_t to_ns)
{
	struct readings *r = context;
	assert_true(r->count < ARRAY_SIZE(r->values));
	r->ends_ns[r->count] = to_ns;
	r->values[r->count++] = value_of(totals, "bytes + polled", "", NO_CPU, to_ns);
}

static void each_window_has_its_own_values(void **state)
{
	struct readings r = { 0 };
	struct formula_windows w = { .totals = { 1, .from_ns = 100, .earliest_ns = 100 },
				     .width_ns = 100,
				     .end_ns = UINT64_MAX,
				     .ended = read_window,
				     .context = &r };
	(void)state;
	watch_all(&w.totals);
	formula_windows_add(&w, SAMPLE(99, 10 * BYTES, 0, 1000), 1);
	formula_windows_add(&w, SAMPLE(410, 10 * BYTES, 0, 8), 1);
	formula_windows_add(&w, SAMPLE(200, 10 * BYTES + 1, 0, 4), 1);
	formula_windows_add(&w, SAMPLE(100, 10 * BYTES, 0, 1), 1);
	formula_windows_advance(&w, 200);
	formula_windows_add(&w, SAMPLE(200, 10 * POLLED, 0, 2), 1);
	formula_windows_advance(&w, 301);
	assert_int_equal(r.count, 2);
	formula_windows_finish(&w, 450);

	const struct readings expected = { { 3, 4, 0, 8 }, { 200, 300, 400, 450 }, 4 };
	assert_memory_equal(&r, &expected, sizeof(r));
	formula_windows_free(&w);
}

static void misuses_are_refused(void **state)
{
	static const char *const cases[][2] = {
		{ "1 + ping", "cycle: ping needs pong needs ping" },
		{ "x64+x64+x64+x64+x64", "more than 512" },
		{ "heat[a]", "heat has no groups" },
		{ "bytes.count", "no spans to count" },
		{ "time.p99", "has no .p99" },
		{ "percent[a]", "used whole" },
		{ "nothing", "no counter called nothing" },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct counter derived = FORMULA("derived", cases[i][0]);
		struct expression e = { 0 };
		struct error err;
		assert_true(formula_compile(&e, &derived, find, NULL, NULL, &err) < 0);
		assert_non_null(strstr(err.text, cases[i][1]));
		expression_free(&e);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_stand_for_totals),
		cmocka_unit_test(a_group_goes_by_its_label_or_its_name),
		cmocka_unit_test(a_group_that_may_have_overflowed_has_no_value),
		cmocka_unit_test(groups_of_unequal_keys_are_not_followed),
		cmocka_unit_test(a_level_is_its_mean_over_time),
		cmocka_unit_test(each_window_has_its_own_values),
		cmocka_unit_test(misuses_are_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

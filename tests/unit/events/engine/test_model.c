/*
 * The engine against a plain model, on random scenarios. GAVIAL_SEED names the first seed, and
 * GAVIAL_RUNS says how many to try.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/arena.h"
#include "support/array.h"
#include "tests/unit/events/model.h"
#include "tests/unit/events/playback.h"
#include "tests/unit/unit.h"

#define DEFAULT_RUNS 600
#define DEFAULT_GROUPS 64
#define KEY_BYTES (2 * LONGEST_NAME + 100)

/* high * 2^32 + low, which holds any sum here, and orders signed and unsigned values alike. */
struct number {
	int64_t high;
	uint32_t low;
};

/* What one series has for one CPU, thread and time. */
struct row {
	char key[KEY_BYTES];
	size_t arrival;
	const struct entry *entry; /* NULL for a part beside the main one */
	uint64_t count;
	struct number sum, min, max, last;
	uint64_t last_ns;
	uint64_t histogram; /* a checksum */
	bool is_values;	    /* of a histogram, not its samples */
};

typedef ARRAY(struct row) row_list;

struct trial {
	uint64_t seed;
	struct scenario scenario;
	ARRAY(struct series) series;
	struct arena names;
	row_list expected, found;
	uint64_t newest_ns, lost_in_series, lost_in_notices;
	bool remarked[MOST_ENTRIES];
	ARRAY(const char *) seen_groups; /* by the model, of the entry in hand */
};

static struct number number_of(uint64_t bits, bool is_negative)
{
	return (struct number){ (int64_t)(bits >> 32) - (is_negative ? INT64_C(1) << 32 : 0),
				(uint32_t)bits };
}

static bool is_less(struct number a, struct number b)
{
	return a.high != b.high ? a.high < b.high : a.low < b.low;
}

static bool is_level(const struct entry *e)
{
	return e && e->class == ABSOLUTE;
}

static bool is_timed(const struct entry *e)
{
	return e && e->kind == SPAN && !e->in_flight;
}

/* Without bins, a stay is cut wherever a round ends. */
static bool has_no_times(const struct scenario *s, const struct entry *e)
{
	return s->unsteady || (e && e->residency && !s->resolution_ns);
}

static bool is_binned(const struct scenario *s, const struct entry *e)
{
	return s->resolution_ns && (s->bin_levels || !is_level(e));
}

static struct row *add_row(struct trial *t, row_list *rows, const struct outcome *o,
			   uint64_t stamp_ns)
{
	const struct scenario *s = &t->scenario;
	const struct entry *e = *o->part ? NULL : &s->entries[o->entry];
	struct number value = number_of(o->value, o->is_negative);
	struct row row = {
		"", rows->count, e, 1, value, value, value, value, o->time_ns, 0, false
	};

	/* A single span has its thread even without proc. */
	bool loses_thread = s->unsteady && !(e && e->proc);
	if (is_level(e) && is_binned(s, e))
		stamp_ns -= stamp_ns % s->resolution_ns;
	snprintf(row.key, sizeof(row.key), "entry %zu [%s] .%s cpu %u tid %d at %" PRIu64, o->entry,
		 o->group, o->part, o->cpu, loses_thread ? 0 : (int)o->tid,
		 has_no_times(s, e) ? 0 : stamp_ns);
	assert_true(array_push(rows, row));
	return &rows->items[rows->count - 1];
}

/* The engine's side. */

static void on_series(void *context, const struct series *series)
{
	struct trial *t = context;
	struct series copy = *series;
	copy.counter = arena_copy(&t->names, series->counter);
	copy.group = arena_copy(&t->names, series->group);
	copy.part = arena_copy(&t->names, series->part);
	assert_int_equal(series->id, t->series.count);
	assert_true(array_push(&t->series, copy));
}

static void on_time(void *context, uint64_t time_ns)
{
	struct trial *t = context;
	assert_in_range(time_ns, t->newest_ns, t->scenario.end_ns);
	t->newest_ns = time_ns;
}

static struct row *add_found(struct trial *t, const struct sample *sample)
{
	assert_true(sample->series < t->series.count);
	const struct series *series = &t->series.items[sample->series];
	struct outcome o = { .entry = (size_t)(*series->counter - '0'),
			     .group = series->group,
			     .part = series->part,
			     .cpu = sample->cpu,
			     .tid = sample->tid,
			     .time_ns = sample->time_ns,
			     .value = (uint64_t)sample->value,
			     .is_negative = sample->value < 0 && !series->is_unsigned };
	struct row *row = add_row(t, &t->found, &o, sample->time_ns);

	/* A bin must read the same in a plain frame, whose values are signed. */
	if (t->scenario.resolution_ns && !is_level(row->entry))
		assert_int_equal(o.is_negative, sample->value < 0);
	return row;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct trial *t = context;
	on_time(t, sample->time_ns);
	if (sample->series)
		add_found(t, sample);
	else
		t->lost_in_series += (uint64_t)sample->value;
}

/* A bucket holds the values that share a sign and their first seven bits. */
static uint64_t bucket_weight(uint64_t value, bool is_negative)
{
	uint64_t size = is_negative ? -value : value;
	uint64_t shift = 0;
	while (size >> shift >= 128)
		shift++;
	uint64_t bucket = 1 + is_negative + 2 * (size >> shift) + 256 * shift;
	return bucket * bucket * bucket;
}

static void mark_as_values(struct row *row)
{
	size_t length = strlen(row->key);
	snprintf(row->key + length, sizeof(row->key) - length, " values");
	row->is_values = true;
}

static void take_distribution(struct row *row, const struct distribution *d)
{
	struct wide min = distribution_percentile(d, 0), max = distribution_percentile(d, 1000);
	row->count = d->count;
	row->min = number_of(min.low, wide_is_negative(min));
	row->max = number_of(max.low, wide_is_negative(max));
	for (size_t i = 0; i < d->bucket_count; i++)
		row->histogram += d->buckets[i].count *
				  bucket_weight(distribution_key_least(d->buckets[i].key).low,
						d->buckets[i].key < 0);
}

static void on_timing(void *context, const struct timing *timing)
{
	const struct distribution *d = timing->durations;
	const struct sample sample = { timing->time_ns, timing->series, timing->cpu, timing->tid,
				       (int64_t)d->sum_ns };
	on_time(context, timing->time_ns);
	take_distribution(add_found(context, &sample), d);
}

static void on_values(void *context, const struct values *values)
{
	const struct sample sample = { values->time_ns, values->series, values->cpu, values->tid,
				       0 };
	on_time(context, values->time_ns);
	struct row *row = add_found(context, &sample);
	mark_as_values(row);
	take_distribution(row, values->distribution);
}

/* No scenario gives cause for any other kind. */
static void on_notice(void *context, const struct notice *notice)
{
	struct trial *t = context;
	if (notice->kind == NOTICE_LOST_EVENTS)
		t->lost_in_notices += notice->count;
	else if (notice->kind == NOTICE_REMARK && strstr(notice->text, "values beyond"))
		t->remarked[*notice->text - '0'] = true;
	else if (notice->kind != NOTICE_REMARK &&
		 !(notice->kind == NOTICE_COARSENED && t->scenario.unsteady))
		fail_msg("a notice of kind %d: %s", notice->kind, notice->text);
}

/* The model's side. */

static bool has_group(const struct trial *t, size_t entry, const char *group)
{
	for (size_t i = 1; i < t->series.count; i++)
		if ((size_t)(*t->series.items[i].counter - '0') == entry &&
		    strcmp(t->series.items[i].group, group) == 0)
			return true;
	return false;
}

static void note_group(struct trial *t, const char *group)
{
	for (size_t i = 0; i < t->seen_groups.count; i++)
		if (strcmp(t->seen_groups.items[i], group) == 0)
			return;
	if (*group && strcmp(group, "other") != 0)
		assert_true(array_push(&t->seen_groups, arena_copy(&t->names, group)));
}

static uint64_t stamp_of(const struct scenario *s, const struct entry *e, uint64_t time_ns)
{
	if (!s->resolution_ns || is_level(e))
		return time_ns;
	uint64_t start_ns = time_ns / s->resolution_ns * s->resolution_ns;
	if (!e || e->class == INCIDENT)
		return start_ns;
	return start_ns + s->resolution_ns < s->end_ns ? start_ns + s->resolution_ns : s->end_ns;
}

static void on_outcome(void *argument, const struct outcome *outcome)
{
	struct trial *t = argument;
	const struct scenario *s = &t->scenario;
	const struct entry *e = *outcome->part ? NULL : &s->entries[outcome->entry];
	struct outcome o = *outcome;
	bool is_span = is_timed(e);
	bool has_thread = !*o.part && (s->entries[o.entry].proc || (is_span && !s->resolution_ns));

	/* Which groups get the places depends on the order of draining; how many does not. */
	note_group(t, o.group);
	if (*o.group && !has_group(t, o.entry, o.group))
		o.group = "other";
	if (!has_thread)
		o.tid = 0;

	struct row *row = add_row(t, &t->expected, &o, stamp_of(s, e, o.time_ns));
	row->histogram = is_span ? bucket_weight(o.value, false) : 0;
	if (e && e->histogram) {
		row = add_row(t, &t->expected, &o, stamp_of(s, e, o.time_ns));
		mark_as_values(row);
		row->histogram = bucket_weight(o.value, o.is_negative);
	}
}

static void run_model(struct trial *t, size_t entry)
{
	t->seen_groups.count = 0;
	model_run(&t->scenario, entry, on_outcome, t);

	size_t limit = t->scenario.entries[entry].max_groups;
	size_t seen = t->seen_groups.count;
	size_t named = 0;
	limit = limit ? limit : DEFAULT_GROUPS;
	for (size_t i = 0; i < seen; i++)
		named += has_group(t, entry, t->seen_groups.items[i]);
	assert_int_equal(named, seen < limit ? seen : limit);
	assert_int_equal(t->remarked[entry], seen > limit);
}

/* The comparison. */

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;
	int order = strcmp(a->key, b->key);
	return order ? order : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static void join_row(struct row *into, const struct row *row)
{
	uint64_t low = (uint64_t)into->sum.low + row->sum.low;
	into->sum = (struct number){ into->sum.high + row->sum.high + (int64_t)(low >> 32),
				     (uint32_t)low };
	into->count += row->count;
	into->histogram += row->histogram;
	into->min = is_less(row->min, into->min) ? row->min : into->min;
	into->max = is_less(into->max, row->max) ? row->max : into->max;
	into->last = row->last;
	into->last_ns = row->last_ns;
}

static void join_equal_keys(row_list *rows)
{
	size_t kept = 0;
	if (rows->count)
		qsort(rows->items, rows->count, sizeof(rows->items[0]), compare_rows);
	for (size_t i = 0; i < rows->count; i++) {
		if (kept && strcmp(rows->items[kept - 1].key, rows->items[i].key) == 0)
			join_row(&rows->items[kept - 1], &rows->items[i]);
		else
			rows->items[kept++] = rows->items[i];
	}
	rows->count = kept;
}

static void print_number(FILE *out, const char *label, struct number n)
{
	fprintf(out, ", %s %" PRId64 " * 2^32 + %" PRIu32, label, n.high, n.low);
}

/* Only what is promised for the row's kind. The caller frees it. */
static char *describe(const struct scenario *s, const struct row *row)
{
	const struct entry *e = row->entry;
	bool is_spread = row->is_values || is_timed(e);
	bool has_last = is_level(e) && !row->is_values;
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	fputs(row->key, out);
	if (!is_level(e) && !row->is_values)
		print_number(out, "sum", row->sum);
	if (is_spread || (!is_binned(s, e) && !has_no_times(s, e)))
		fprintf(out, ", count %" PRIu64 ", histogram %" PRIu64, row->count, row->histogram);
	if (is_spread || is_level(e)) {
		print_number(out, "min", row->min);
		print_number(out, "max", row->max);
	}
	if (has_last)
		print_number(out, "last", row->last);
	if (has_last && !s->unsteady)
		fprintf(out, " at %" PRIu64, row->last_ns);
	fclose(out);
	return text;
}

static void compare(struct trial *t)
{
	const struct scenario *s = &t->scenario;
	join_equal_keys(&t->expected);
	join_equal_keys(&t->found);
	for (size_t i = 0; i < t->expected.count && i < t->found.count; i++) {
		char *expected = describe(s, &t->expected.items[i]);
		char *found = describe(s, &t->found.items[i]);
		assert_string_equal(expected, found);
		free(expected);
		free(found);
		if (is_level(t->found.items[i].entry) && !t->found.items[i].is_values &&
		    !s->unsteady)
			assert_in_range(t->found.items[i].count, 1, 3);
	}
	assert_int_equal(t->expected.count, t->found.count);

	uint64_t lost = 0;
	for (size_t i = 0; i < s->step_count; i++)
		lost += s->steps[i].event == LOSS ? s->steps[i].numbers[KEY] : 0;
	assert_int_equal(t->lost_in_series, lost);
	assert_int_equal(t->lost_in_notices, lost);
}

static void clear_trial(struct trial *t)
{
	arena_free(&t->names);
	free(t->series.items);
	free(t->expected.items);
	free(t->found.items);
	free(t->seen_groups.items);
	memset(t, 0, sizeof(*t));
}

static uint64_t setting(const char *name, uint64_t otherwise)
{
	const char *text = getenv(name);
	return text ? strtoull(text, NULL, 10) : otherwise;
}

static void the_engine_agrees_with_the_model(void **state)
{
	static const struct sink_ops ops = { .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .values = on_values,
					     .notice = on_notice,
					     .progress = on_time };
	struct trial *t = *state;
	uint64_t first = setting("GAVIAL_SEED", 1);

	for (uint64_t run = 0; run < setting("GAVIAL_RUNS", DEFAULT_RUNS); run++) {
		t->seed = first + run;
		scenario_make(&t->scenario, t->seed);
		playback_run(&t->scenario, (struct sink){ &ops, t });
		for (size_t i = 0; i < t->scenario.entry_count; i++)
			run_model(t, i);
		compare(t);
		clear_trial(t);
	}
}

static int set_up(void **state)
{
	*state = calloc(1, sizeof(struct trial));
	return !*state;
}

/* A trial that has not been cleared is one that failed. */
static int tear_down(void **state)
{
	struct trial *t = *state;
	if (t->scenario.cpu_count)
		print_error("To repeat this: GAVIAL_SEED=%" PRIu64 " GAVIAL_RUNS=1\n", t->seed);
	clear_trial(t);
	free(t);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(the_engine_agrees_with_the_model, set_up,
						tear_down),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "host/commands/report/rows.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/results/percentiles.h"
#include "host/stream/series.h"
#include "host/text/terminal.h"
#include "support/clock.h"

static int compare_counters(const struct counter *a, const struct counter *b)
{
	int order = strcasecmp(a->id, b->id);
	return order ? order : ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static int compare_rows(const void *left, const void *right)
{
	const struct counter_rows *a = left;
	const struct counter_rows *b = right;
	return compare_counters(a->counter, b->counter);
}

static int compare_series(const void *left, const void *right)
{
	const struct stream_series *a = *(const struct stream_series *const *)left;
	const struct stream_series *b = *(const struct stream_series *const *)right;
	int order = compare_counters(a->counter, b->counter);
	if (!order)
		order = strverscmp(a->series.part, b->series.part);
	if (!order && a->counter->residency)
		order = strverscmp(a->series.group, b->series.group);
	return order ? order : (a->series.id > b->series.id) - (a->series.id < b->series.id);
}

static bool is_wanted(const struct counter *counter, char *const *patterns, size_t pattern_count)
{
	for (size_t i = 0; i < pattern_count; i++)
		if (fnmatch(patterns[i], counter->id, FNM_CASEFOLD) == 0)
			return true;
	return !pattern_count;
}

/* Both arrays are in the same order of counters. */
static void attach_series(struct rows *r)
{
	size_t next = 0;
	for (size_t i = 0; i < r->counters.count; i++) {
		struct counter_rows *c = &r->counters.items[i];
		for (; next < r->series.count && r->series.items[next]->counter == c->counter;
		     next++) {
			if (!c->series_count++)
				c->series = &r->series.items[next];
			c->main_count += !*r->series.items[next]->series.part;
		}
	}
}

static bool is_exact(const struct counter_rows *c)
{
	for (size_t i = 0; i < c->series_count; i++)
		if (c->series[i]->narrowed.why_inexact)
			return false;
	return true;
}

static bool set_inexact_aside(struct rows *r)
{
	size_t kept = 0;
	for (size_t i = 0; i < r->counters.count; i++) {
		if (is_exact(&r->counters.items[i]))
			r->counters.items[kept++] = r->counters.items[i];
		else if (!array_push(&r->inexact, r->counters.items[i]))
			return false;
	}
	r->counters.count = kept;
	return true;
}

int rows_gather(struct rows *r, const struct stream *stream, const struct totals *totals,
		char *const *patterns, size_t pattern_count, struct error *err)
{
	*r = (struct rows){ .stream = stream, .totals = totals };
	for (size_t i = 0; i < stream_counter_count(stream); i++) {
		struct counter_rows c = { .counter = stream_counter(stream, i) };
		if (is_wanted(c.counter, patterns, pattern_count) && !array_push(&r->counters, c))
			return error_no_memory(err);
	}
	for (uint32_t id = 0; id < stream_series_count(stream); id++) {
		const struct stream_series *s = stream_series(stream, id);
		if (is_wanted(s->counter, patterns, pattern_count) && !array_push(&r->series, s))
			return error_no_memory(err);
	}
	if (r->counters.count)
		qsort(r->counters.items, r->counters.count, sizeof(*r->counters.items),
		      compare_rows);
	if (r->series.count)
		qsort(r->series.items, r->series.count, sizeof(const struct stream_series *),
		      compare_series);
	attach_series(r);
	if (!set_inexact_aside(r))
		return error_no_memory(err);
	return formulas_gather(&r->formulas, stream, totals, stream_info(stream)->duration_ns,
			       stream_span_ns(stream), err);
}

void rows_free(struct rows *r)
{
	free(r->counters.items);
	free(r->inexact.items);
	free(r->series.items);
	formulas_free(&r->formulas);
}

bool rows_add_up(const struct counter_rows *c)
{
	return c->main_count && c->series[0]->series.kind != SERIES_LEVEL;
}

struct wide rows_sum(const struct rows *r, const struct counter_rows *c, uint32_t cpu)
{
	struct wide sum = { 0 };
	for (size_t i = 0; i < c->main_count; i++)
		wide_add(&sum, totals_of(r->totals, c->series[i]->series.id, cpu)->sum);
	return sum;
}

double rows_rate(const struct rows *r, struct wide sum)
{
	uint64_t duration_ns = stream_span_ns(r->stream);
	return duration_ns ? wide_to_double(sum) * (double)NS_PER_S / (double)duration_ns : NAN;
}

static struct wide size_of(const struct total *total)
{
	return total->has_level ? total->last : total->sum;
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread_total *a = left;
	const struct thread_total *b = right;
	int order = wide_less(size_of(&a->total), size_of(&b->total)) -
		    wide_less(size_of(&b->total), size_of(&a->total));
	return order ? order : (a->key > b->key) - (a->key < b->key);
}

struct thread_total *rows_threads(const struct rows *r, const struct stream_series *s,
				  size_t *count)
{
	const struct thread_total *threads;
	*count = totals_threads(r->totals, s->series.id, &threads);
	struct thread_total *sorted = *count ? malloc(*count * sizeof(*sorted)) : NULL;
	if (!sorted) {
		if (*count)
			terminal_out_of_memory();
		*count = 0;
		return NULL;
	}
	size_t kept = 0;
	for (size_t i = 0; i < *count; i++)
		if (threads[i].total.has_level || !wide_is_zero(threads[i].total.sum))
			sorted[kept++] = threads[i];
	*count = kept;
	qsort(sorted, *count, sizeof(*sorted), compare_threads);
	return sorted;
}

struct number rows_show(const struct stream_series *s, struct wide value)
{
	if (s->series.kind == SERIES_TIMING)
		return number_duration(wide_to_u64(value));
	return series_is_scaled(s) ? scaled_text(s->counter, value) : number_wide(value);
}

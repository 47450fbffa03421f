/* rows.h: the series of a capture, gathered under their counters in the order of a report. */
#pragma once

#include "host/results/formulas.h"
#include "host/results/totals.h"
#include "host/text/number.h"
#include "support/array.h"

struct counter_rows {
	const struct counter *counter;
	/* Its main series come first, and then its parts. */
	const struct stream_series *const *series;
	size_t series_count;
	size_t main_count;
};

struct rows {
	const struct stream *stream;
	const struct totals *totals;
	ARRAY(struct counter_rows) counters; /* by name */
	ARRAY(struct counter_rows) inexact; /* those that the narrowing spoils stand here instead */
	ARRAY(const struct stream_series *) series;
	struct formulas formulas;
};

/* With patterns, only the counters that match one of them, as globs in any letter case. */
int rows_gather(struct rows *r, const struct stream *stream, const struct totals *totals,
		char *const *patterns, size_t pattern_count, struct error *err);
void rows_free(struct rows *r);

/* Whether the counter has main series, and they add up: amounts, or the nanoseconds of spans. */
bool rows_add_up(const struct counter_rows *c);

/* The sum of those, for one CPU or NO_CPU. */
struct wide rows_sum(const struct rows *r, const struct counter_rows *c, uint32_t cpu);

/* With the counter's multiplier, or as a time. */
struct number rows_show(const struct stream_series *s, struct wide value);

/* Not finite for a capture of no length. */
double rows_rate(const struct rows *r, struct wide sum);

/* The threads that added to a series, the largest first. The caller frees the result, which may be
 * NULL. */
struct thread_total *rows_threads(const struct rows *r, const struct stream_series *s,
				  size_t *count);

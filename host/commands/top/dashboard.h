/* dashboard.h: what `gavial top` shows: for each series its latest interval, and those before. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/results/totals.h"
#include "host/stream/stream.h"
#include "host/text/number.h"
#include "support/array.h"

#define DASHBOARD_HISTORY 120

/*
 * A reading is an amount per second, a level, spans' nanoseconds per second, or a mean latency.
 * The counter's multiplier has been applied. NAN means that there is none.
 */
struct dashboard_row {
	const struct stream_series *series;
	const char *label;
	bool is_sum; /* of its counter's groups, of which `series` is the first */
	double now;
	double *per_cpu; /* NULL if its CPUs mean nothing, or until it is active */
	double history[DASHBOARD_HISTORY]; /* the oldest first; the last is `now` */
	struct wide sum;		   /* since the start, as sent */
	double spans_per_second;
	struct distribution distribution; /* of the interval's spans, or of a histogram's values */
	bool is_active;			  /* it has had a value */
};

struct dashboard {
	struct stream *stream;
	struct totals *totals;
	uint64_t interval_ns;
	bool is_paused; /* the interval stays open, so nothing is missed */

	ARRAY(struct dashboard_row) rows;
	uint64_t intervals;
	uint64_t shown_ns; /* where the latest ended */
	bool out_of_memory;
};

/* It becomes a sink of the stream, so it must not move. Call dashboard_free() in any case. */
int dashboard_init(struct dashboard *b, struct stream *stream, uint64_t interval_ns,
		   struct error *err);
void dashboard_free(struct dashboard *b);

/* NAN for a level, which has no total. */
double dashboard_total(const struct dashboard_row *row);

/* With units: "12.3 kB/s", "4.20 ms/s", "1.50 GHz". */
struct number dashboard_reading_text(const struct dashboard_row *row, double value);
struct number dashboard_total_text(const struct dashboard_row *row);

/* At most six characters, for a CPU's column. */
struct number dashboard_short_text(const struct dashboard_row *row, double value);

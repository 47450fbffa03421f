/* board.h: what `gavial top` shows: for each series its latest interval, and those before. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/common/number.h"
#include "host/common/totals.h"
#include "host/stream/stream.h"
#include "support/array.h"

#define BOARD_HISTORY 120

/*
 * A reading is an amount per second, a level, spans' nanoseconds per second, or a mean latency.
 * The counter's multiplier has been applied. NAN means that there is none.
 */
struct board_row {
	const struct stream_series *series;
	const char *label;
	bool is_sum; /* of its counter's groups, of which `series` is the first */
	double now;
	double *per_cpu;	       /* NULL if its CPUs mean nothing, or until it is active */
	double history[BOARD_HISTORY]; /* the oldest first; the last is `now` */
	struct wide sum;	       /* since the start, as sent */
	double spans_per_second;
	uint64_t longest_ns; /* of the interval */
	bool is_active;	     /* it has had a value */
};

struct board {
	struct stream *stream;
	struct totals *totals;
	uint64_t interval_ns;
	bool is_paused; /* the interval stays open, so nothing is missed */

	ARRAY(struct board_row) rows;
	uint64_t intervals;
	uint64_t shown_ns; /* where the latest ended */
	bool out_of_memory;
};

/* Adds the board to the stream as a sink, so it must not move. Call board_free() in any case. */
int board_init(struct board *b, struct stream *stream, uint64_t interval_ns, struct error *err);
void board_free(struct board *b);

/* NAN for a level, which has no total. */
double board_total(const struct board_row *row);

/* With units: "12.3 kB/s", "4.20 ms/s", "1.50 GHz". */
struct number board_reading_text(const struct board_row *row, double value);
struct number board_total_text(const struct board_row *row);

/* At most six characters, for a CPU's column. */
struct number board_short_text(const struct board_row *row, double value);

/* results.h: what one interval of a capture, or all of it, gives an analysis to show. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/results/totals.h"
#include "host/stream/stream.h"
#include "host/text/number.h"
#include "host/text/table.h"

/* Has the total of a series that got no values. */
#define NO_SERIES UINT32_MAX

struct results {
	struct stream *stream;
	const struct totals *totals;
	uint64_t from_ns;
	uint64_t to_ns;
	bool is_last;
	FILE *out;
	FILE *notes; /* for remarks that are no part of a table */
};

/* How durations are shown. */
enum time_unit {
	UNIT_MICROSECONDS,
	UNIT_NANOSECONDS,
};

/* The spans that could not be timed. */
struct untimed {
	uint64_t unmatched_begins;
	uint64_t unmatched_ends;
	uint64_t dropped;
};

static inline unsigned results_cpus(const struct results *r)
{
	return stream_info(r->stream)->cpu_count;
}

bool results_have_counter(const struct results *r, const char *counter);

/* The id of a series, or NO_SERIES. */
uint32_t results_series(const struct results *r, const char *counter, const char *group,
			const char *part);

/* The sum of a series, on one CPU or on all with NO_CPU. For timings it is in nanoseconds. */
uint64_t results_sum(const struct results *r, uint32_t series, uint32_t cpu);

/* Never NULL; empty for a series that is not a timing. */
const struct distribution *results_durations(const struct results *r, uint32_t series,
					     uint32_t cpu);

/* For one group, or for all with NULL. */
struct untimed results_untimed(const struct results *r, const char *counter, const char *group,
			       uint32_t cpu);

/* Adds the three counts to a JSON object. */
void untimed_put(json_t *object, struct untimed untimed);

/* Prints a line on the notes, unless all three counts are 0. */
void untimed_note(const struct results *r, const char *what, struct untimed untimed);

/* "usecs" or "nsecs". */
const char *time_unit_name(enum time_unit unit);

/* Exact and without commas, for columns that scripts read: "12.345" or "12345". */
struct number time_unit_format(enum time_unit unit, uint64_t ns);

/* Seconds with all nine decimals. */
struct number seconds_format(uint64_t ns);

/* Draws the buckets from the first that is used to the last, with bars, as bcc's tools do. */
void histogram_print(FILE *out, const struct distribution *d, enum time_unit unit);

/* The two percentiles that end a summary; JSON has more. */
void percentiles_add_columns(struct table *t, enum time_unit unit);
void percentiles_add_cells(struct table *t, const struct distribution *d, enum time_unit unit);

/* The five columns of a summary: count, minimum, maximum, total and average. */
void durations_add_columns(struct table *t, enum time_unit unit);
void durations_add_cells(struct table *t, const struct distribution *d, enum time_unit unit);

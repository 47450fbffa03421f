/*
 * spreads.h: the metrics that come from whole distributions: the percentiles of spans and of a
 * `histogram`, and the latter's buckets. They are for all CPUs together. All zero is empty.
 */
#pragma once

#include "daemon/output/metrics/metric_table.h"

/* Percentiles cover the last one to two of these, so that they follow a change. */
#define SPREAD_WINDOW_NS (UINT64_C(300) * 1000000000)

/* Time series for each row: of percentiles, and about as many as a histogram's buckets take. */
#define SPREAD_PERCENTILE_SERIES 6
#define SPREAD_BUCKET_SERIES 32

struct metric_spread {
	struct distribution windows[2]; /* the present one, and the one before */
	struct distribution earlier;
	struct wide sum; /* since the start */
};

struct spreads {
	ARRAY(struct metric_spread) by_row;
	uint64_t window;		     /* the present one's number */
	struct distribution_bucket *buckets; /* in a copy: those of all its distributions */
};

/* NULL if memory runs out. Valid until the next call. */
struct metric_spread *spreads_of_row(struct spreads *s, size_t row);

/* False if memory runs out. */
bool spreads_advance(struct spreads *s, uint64_t time_ns);

/* One that can only be written out. Call spreads_free() on it either way. */
bool spreads_copy(struct spreads *copy, const struct spreads *s);

/* For the table's families that have the names. */
void spreads_write(const struct spreads *s, const struct metric_table *t, struct buffer *out);

void spreads_free(struct spreads *s);

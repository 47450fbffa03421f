/* percentiles.h: how the views show the distribution of a span, or of a `histogram`. */
#pragma once

#include "host/results/totals.h"
#include "host/text/number.h"
#include "support/buffer.h"

/* NULL if it has neither kind, or nothing in it. */
static inline const struct distribution *total_distribution(const struct total *total)
{
	const struct distribution *d = total->durations ? total->durations : total->values;
	return d && d->count ? d : NULL;
}

/* A value times its counter's multiplier; with every digit, if that is 1. */
struct number scaled_text(const struct counter *counter, struct wide value);

/* A span's time, or a value times its multiplier, with no units. "~" marks a coarse one. */
struct number percentile_text(const struct stream_series *s, const struct distribution *d,
			      unsigned thousandths);

/* Appends "p50 12, p90 80, p99 95, p99.9 99". */
void percentiles_describe(struct buffer *out, const struct stream_series *s,
			  const struct distribution *d);

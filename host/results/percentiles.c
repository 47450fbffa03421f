#include "host/results/percentiles.h"

#include "support/text.h"

struct number scaled_text(const struct counter *counter, struct wide value)
{
	return counter->multiplier == 1 || wide_is_zero(value)
		       ? number_wide(value)
		       : number_real(wide_to_double(value) * counter->multiplier);
}

struct number percentile_text(const struct stream_series *s, const struct distribution *d,
			      unsigned thousandths)
{
	if (!d || !d->count)
		return (struct number){ "-" };
	if (s->series.kind == SERIES_TIMING) {
		struct number out;
		text_format(out.text, sizeof(out.text), "%s%s", d->is_coarse ? "~" : "",
			    number_duration(distribution_percentile_ns(d, thousandths)).text);
		return out;
	}

	if (s->counter->multiplier < 0)
		thousandths = 1000 - thousandths;
	return scaled_text(s->counter, distribution_percentile(d, thousandths));
}

void percentiles_describe(struct buffer *out, const struct stream_series *s,
			  const struct distribution *d)
{
	buffer_printf(out, "p50 %s, p90 %s, p99 %s, p99.9 %s", percentile_text(s, d, 500).text,
		      percentile_text(s, d, 900).text, percentile_text(s, d, 990).text,
		      percentile_text(s, d, 999).text);
}

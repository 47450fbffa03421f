#include "daemon/sources/bpf/clock_line.h"

#include <stdlib.h>

#include "support/clock.h"

#define READINGS 4

/* Over less, the readings' own jitter would make the slope. */
#define LEAST_SPAN_NS NS_PER_MS

/* A line that is carried on for more than so many times its own length says nothing. */
#define LONGEST_FORECAST 4

/* Of several readings, the one that was disturbed least. */
struct clock_pair clock_pair_read(void)
{
	struct clock_pair best = { 0 };
	uint64_t least_ns = UINT64_MAX;
	uint64_t before_ns = clock_now_ns();

	for (unsigned i = 0; i < READINGS; i++) {
		uint64_t monotonic_ns = clock_read_ns(CLOCK_MONOTONIC);
		uint64_t after_ns = clock_now_ns();
		if (after_ns - before_ns < least_ns) {
			least_ns = after_ns - before_ns;
			best = (struct clock_pair){ monotonic_ns, before_ns + least_ns / 2 };
		}
		before_ns = after_ns;
	}
	return best;
}

uint64_t clock_line_extend(struct clock_line *line, struct clock_pair now)
{
	uint64_t span_ns = now.monotonic_ns - line->last.monotonic_ns;
	if (span_ns < LEAST_SPAN_NS)
		return 0;

	int64_t miss_ns = (int64_t)(now.raw_ns - clock_line_raw_ns(line, now.monotonic_ns));
	int64_t gain_ns = (int64_t)(now.raw_ns - line->last.raw_ns - span_ns);
	uint64_t by_forecast_ns = (uint64_t)llabs(miss_ns), by_gain_ns = (uint64_t)llabs(gain_ns);
	uint64_t error_ns = by_forecast_ns;
	if (!line->span_ns)
		error_ns = 0;
	else if (span_ns > line->span_ns * LONGEST_FORECAST && by_gain_ns < by_forecast_ns)
		error_ns = by_gain_ns;

	*line = (struct clock_line){ now, (double)gain_ns / (double)span_ns, span_ns };
	return error_ns;
}

/* totals.h: a sink that sums a stream for each series, CPU and thread. Nothing is rounded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/common/wide.h"
#include "host/stream/stream.h"
#include "support/distribution.h"

/* Threads beyond this many, over all series, are summed under TOTALS_OTHER_THREADS. */
#define TOTALS_LIMIT_THREADS 131072
#define TOTALS_OTHER_THREADS (-1)

/* Values are as sent: no multiplier has been applied. */
struct total {
	uint64_t count;	 /* of samples, spans or hits */
	struct wide sum; /* of samples, or of spans' nanoseconds; for a log, the count */
	/* Levels only; they hold if has_level. The mean is sum / count. */
	bool has_level;
	struct wide last;
	struct wide min;
	struct wide max;
	uint64_t last_ns;
	struct distribution *durations; /* timings only, and not for threads; else NULL */
};

struct thread_total {
	int32_t tid;
	struct total total;
};

struct totals;

/* Adds itself to the stream as a sink, so it must outlive the stream's last step. */
int totals_open(struct totals **out, struct stream *stream, struct error *err);
void totals_close(struct totals *t);

/*
 * For one CPU, or for all with NO_CPU. Never NULL, and neither is `durations` for a timing series.
 * Valid until the stream's next step.
 */
const struct total *totals_of(const struct totals *t, uint32_t series, uint32_t cpu);

/* The threads that have values, in no order. */
size_t totals_threads(const struct totals *t, uint32_t series, const struct thread_total **threads);

/* The notices since the last reset. */
const struct losses *totals_losses(const struct totals *t);

/* Starts a new interval. Levels keep their last value, which is also the new min and max. */
void totals_reset(struct totals *t);

/* totals.h: a sink that sums a stream for each series, CPU and thread. Nothing is rounded. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/stream/stream.h"
#include "support/distribution.h"
#include "support/wide.h"

/* Threads beyond this many, over all series, are summed under TASKS_OTHER_THREADS. */
#define TOTALS_LIMIT_THREADS 131072

/* Values are as sent: no multiplier has been applied. */
struct total {
	uint64_t count;	 /* of samples, spans or hits */
	struct wide sum; /* of samples, or of spans' nanoseconds; for a log, the count */
	/* Levels only; they hold if has_level. */
	bool has_level;
	struct wide last;
	struct wide min;
	struct wide max;
	uint64_t set_ns;  /* the time of `last` */
	uint64_t last_ns; /* the same, or the interval's start if that is later */
	struct wide area; /* each value times the nanoseconds that it held, up to last_ns */
	uint64_t held_ns;
	struct distribution *durations; /* timings only, and not for threads; else NULL */
	struct distribution *values;	/* of a `histogram`, once it has any; not for threads */
};

struct thread_total {
	int32_t key; /* for tasks_identify() */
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

struct mean {
	struct wide whole; /* rounded towards zero */
	double value;	   /* not finite if there is none */
	bool is_large;	   /* too large for `value` to have every digit of `whole` */
};

struct mean totals_mean_of_samples(const struct total *total);

/* A level's total, with `area` and `held_ns` brought up to until_ns. */
struct total totals_held_until(const struct totals *t, uint32_t series, uint32_t cpu,
			       uint64_t until_ns);

/* Of a level: each value counts for as long as it held, on each CPU that has a level of its own. */
struct mean totals_mean_over_time(const struct totals *t, uint32_t series);

/* The same for one CPU or NO_CPU, and up to another time than the stream's present. */
struct mean totals_mean_until(const struct totals *t, uint32_t series, uint32_t cpu,
			      uint64_t until_ns);

/* The threads that have values, in no order. */
size_t totals_threads(const struct totals *t, uint32_t series, const struct thread_total **threads);

/* The notices since the last reset. */
const struct losses *totals_losses(const struct totals *t);

/* Starts a new interval. Levels keep their last value, which is also the new min and max. */
void totals_reset(struct totals *t, uint64_t now_ns);

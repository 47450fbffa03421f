/* sieve.h: the values that an export wants of a stream: chosen counters, a time range, and bins. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/common/wide.h"
#include "host/stream/stream.h"
#include "support/array.h"

#define CHOICE_NO_END UINT64_MAX

struct choice {
	ARRAY(char *) patterns; /* names or globs, of counters or labels; none means all */
	uint64_t from_ns;
	uint64_t to_ns;	 /* not included */
	uint64_t bin_ns; /* 0 leaves values as they were recorded */
};

/* Adds the patterns of a comma list. */
int choice_add(struct choice *c, const char *list, struct error *err);

/* Fails, with a suggestion, if a pattern names no counter of the capture. */
int choice_check(const struct choice *c, const struct stream *stream, struct error *err);
void choice_free(struct choice *c);

/* One value, or the values of one bin. */
struct row {
	uint64_t time_ns;
	uint64_t place_ns; /* inside the bin it belongs to: a delta is stamped just after that */
	const struct stream_series *series;
	uint32_t cpu;
	int32_t tid;
	struct wide value; /* an amount, the last level, spans' nanoseconds, or a count of hits */
	uint64_t count;	   /* of samples, spans or hits */
	struct wide min;   /* the smallest and largest of the samples or spans */
	struct wide max;
	uint32_t from_cpu;		      /* of a single span, or NO_CPU */
	const struct distribution *durations; /* timings that were not binned; else NULL */
};

/* Any member but `row` may be NULL. */
struct row_sink {
	void (*row)(void *context, const struct row *row);
	void (*notice)(void *context, const struct notice *notice);
	void *context;
};

struct sieve;

/* Adds itself to the stream as a sink. Borrows the stream and the choice. */
int sieve_open(struct sieve **out, struct stream *stream, const struct choice *choice,
	       struct row_sink sink, struct error *err);
void sieve_close(struct sieve *s);

/* After the stream's end: passes on what is still held. */
int sieve_finish(struct sieve *s, struct error *err);

/* A delta that is read from time to time covers the stretch since the reading before. */
bool series_is_polled_delta(const struct stream_series *series);

/* A counter's units and multiplier describe its own values, not its spans or its other parts. */
bool series_is_scaled(const struct stream_series *series);

/* Whether its CPUs mean something. A level that is not per_cpu is one value, wherever it is set. */
bool series_is_per_cpu(const struct stream_series *series);

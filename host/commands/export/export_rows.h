/* sieve.h: turns a stream into the rows of an export, narrowed and binned as the user chose. */
#pragma once

#include <stdint.h>

#include "host/common/wide.h"
#include "host/stream/stream.h"
#include "host/views/export/choice.h"
#include "host/views/series.h"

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

/* `notice` may be NULL. */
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

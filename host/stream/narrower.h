/*
 * narrower.h: keeps from the sinks the values that lie outside the narrowing, and notes in each
 * series whether that could be done exactly. A bin that the narrowing cuts goes by its stamp.
 */
#pragma once

#include "host/stream/stream.h"
#include "support/map.h"

/* All zero to start. */
struct narrower {
	ARRAY(struct narrower_cell) cells;
	struct map places; /* series and CPU -> index in cells */
	size_t held_levels;
	uint64_t first_due_ns; /* of those */
	bool cuts_wide_bins;
	struct map given_threads; /* the addresses of counters, by narrower_raw_counter() */
};

struct dispatcher;

void narrower_free(struct narrower *s);

/* The counter as raw data is to be evaluated: by thread, if the narrowing needs that. */
const struct counter *narrower_raw_counter(struct dispatcher *o, const struct counter *counter);

/* Decides whether a new series has the CPUs and threads that the narrowing needs. */
void narrower_add_series(const struct dispatcher *o, struct stream_series *series);

/* Each says whether to pass the value on. A level from outside is passed on when inside begins. */
bool narrower_sample(struct dispatcher *o, const struct sample *sample);
bool narrower_timing(struct dispatcher *o, const struct timing *timing);
bool narrower_values(struct dispatcher *o, const struct values *values);
bool narrower_hit(struct dispatcher *o, const struct hit *hit);

void narrower_notice(struct dispatcher *o, const struct notice *notice);

/* Passes on the levels that hold into the narrowing before time_ns. */
void narrower_release(struct dispatcher *o, uint64_t time_ns);
void narrower_finish(struct dispatcher *o, uint64_t end_ns);

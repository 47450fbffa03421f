/* formula_feed.h: a sink that gives the values of a stream's derived_ counters, window by window.
 */
#pragma once

#include "events/formulas/formula_windows.h"
#include "host/stream/stream.h"

struct formula_reading {
	const struct stream_series *series;
	uint32_t cpu; /* 0 unless the counter is per_cpu */
	uint64_t from_ns;
	uint64_t to_ns;
	double value; /* with its multiplier; NAN is no value */
};

/* Set the members down to `context`, and zero the rest. It must not move once attached. */
struct formula_feed {
	uint64_t from_ns;
	uint64_t to_ns;	   /* UINT64_MAX for the capture's end */
	uint64_t width_ns; /* 0 for 100 ms, or for the capture's bins if those are wider */
	void (*read)(void *context, const struct formula_reading *reading);
	void *context;

	struct stream *stream;
	ARRAY(const struct stream_series *) series;
	struct formula_windows windows;
};

int formula_feed_attach(struct formula_feed *f, struct stream *stream, struct error *err);

/* After the stream's end: gives the last window, which may be short. */
void formula_feed_finish(struct formula_feed *f);
void formula_feed_free(struct formula_feed *f);

/*
 * interval_buffer.h: cuts a capture into intervals of its own time. Values that arrive before their
 * interval has begun are held back, so an interval's totals do not depend on how the data was
 * batched.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/sink.h"

/* A stretch of capture time whose values the sinks have all had, and none later. */
struct interval {
	uint64_t index; /* from 0 */
	uint64_t from_ns;
	uint64_t to_ns;
	bool is_last;
};

struct interval_buffer_config {
	uint64_t interval_ns;
	uint64_t limit_ns; /* values from here on are dropped; UINT64_MAX for none */
	/* Not called for the last interval, whose verdict is known only at the capture's end. */
	void (*on_interval)(void *context, const struct interval *interval);
	void *context;
};

struct interval_buffer {
	struct interval_buffer_config config;
	struct sink next; /* gets samples, timings, values and hits */
	struct interval current;
	bool reached_limit;
	struct buffer held;
	struct buffer spare;
};

void interval_buffer_init(struct interval_buffer *g, const struct interval_buffer_config *config,
			  struct sink next);
void interval_buffer_free(struct interval_buffer *g);

/* Check held.failed afterwards. */
void interval_buffer_sample(struct interval_buffer *g, const struct sample *sample);
void interval_buffer_timing(struct interval_buffer *g, const struct timing *timing);
void interval_buffer_values(struct interval_buffer *g, const struct values *values);
void interval_buffer_hit(struct interval_buffer *g, const struct hit *hit);

/* Ends every interval that lies before time_ns. */
void interval_buffer_advance(struct interval_buffer *g, uint64_t time_ns);

/* The capture is over: passes on what is held, and makes `current` the last interval. */
void interval_buffer_finish(struct interval_buffer *g, uint64_t end_ns);

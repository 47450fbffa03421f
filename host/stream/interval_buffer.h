/*
 * gate.h: cuts a capture into intervals of its own time. Values that arrive before their interval
 * has begun are held back, so an interval's totals do not depend on how the data was batched.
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

struct gate_config {
	uint64_t interval_ns;
	uint64_t limit_ns; /* values from here on are dropped; UINT64_MAX for none */
	/* Not called for the last interval, whose verdict is known only at the capture's end. */
	void (*on_interval)(void *context, const struct interval *interval);
	void *context;
};

struct gate {
	struct gate_config config;
	struct sink next; /* gets samples, timings and hits */
	struct interval current;
	bool reached_limit;
	struct buffer held;
	struct buffer spare;
};

void gate_init(struct gate *g, const struct gate_config *config, struct sink next);
void gate_free(struct gate *g);

/* Check held.failed afterwards. */
void gate_sample(struct gate *g, const struct sample *sample);
void gate_timing(struct gate *g, const struct timing *timing);
void gate_hit(struct gate *g, const struct hit *hit);

/* Ends every interval that lies before time_ns. */
void gate_advance(struct gate *g, uint64_t time_ns);

/* The capture is over: passes on what is held, and makes `current` the last interval. */
void gate_finish(struct gate *g, uint64_t end_ns);

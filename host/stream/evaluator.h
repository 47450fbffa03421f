/* evaluator.h: the daemon's engine, run on the host over raw data. All zero is closed. */
#pragma once

#include "events/engine/engine.h"
#include "host/stream/dispatcher.h"

#define NO_CHANNEL SIZE_MAX

struct evaluator {
	struct series_map series_map;
	struct engine *engine; /* NULL until a counter is added */
	bool is_running;
	size_t counter_count;
	uint64_t horizon_ns; /* absolute */
};

/* Returns the counter's channel, or having reported why it cannot be evaluated, NO_CHANNEL. */
size_t evaluator_add(struct evaluator *e, struct dispatcher *o, const struct counter *counter,
		     const struct engine_route *route);

/* Call once the origin is known. It then runs, if any counter was added. */
void evaluator_start(struct evaluator *e);

/* The lane to feed next, with room made in it. The evaluator is running. */
struct lane *evaluator_lane(struct evaluator *e, size_t channel, uint32_t cpu);

/* These take capture time, and do nothing unless the evaluator is running. */
void evaluator_flush(struct evaluator *e, uint64_t time_ns);
void evaluator_finish(struct evaluator *e, uint64_t time_ns);

void evaluator_free(struct evaluator *e);

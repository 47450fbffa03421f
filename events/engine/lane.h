/* lane.h: what engine.c and lane.c share. Everyone else uses engine.h. */
#pragma once

#include "events/engine/presum.h"
#include "events/engine/routes.h"
#include "events/text/trace_line.h"

/* What all the lanes of an engine use. It changes only during a flush. */
struct lane_shared {
	uint64_t origin_ns;
	uint64_t horizon_ns; /* relative to the origin */
	uint64_t resolution_ns;
	uint64_t round;
	size_t quota_bytes; /* of output, for one lane in one round */
	unsigned cpu_count;
	struct series_store *store;
	const struct track *lost_events;
	struct time_merge deferred; /* the records of ordered meters, by absolute time */
};

struct lane {
	struct lane_shared *shared;
	const struct routes *routes;
	struct cpu_bins *bins;
	struct time_merge_queue *deferred;
	struct presum *presums; /* as the routes' `presummed`; NULL if they are not used */
	uint64_t newest_ns;

	uint64_t round; /* the last in which it was fed */
	size_t bytes_before;
	bool paused; /* it is far ahead of other lanes, and sits this round out */

	uint64_t gaps;
	bool in_gap; /* no record has come since the last loss */
	bool loss_reported;
	uint64_t lost_in_stream;
	uint64_t lost_counted;
	struct trace_splitter splitter;
};

/* The lanes of one channel lie side by side, in CPU order. */
void lane_init(struct lane *lane, struct lane_shared *shared, const struct routes *routes,
	       struct cpu_bins *bins);
void lane_free(struct lane *lane);

/* Passes on what the lane has summed, before a flush. */
void lane_settle(struct lane *lane);

/* At the end of the capture: reads the text that is still held back. */
void lane_finish(struct lane *lane);

/* The unflushed output of all the lanes of this lane's CPU. */
size_t lane_cpu_bytes(const struct lane *lane);

/* Gives the ordered meters their records up to horizon_ns. */
void lanes_run_deferred(struct lane_shared *shared, uint64_t horizon_ns);

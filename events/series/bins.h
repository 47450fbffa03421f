/*
 * bins.h: sums values into stretches of time for each CPU, series and thread, and emits the
 * finished ones in time order. One thread at a time adds to a CPU; a flush runs while none does.
 * Times are relative to the capture's origin.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "events/decode/record.h"
#include "events/series/series_store.h"
#include "events/series/time_merge.h"
#include "support/map.h"

/* A width at which nothing is emitted, totals stay exact, and memory stays bounded. */
#define BINS_HOLD_NS (UINT64_C(1) << 62)

struct level {
	uint64_t time_ns;
	int64_t value;
	int64_t place; /* among the bin's values, from 1 */
};

/* What a bin needs beyond a sum. */
struct cell_detail {
	struct distribution_batch batch; /* of durations, or of a histogram's values */
	struct level levels[3];		 /* the least, greatest and last */
};

/* One open bin. */
struct cell {
	uint64_t end_ns;
	int64_t sum; /* for levels, their number */
	int32_t tid;
	uint64_t start_ns;
	const struct track *track;
	struct cell_detail *detail; /* NULL for an amount with no histogram */
};

struct bins;

/* Public for bins_add() alone. */
struct cpu_bins {
	struct bins *shared;
	struct time_merge_queue *queue;
	uint16_t cpu;
	ARRAY(struct cell) cells;
	uint32_t *recent; /* by series: the index of its last used cell, plus one */
	size_t recent_count;
	struct map by_thread; /* series and thread to a cell's index */
	uint64_t dropped_hits;
	bool unnamed_threads;
	bool omitted_levels;
};

/* Without bin_levels, levels go into bins only while those are coarsened. */
struct bins *bins_new(struct series_store *store, unsigned cpu_count, uint64_t resolution_ns,
		      bool bin_levels);
void bins_free(struct bins *b);

struct cpu_bins *bins_of_cpu(struct bins *b, unsigned cpu);

void bins_add_slowly(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		     int64_t value);

/* The series' last used bin, if the value belongs there, as it nearly always does; else NULL. */
static inline struct cell *bins_open_cell(struct cpu_bins *c, const struct track *track,
					  uint64_t time_ns, int32_t tid)
{
	uint32_t id = track->series.id;
	if (id >= c->recent_count || !c->recent[id])
		return NULL;

	struct cell *cell = &c->cells.items[c->recent[id] - 1];
	return time_ns < cell->end_ns && cell->tid == tid ? cell : NULL;
}

/* Adds to an amount or sets a level. track may be NULL, when memory ran out. */
static inline void bins_add(struct cpu_bins *c, const struct track *track, uint64_t time_ns,
			    int32_t tid, int64_t value)
{
	if (!track)
		return;
	if (!track->per_thread)
		tid = 0;

	struct cell *cell = bins_open_cell(c, track, time_ns, tid);
	int64_t sum;
	if (cell && !cell->detail && value >= 0 && cell->sum >= 0 &&
	    !__builtin_add_overflow(cell->sum, value, &sum))
		cell->sum = sum;
	else
		bins_add_slowly(c, track, time_ns, tid, value);
}

/* Adds one span, which ended at time_ns. */
void bins_add_span(struct cpu_bins *c, const struct track *track, uint64_t time_ns, int32_t tid,
		   unsigned from_cpu, uint64_t duration_ns);

/* Adds many spans, or a histogram's values, to bins that have a width. The track has no threads. */
void bins_add_distribution(struct cpu_bins *c, const struct track *track, uint64_t time_ns,
			   const struct distribution *d);

/* A hit cannot be summed, so while the engine holds it is dropped and counted. */
void bins_add_hit(struct cpu_bins *c, const struct track *track, const struct record *record);

/* That of the bins that are opened now; 0 for none. */
uint64_t bins_width_ns(const struct bins *b);

/* Makes bins at least this wide from now on; 0 restores the resolution. */
void bins_coarsen(struct bins *b, uint64_t width_ns);

/* Emits every bin that ends by horizon_ns. Nothing is later stamped before it. */
void bins_flush(struct bins *b, uint64_t horizon_ns, const struct sink *sink);

/* Emits everything, with no stamp after end_ns. */
void bins_finish(struct bins *b, uint64_t end_ns, const struct sink *sink);

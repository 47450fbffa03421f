/*
 * grid.h: lanes of values on one time axis, in bounded memory. Only cells that hold something are
 * kept; when there are too many, all of them widen. Sums and extremes survive that.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/array.h"
#include "support/map.h"

/* Doubles, because the page has nothing else: they are exact up to 2^53. */
struct grid_cell {
	uint64_t index; /* its start, in widths */
	double count;
	double sum;
	double min;
	double max;
	double last;
	double open; /* once settled: how many stretches go on from its end to the next cell */
};

/* A lane's key is its series, and its CPU, histogram bucket, thread or the like. */
static inline uint64_t grid_key(uint32_t series, uint32_t member)
{
	return (uint64_t)series << 32 | member;
}

static inline struct grid_cell grid_value(double value)
{
	return (struct grid_cell){
		.count = 1, .sum = value, .min = value, .max = value, .last = value
	};
}

struct grid_lane {
	uint64_t key;
	ARRAY(struct grid_cell) cells;
	bool is_unordered;
	/* Of a lane of levels. */
	bool is_level;
	uint64_t first_ns;
	uint64_t since_ns;
	double level;
};

/* Set width_ns and limit_cells, and leave the rest zero. */
struct grid {
	uint64_t width_ns;
	size_t limit_cells; /* rises if there are so many lanes that widening cannot meet it */
	size_t cell_count;
	ARRAY(struct grid_lane) lanes;
	struct map index;
	bool out_of_memory;
};

/* Widths go 1, 5, 10, 50 and so on: each is a round number and a multiple of the one before. */
uint64_t grid_next_factor(uint64_t width_ns);

/* Merges `value`, whose index is not read, into the lane's cell at time_ns. */
void grid_add(struct grid *g, uint64_t key, uint64_t time_ns, struct grid_cell value);

/*
 * Adds a stretch of time, in two cells at most however long it is. Once settled, their sums have
 * the nanoseconds that they share with it, and `open` covers those between. Stretches may overlap,
 * but a lane that has them takes nothing else.
 */
void grid_add_stretch(struct grid *g, uint64_t key, uint64_t from_ns, uint64_t to_ns);

/*
 * Sets a level, which holds until the next. Once settled, a cell's sum is the level times its
 * nanoseconds, up to the cell's end. One that comes late counts only for the extremes.
 */
void grid_set_level(struct grid *g, uint64_t key, uint64_t time_ns, double level);

/* Puts each lane's cells in time order, with no two for one index. Call it once, at the end. */
void grid_settle(struct grid *g);
void grid_free(struct grid *g);

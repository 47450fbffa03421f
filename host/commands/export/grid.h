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
struct cell {
	uint64_t index; /* its start, in widths */
	double count;
	double sum;
	double min;
	double max;
	double last;
};

struct lane {
	uint64_t key;
	ARRAY(struct cell) cells;
	bool is_unordered;
};

/* Set width_ns and limit_cells, and leave the rest zero. */
struct grid {
	uint64_t width_ns;
	size_t limit_cells; /* rises if there are so many lanes that widening cannot meet it */
	size_t cell_count;
	ARRAY(struct lane) lanes;
	struct map index;
	bool out_of_memory;
};

/* Merges `value`, whose index is not read, into the lane's cell at time_ns. */
void grid_add(struct grid *g, uint64_t key, uint64_t time_ns, struct cell value);

/* Adds to each cell's sum the nanoseconds that it shares with the stretch. */
void grid_add_stretch(struct grid *g, uint64_t key, uint64_t from_ns, uint64_t to_ns);

/* Puts each lane's cells in time order, with no two for one index. */
void grid_settle(struct grid *g);
void grid_free(struct grid *g);

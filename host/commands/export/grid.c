#include "host/views/export/grid.h"

#include <stdlib.h>

static void merge(struct cell *into, const struct cell *later)
{
	into->count += later->count;
	into->sum += later->sum;
	if (later->min < into->min)
		into->min = later->min;
	if (later->max > into->max)
		into->max = later->max;
	into->last = later->last;
}

static int compare_cells(const void *left, const void *right)
{
	const struct cell *a = left, *b = right;
	return (a->index > b->index) - (a->index < b->index);
}

static void widen_lane(struct lane *lane, uint64_t factor)
{
	struct cell *cells = lane->cells.items;
	if (lane->is_unordered)
		qsort(cells, lane->cells.count, sizeof(*cells), compare_cells);
	lane->is_unordered = false;

	size_t kept = 0;
	for (size_t i = 0; i < lane->cells.count; i++) {
		cells[i].index /= factor;
		if (kept && cells[kept - 1].index == cells[i].index)
			merge(&cells[kept - 1], &cells[i]);
		else
			cells[kept++] = cells[i];
	}
	lane->cells.count = kept;

	/* Or lanes that were busy at different times would each keep their largest size. */
	struct cell *smaller = kept ? realloc(cells, kept * sizeof(*cells)) : NULL;
	if (smaller) {
		lane->cells.items = smaller;
		lane->cells.capacity = kept;
	}
}

static void widen(struct grid *g, uint64_t factor)
{
	g->width_ns *= factor;
	g->cell_count = 0;
	for (size_t i = 0; i < g->lanes.count; i++) {
		widen_lane(&g->lanes.items[i], factor);
		g->cell_count += g->lanes.items[i].cells.count;
	}
}

/* Widths go 1, 5, 10, 50 and so on: each is a round number and a multiple of the one before. */
static uint64_t next_factor(uint64_t width_ns)
{
	while (width_ns % 10 == 0)
		width_ns /= 10;
	return width_ns % 5 == 0 ? 2 : 5;
}

static void make_room(struct grid *g)
{
	if (g->limit_cells < 4 * g->lanes.count)
		g->limit_cells = 4 * g->lanes.count;
	while (g->cell_count > g->limit_cells && g->width_ns <= UINT64_MAX / 5)
		widen(g, next_factor(g->width_ns));
}

static struct lane *find_lane(struct grid *g, uint64_t key)
{
	const uint64_t *index = map_find(&g->index, key);
	if (index)
		return &g->lanes.items[*index];
	if (!array_push(&g->lanes, (struct lane){ .key = key }) ||
	    !map_put(&g->index, key, g->lanes.count - 1))
		return NULL;
	return &g->lanes.items[g->lanes.count - 1];
}

void grid_add(struct grid *g, uint64_t key, uint64_t time_ns, struct cell value)
{
	struct lane *lane = find_lane(g, key);
	if (!lane) {
		g->out_of_memory = true;
		return;
	}

	value.index = time_ns / g->width_ns;
	if (lane->cells.count) {
		struct cell *last = &lane->cells.items[lane->cells.count - 1];
		if (last->index == value.index) {
			merge(last, &value);
			return;
		}
		lane->is_unordered |= value.index < last->index;
	}
	if (!array_push(&lane->cells, value))
		g->out_of_memory = true;
	else if (++g->cell_count > g->limit_cells)
		make_room(g);
}

void grid_add_stretch(struct grid *g, uint64_t key, uint64_t from_ns, uint64_t to_ns)
{
	while (from_ns < to_ns && !g->out_of_memory) {
		uint64_t part_ns = g->width_ns - from_ns % g->width_ns;
		if (part_ns > to_ns - from_ns)
			part_ns = to_ns - from_ns;
		grid_add(g, key, from_ns, (struct cell){ .sum = (double)part_ns });
		from_ns += part_ns;
	}
}

void grid_settle(struct grid *g)
{
	widen(g, 1);
}

void grid_free(struct grid *g)
{
	for (size_t i = 0; i < g->lanes.count; i++)
		free(g->lanes.items[i].cells.items);
	free(g->lanes.items);
	map_free(&g->index);
}

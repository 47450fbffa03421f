#include "host/commands/export/grid.h"

#include <stdlib.h>

static void merge(struct grid_cell *into, const struct grid_cell *later)
{
	into->count += later->count;
	into->sum += later->sum;
	into->open += later->open;
	if (later->min < into->min)
		into->min = later->min;
	if (later->max > into->max)
		into->max = later->max;
	into->last = later->last;
}

static int compare_cells(const void *left, const void *right)
{
	const struct grid_cell *a = left, *b = right;
	return (a->index > b->index) - (a->index < b->index);
}

static void widen_lane(struct grid_lane *lane, uint64_t factor)
{
	struct grid_cell *cells = lane->cells.items;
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
	bool is_slack = kept && kept < lane->cells.capacity / 2;
	struct grid_cell *smaller = is_slack ? realloc(cells, kept * sizeof(*cells)) : NULL;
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

uint64_t grid_next_factor(uint64_t width_ns)
{
	while (width_ns % 10 == 0)
		width_ns /= 10;
	return width_ns % 5 == 0 ? 2 : 5;
}

static void make_room(struct grid *g)
{
	if (g->limit_cells < 4 * g->lanes.count)
		g->limit_cells = 4 * g->lanes.count;
	/* Values that came out of order have made cells twice, and joining those may be enough. */
	widen(g, 1);
	while (g->cell_count > g->limit_cells - g->limit_cells / 4 && g->width_ns <= UINT64_MAX / 5)
		widen(g, grid_next_factor(g->width_ns));
}

static struct grid_lane *find_lane(struct grid *g, uint64_t key)
{
	const uint64_t *index = map_find(&g->index, key);
	if (index)
		return &g->lanes.items[*index];
	if (!array_push(&g->lanes, (struct grid_lane){ .key = key }) ||
	    !map_put(&g->index, key, g->lanes.count - 1))
		return NULL;
	return &g->lanes.items[g->lanes.count - 1];
}

void grid_add(struct grid *g, uint64_t key, uint64_t time_ns, struct grid_cell value)
{
	struct grid_lane *lane = find_lane(g, key);
	if (!lane) {
		g->out_of_memory = true;
		return;
	}

	value.index = time_ns / g->width_ns;
	if (lane->cells.count) {
		struct grid_cell *last = &lane->cells.items[lane->cells.count - 1];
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

/* Until it is settled, a cell has the ends' times less the beginnings', which merging keeps true.
 */
void grid_add_stretch(struct grid *g, uint64_t key, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns >= to_ns)
		return;
	if (from_ns / g->width_ns == (to_ns - 1) / g->width_ns) {
		grid_add(g, key, from_ns, (struct grid_cell){ .sum = (double)(to_ns - from_ns) });
		return;
	}
	grid_add(g, key, from_ns, (struct grid_cell){ .sum = -(double)from_ns, .open = 1 });
	grid_add(g, key, to_ns - 1, (struct grid_cell){ .sum = (double)to_ns, .open = -1 });
}

/* A change of level is that many stretches that begin. */
void grid_set_level(struct grid *g, uint64_t key, uint64_t time_ns, double level)
{
	struct grid_lane *lane = find_lane(g, key);
	if (!lane) {
		g->out_of_memory = true;
		return;
	}
	if (!lane->is_level)
		lane->first_ns = time_ns;
	lane->is_level = true;

	struct grid_cell cell = { .count = 1, .min = level, .max = level };
	if (time_ns >= lane->since_ns) {
		cell.open = level - lane->level;
		cell.sum = -cell.open * (double)time_ns;
		lane->level = level;
		lane->since_ns = time_ns;
	}
	cell.last = lane->level;
	grid_add(g, key, lane->since_ns, cell);
}

static void settle_stretches(struct grid_lane *lane, double width_ns)
{
	double open = 0;
	for (size_t i = 0; i < lane->cells.count; i++) {
		struct grid_cell *cell = &lane->cells.items[i];
		cell->sum += open * width_ns + cell->open * ((double)cell->index + 1) * width_ns;
		open = lane->is_level ? cell->last : open + cell->open;
		cell->open = open;
	}
}

void grid_settle(struct grid *g)
{
	widen(g, 1);
	for (size_t i = 0; i < g->lanes.count; i++)
		settle_stretches(&g->lanes.items[i], (double)g->width_ns);
}

void grid_free(struct grid *g)
{
	for (size_t i = 0; i < g->lanes.count; i++)
		free(g->lanes.items[i].cells.items);
	free(g->lanes.items);
	map_free(&g->index);
}

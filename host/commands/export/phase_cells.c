#include "host/commands/export/phase_cells.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support/text.h"

#define LIMIT_NAMES 5000
#define LIMIT_LANES 2000
#define LIMIT_CELLS 60000
#define LIMIT_SLICES 50000
#define NAME_BYTES 200

#define OTHER_NAMES "(other phases)"

void phase_cells_init(struct phase_cells *c, uint64_t width_ns)
{
	*c = (struct phase_cells){
		.grid = { .width_ns = width_ns, .limit_cells = LIMIT_CELLS },
		.slices = { .grain_ns = width_ns, .limit = LIMIT_SLICES },
	};
}

static const struct string_entry *find_name(struct phase_cells *c, const char *name)
{
	const struct string_entry *known =
		string_map_find_bytes(&c->names, name, strnlen(name, NAME_BYTES));
	if (!known && c->names.entries.count >= LIMIT_NAMES) {
		name = OTHER_NAMES;
		known = string_map_find(&c->names, name);
	}
	return known ? known
		     : string_map_put_bytes(&c->names, name, strnlen(name, NAME_BYTES),
					    c->names.entries.count);
}

static const struct string_entry *add_track(struct phase_cells *c, const struct phase *phase,
					    const char *key)
{
	const struct string_entry *entry = string_map_put(&c->track_names, key, c->tracks.count);
	if (entry &&
	    array_push(&c->tracks, (struct phase_track){ phase->pid, phase->tid, phase->from_ns,
							 strchr(entry->key, ' ') + 1 }))
		return entry;
	c->out_of_memory = true;
	return NULL;
}

/* Markers have the first lane of their track. */
static void add_slice(struct phase_cells *c, const struct phase *phase, struct time_range shown,
		      int32_t name)
{
	char key[NAME_BYTES];
	text_format(key, sizeof(key), "%" PRId32 " %s", phase->tid, phase->channel);
	bool is_full = c->slices.lanes.count >= LIMIT_LANES;
	const struct string_entry *track = string_map_find(&c->track_names, key);
	if (!track && !is_full)
		track = add_track(c, phase, key);

	uint32_t depth = phase->kind == PHASE_MARKER ? 0 : phase->lane + 1;
	uint64_t lane = track ? grid_key((uint32_t)track->value, depth) : 0;
	if (track && (!is_full || map_find(&c->slices.index, lane)))
		slices_add(&c->slices, lane, shown.from_ns, shown.to_ns, name);
	else
		c->has_more_lanes = true;
}

void phase_cells_add(struct phase_cells *c, const struct phase *phase, struct time_range range)
{
	if (phase->from_ns >= range.to_ns || phase->to_ns < range.from_ns)
		return;
	const struct string_entry *entry = find_name(c, phase->name);
	if (!entry) {
		c->out_of_memory = true;
		return;
	}

	uint32_t name = (uint32_t)entry->value;
	const struct time_range shown = {
		phase->from_ns > range.from_ns ? phase->from_ns - range.from_ns : 0,
		(phase->to_ns < range.to_ns ? phase->to_ns : range.to_ns) - range.from_ns,
	};
	add_slice(c, phase, shown, (int32_t)name);
	grid_add_stretch(&c->grid, grid_key(PHASE_SERIES_TIME, name), shown.from_ns, shown.to_ns);
	if (phase->kind == PHASE_MARKER)
		grid_add(&c->grid, grid_key(PHASE_SERIES_MARKERS, name), shown.from_ns,
			 (struct grid_cell){ .sum = 1 });
	else if (!phase->is_unfinished && phase->to_ns <= range.to_ns)
		grid_add(&c->grid, grid_key(PHASE_SERIES_ENDS, name),
			 shown.to_ns - (shown.to_ns > shown.from_ns),
			 grid_value((double)(phase->to_ns - phase->from_ns)));
}

bool phase_cells_settle(struct phase_cells *c)
{
	grid_settle(&c->grid);
	slices_settle(&c->slices);
	return !(c->out_of_memory || c->grid.out_of_memory || c->slices.out_of_memory);
}

void phase_cells_free(struct phase_cells *c)
{
	string_map_free(&c->names);
	string_map_free(&c->track_names);
	free(c->tracks.items);
	grid_free(&c->grid);
	slices_free(&c->slices);
}

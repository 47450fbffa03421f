/*
 * phase_cells.h: programs' phases and markers, thinned for the timeline page. Times count from the
 * start of the chosen range.
 */
#pragma once

#include "host/commands/export/grid.h"
#include "host/commands/export/slices.h"
#include "host/stream/phases.h"
#include "support/string_map.h"

/* The series of the grid, whose members are names. The page knows these numbers. */
enum phase_series {
	PHASE_SERIES_TIME,
	PHASE_SERIES_ENDS,
	PHASE_SERIES_MARKERS,
};

/* A thread's phases, or those of one of its named channels. */
struct phase_track {
	int32_t pid;
	int32_t tid;
	uint64_t time_ns; /* in the capture, when the thread had these ids */
	const char *channel;
};

struct phase_cells {
	struct string_map names;       /* the value is the name's place */
	struct string_map track_names; /* the same, in `tracks` */
	ARRAY(struct phase_track) tracks;
	struct grid grid;
	struct slices slices; /* a lane for each track and depth; labels are names */
	bool has_more_lanes;  /* than there was room for; the grid has their phases */
	bool out_of_memory;
};

void phase_cells_init(struct phase_cells *c, uint64_t width_ns);

/* A span or a marker. What lies outside `range` is cut off. */
void phase_cells_add(struct phase_cells *c, const struct phase *phase, struct time_range range);

/* Call it once, before reading the members. False if memory ran out at any time. */
bool phase_cells_settle(struct phase_cells *c);
void phase_cells_free(struct phase_cells *c);

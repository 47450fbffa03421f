/*
 * slices.h: lanes of labelled stretches of time, in bounded memory. When there are too many, short
 * neighbours are joined; a slice that is longer than the grain always stays as it was.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/array.h"
#include "support/map.h"

struct slice {
	uint64_t from_ns;
	uint64_t to_ns;
	uint64_t busy_ns; /* without the gaps between those that were joined */
	uint64_t lead_ns; /* by which the label has outvoted the others */
	uint32_t count;
	int32_t label; /* of one of them: the one that has most of busy_ns, if any has */
};

struct slice_lane {
	uint64_t key;
	ARRAY(struct slice) slices;
};

/* Set grain_ns and limit, and leave the rest zero. */
struct slices {
	uint64_t grain_ns;
	size_t limit; /* rises if there are so many lanes that joining cannot meet it */
	size_t count;
	ARRAY(struct slice_lane) lanes;
	struct map index;
	bool out_of_memory;
};

/* A lane's slices come in time order. What overlaps the one before is left out. */
void slices_add(struct slices *s, uint64_t key, uint64_t from_ns, uint64_t to_ns, int32_t label);

/* Puts the lanes in the order of their keys. Call it once, at the end. */
void slices_settle(struct slices *s);
void slices_free(struct slices *s);

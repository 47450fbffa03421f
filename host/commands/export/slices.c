#include "host/commands/export/slices.h"

#include <stdlib.h>

#include "host/commands/export/grid.h"

static bool join(struct slice *into, const struct slice *later, uint64_t grain_ns)
{
	if (later->to_ns - into->from_ns > grain_ns || later->count > UINT32_MAX - into->count)
		return false;

	into->to_ns = later->to_ns;
	into->busy_ns += later->busy_ns;
	into->count += later->count;
	if (into->label == later->label) {
		into->lead_ns += later->lead_ns;
	} else if (into->lead_ns >= later->lead_ns) {
		into->lead_ns -= later->lead_ns;
	} else {
		into->lead_ns = later->lead_ns - into->lead_ns;
		into->label = later->label;
	}
	return true;
}

static void coarsen(struct slices *s)
{
	s->grain_ns *= grid_next_factor(s->grain_ns);
	s->count = 0;
	for (size_t i = 0; i < s->lanes.count; i++) {
		struct slice_lane *lane = &s->lanes.items[i];
		struct slice *all = lane->slices.items;
		size_t kept = 0;
		for (size_t j = 0; j < lane->slices.count; j++)
			if (!kept || !join(&all[kept - 1], &all[j], s->grain_ns))
				all[kept++] = all[j];
		lane->slices.count = kept;
		s->count += kept;

		struct slice *smaller = kept ? realloc(all, kept * sizeof(*all)) : NULL;
		if (smaller) {
			lane->slices.items = smaller;
			lane->slices.capacity = kept;
		}
	}
}

static struct slice_lane *find_lane(struct slices *s, uint64_t key)
{
	const uint64_t *index = map_find(&s->index, key);
	if (index)
		return &s->lanes.items[*index];
	if (!array_push(&s->lanes, (struct slice_lane){ .key = key }) ||
	    !map_put(&s->index, key, s->lanes.count - 1))
		return NULL;
	if (s->limit < 4 * s->lanes.count)
		s->limit = 4 * s->lanes.count;
	return &s->lanes.items[s->lanes.count - 1];
}

void slices_add(struct slices *s, uint64_t key, uint64_t from_ns, uint64_t to_ns, int32_t label)
{
	struct slice_lane *lane = find_lane(s, key);
	if (!lane) {
		s->out_of_memory = true;
		return;
	}

	size_t count = lane->slices.count;
	if (count && from_ns < lane->slices.items[count - 1].to_ns)
		from_ns = lane->slices.items[count - 1].to_ns;
	if (to_ns < from_ns)
		return;
	struct slice slice = { from_ns, to_ns, to_ns - from_ns, to_ns - from_ns, 1, label };
	if (count && join(&lane->slices.items[count - 1], &slice, s->grain_ns))
		return;
	if (!array_push(&lane->slices, slice)) {
		s->out_of_memory = true;
		return;
	}
	for (s->count++; s->count > s->limit && s->grain_ns <= UINT64_MAX / 5;)
		coarsen(s);
}

static int compare_lanes(const void *left, const void *right)
{
	const struct slice_lane *a = left, *b = right;
	return (a->key > b->key) - (a->key < b->key);
}

void slices_settle(struct slices *s)
{
	if (s->lanes.count)
		qsort(s->lanes.items, s->lanes.count, sizeof(*s->lanes.items), compare_lanes);
}

void slices_free(struct slices *s)
{
	for (size_t i = 0; i < s->lanes.count; i++)
		free(s->lanes.items[i].slices.items);
	free(s->lanes.items);
	map_free(&s->index);
}

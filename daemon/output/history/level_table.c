#include "daemon/output/history/level_table.h"

#include <stdlib.h>

bool level_table_set(struct level_table *t, const struct sample *sample, bool per_cpu)
{
	uint64_t key = (uint64_t)sample->series << 32 | (per_cpu ? sample->cpu : 0);
	const uint64_t *place = map_find(&t->places, key);
	if (!place)
		return array_push(&t->levels, *sample) &&
		       map_put(&t->places, key, t->levels.count - 1);
	t->levels.items[*place] = *sample;
	return true;
}

void level_table_free(struct level_table *t)
{
	free(t->levels.items);
	map_free(&t->places);
}

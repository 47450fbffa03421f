/* level_table.h: the value that each level has at one point of a capture. All zero is empty. */
#pragma once

#include "support/array.h"
#include "support/map.h"
#include "support/sink.h"

struct level_table {
	ARRAY(struct sample) levels;
	struct map places; /* series and CPU, to an index in `levels` */
};

/* A level that is not per_cpu is one, whichever CPU set it. False if memory ran out. */
bool level_table_set(struct level_table *t, const struct sample *sample, bool per_cpu);
void level_table_free(struct level_table *t);

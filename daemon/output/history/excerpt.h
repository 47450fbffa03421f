/*
 * excerpt.h: a range of the history, as a tape in a file: the range, the raw set-up, the
 * description, the notices, the tasks; then whole blocks, which reach beyond the range.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Times are since origin_ns, the history's own. */
struct excerpt_range {
	uint64_t origin_ns;
	uint64_t from_ns;
	uint64_t detail_ns; /* before this it has coarse bins */
	uint64_t to_ns;
	uint64_t width_ns;	/* of those */
	uint64_t loss_ns;	/* the end of the last loss before the range, or 0 */
	uint64_t tasks_read_ns; /* as in struct task_table */
	size_t first_series;	/* later ones are announced only if the range has them */
};

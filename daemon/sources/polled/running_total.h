/* running_total.h: the rises of a number that a file keeps, for difference="yes". */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set wraps_at, to 0 if it is not known, and zero the rest. */
struct running_total {
	uint64_t wraps_at;
	bool has_reading;
	uint64_t last;
};

enum total_move {
	TOTAL_ROSE,
	TOTAL_WRAPPED, /* by the look of it; a wrap at wraps_at is a rise */
	TOTAL_WAS_RESET,
};

/* is_negative says that the file has a minus sign. The first reading rises by 0. */
enum total_move running_total_read(struct running_total *t, int64_t value, bool is_negative,
				   uint64_t *rise);

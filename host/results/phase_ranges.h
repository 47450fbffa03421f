/* phase_ranges.h: when a phase was open, for --phase. */
#pragma once

#include "host/cli/narrowing.h"

/*
 * If the narrowing names a phase, reads the folder once and fills in its ranges. A marker stands
 * for the time until its thread's next one. The caller frees *owned after its last use of them.
 */
int phase_ranges_find(struct narrowing *n, const char *folder, struct time_range **owned,
		      struct error *err);

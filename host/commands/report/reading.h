/* reading.h: one pass over a saved capture, narrowed, for `report` and `diff`. */
#pragma once

#include "host/commands/report/processes.h"
#include "host/commands/report/rows.h"

/* All zero to start. It must not move. */
struct saved_reading {
	struct time_range *phase_ranges;
	struct stream *stream;
	struct totals *totals;
	struct processes processes;
	struct rows rows;
};

/* The caller may then add sinks of its own. Call reading_close() whatever the result. */
int reading_open(struct saved_reading *r, const char *folder, const struct narrowing *narrowing,
		 bool wants_processes, struct error *err);

/* The patterns are those of rows_gather(). */
int reading_run(struct saved_reading *r, char *const *patterns, size_t pattern_count,
		struct error *err);
void reading_close(struct saved_reading *r);

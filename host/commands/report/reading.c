#include "host/commands/report/reading.h"

#include <stdlib.h>

#include "host/results/phase_ranges.h"

int reading_open(struct saved_reading *r, const char *folder, const struct narrowing *narrowing,
		 bool wants_processes, struct error *err)
{
	struct narrowing n = *narrowing;
	int rc = stream_open_folder(&r->stream, folder, err);
	if (rc == 0)
		rc = phase_ranges_find(&n, folder, &r->phase_ranges, err);
	if (rc < 0)
		return rc;

	stream_narrow(r->stream, &n);
	/* A raw capture is evaluated here, so it need have no bins to cut. */
	if (narrowing_limits_time(&n) || narrowing_limits_threads(&n))
		stream_set_raw_resolution(r->stream, 0);
	rc = totals_open(&r->totals, r->stream, err);
	return rc == 0 && wants_processes ? processes_init(&r->processes, r->stream, err) : rc;
}

int reading_run(struct saved_reading *r, char *const *patterns, size_t pattern_count,
		struct error *err)
{
	int rc = stream_run(r->stream, "Reading", err);
	if (rc == 0)
		rc = cpu_times_sort(&r->processes.times, err);
	if (rc == 0)
		rc = rows_gather(&r->rows, r->stream, r->totals, patterns, pattern_count, err);
	return rc < 0 ? rc : stream_check_narrowing(r->stream, err);
}

void reading_close(struct saved_reading *r)
{
	rows_free(&r->rows);
	processes_free(&r->processes);
	totals_close(r->totals);
	stream_close(r->stream);
	free(r->phase_ranges);
}

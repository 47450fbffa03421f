/*
 * coarse.h: sums the values once more, into wide bins with no threads, and keeps those in a tier.
 * A level keeps each bin's least, greatest and last value, and a bin its first few logged records.
 */
#pragma once

#include "daemon/output/history/series_form.h"
#include "daemon/output/history/tier.h"
#include "events/series/bins.h"

/* Set the first two members, and zero the rest. */
struct coarse {
	unsigned cpu_count;
	uint64_t width_ns;
	struct tier tier;
	struct series_store *store; /* two tracks for each series: its own, and its histogram's */
	struct bins *bins;
	ARRAY(struct series_form) forms; /* by series */
	uint64_t closed_ns;		 /* the bins before this are in the tier */
	uint64_t hits_end_ns;		 /* the end of the bin that hit_bytes is for */
	size_t hit_bytes;
	uint64_t no_threads_end_ns; /* the end of the last bin that has that entry */
	uint64_t no_hits_end_ns;
};

/* Call coarse_free() either way. */
bool coarse_start(struct coarse *c);
void coarse_free(struct coarse *c);

/* False if memory ran out. Values are only for series that were added, in the order of their ids.
 */
bool coarse_add_series(struct coarse *c, const struct series *series, struct series_form form);
void coarse_sample(struct coarse *c, const struct sample *sample);
void coarse_timing(struct coarse *c, const struct timing *timing);
void coarse_values(struct coarse *c, const struct values *values);
void coarse_hit(struct coarse *c, const struct hit *hit);

/* No more values will be placed before time_ns. */
void coarse_advance(struct coarse *c, uint64_t time_ns);
void coarse_finish(struct coarse *c, uint64_t end_ns);

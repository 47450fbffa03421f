/* timeline.h: a capture thinned to what the timeline page shows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/commands/export/activity.h"
#include "host/commands/export/format.h"
#include "host/commands/export/phase_cells.h"
#include "host/results/waits.h"

/* In place of a series: the time that CPUs ran, from the scheduler's switches. */
#define TIMELINE_RUNNING UINT32_MAX

/* In place of a bucket: the number of values, the least and the greatest. */
#define TIMELINE_EXTREMES INT32_MAX

/* In place of a series: a counter that a program keeps itself. Their numbers count down from it. */
#define TIMELINE_FIRST_OWN (UINT32_MAX - 1)

struct own_counter {
	const char *name;
	const char *units;
	int32_t pid;
	uint32_t divisor;
	bool is_level;
};

struct timeline_series {
	struct wide total; /* exact, which the grids may not be */
	bool has_cells;
	bool has_buckets;
	bool lacks_buckets; /* it has a distribution, for which there was no room */
	bool is_coarse;	    /* as in struct distribution */
};

/* Notices of one kind and CPU that touch each other are joined. `text` is the timeline's own. */
struct timeline_mark {
	struct notice notice;
	char *text;
};

/* Times in the grids count from the start of the chosen range. */
struct timeline {
	const struct export_job *job;
	struct grid cpus;
	struct grid buckets;
	struct grid threads;
	struct activity activity;
	struct phase_cells phases;
	struct waits waits;
	ARRAY(struct own_counter) own_counters;
	struct string_map own_places;	      /* by process, name and units */
	bool has_more_own_counters;	      /* than there was room for */
	ARRAY(struct timeline_series) series; /* by id */
	size_t distribution_count;
	ARRAY(struct timeline_mark) marks;
	struct map last_mark; /* by kind and CPU */
	bool out_of_memory;
};

/* These have the meanings of struct export_format, with a struct timeline as the context. */
void *timeline_open(const struct export_job *job);
void timeline_row(void *context, const struct row *row);
void timeline_values(void *context, const struct row *row);
void timeline_notice(void *context, const struct notice *notice);
void timeline_stretch(void *context, const struct sched_stretch *stretch);
void timeline_stack(void *context, const struct timed_stack *stack);
void timeline_phase(void *context, const struct phase *phase);
void timeline_close(void *context);

/* Call after the last row, before reading the members. */
int timeline_settle(struct timeline *t, struct error *err);

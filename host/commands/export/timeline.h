/* timeline.h: a capture thinned to what the timeline page shows. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/views/export/format.h"
#include "host/views/export/grid.h"

/* In place of a series: the time that CPUs and threads ran, from the scheduler's switches. */
#define TIMELINE_RUNNING UINT32_MAX

/* In place of a thread: those beyond the limit. */
#define TIMELINE_OTHER_THREADS (-1)

/* A lane's key is its series, and its CPU, histogram bucket or thread. */
static inline uint64_t timeline_key(uint32_t series, uint32_t member)
{
	return (uint64_t)series << 32 | member;
}

/* Notices of one kind and CPU that touch each other are joined. `text` is the timeline's own. */
struct timeline_mark {
	struct notice notice;
	char *text;
};

struct cpu_run {
	bool is_known;
	int32_t tid;
	uint64_t since_ns;
};

/* Times in the grids count from the start of the chosen range. */
struct timeline {
	const struct export_job *job;
	struct grid cpus;
	struct grid buckets;
	struct grid threads;
	ARRAY(struct wide) totals; /* by series: exact, which the grids may not be */
	ARRAY(struct timeline_mark) marks;
	struct map last_mark; /* by kind and CPU */
	struct cpu_run *runs; /* by CPU */
	bool out_of_memory;
};

/* These have the meanings of struct export_format, with a struct timeline as the context. */
void *timeline_open(const struct export_job *job);
void timeline_row(void *context, const struct row *row);
void timeline_notice(void *context, const struct notice *notice);
void timeline_switch(void *context, const struct task_switch *change);
void timeline_close(void *context);

/* Call after the last row, before reading the members. */
int timeline_settle(struct timeline *t, struct error *err);

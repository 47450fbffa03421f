/* usage.h: each CPU's use and the busiest processes, over the dashboard's latest interval. */
#pragma once

#include "host/commands/top/dashboard.h"
#include "host/commands/top/paint.h"
#include "host/results/cpu_times.h"

struct cpu_usage {
	double percent;
	bool is_least; /* some of its time is unaccounted for */
};

struct usage_row {
	int32_t pid;
	const char *name;
	double percent; /* of one CPU */
	double switches_per_second;
	size_t threads; /* that ran */
};

/* All zero to start. */
struct usage {
	const struct dashboard *dashboard;
	struct sched *model;
	struct cpu_times times;
	uint64_t intervals;
	uint64_t shown_ns;
	struct cpu_usage *cpus;	      /* NULL until there is data */
	ARRAY(struct usage_row) rows; /* the busiest first */
};

/* After dashboard_init(). It becomes a sink, so it must not move. Free it in any case. */
int usage_init(struct usage *a, const struct dashboard *dashboard, struct error *err);
void usage_free(struct usage *a);

/* Draws on the lines from `y` up to `end_y`, only those processes whose names contain `filter`. */
void usage_draw(const struct usage *a, int y, int end_y, const char *filter);

/* processes.h: the part of a report that comes from scheduler data. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/results/cpu_times.h"

/* All zero to start. */
struct processes {
	struct sched *model;
	struct cpu_times times;
};

/* Before the stream's first step. Call processes_free() in any case. */
int processes_init(struct processes *p, struct stream *stream, struct error *err);
void processes_free(struct processes *p);

/* These two follow cpu_times_sort(). Each table starts with an empty line. */
void processes_print(const struct processes *p, uint64_t shown, FILE *out);

/* Adds "cpus", "processes" and "scheduler", which are null without scheduler data. */
void processes_put(const struct processes *p, json_t *root);

/*
 * counter_figures.h: one figure for each series of the catalogue's counters that `stat -C` names: a
 * total, a level's mean over time, or a formula's value. All zero is empty.
 */
#pragma once

#include "host/results/results.h"
#include "support/arena.h"
#include "support/array.h"

struct counter_figures {
	ARRAY(const char *) names;
	struct arena texts;
};

/* Takes a comma list. */
int counter_figures_add(struct counter_figures *f, const char *names, struct error *err);
void counter_figures_free(struct counter_figures *f);

/* `time` begins each line, unless it is NULL. */
void counter_figures_print(const struct counter_figures *f, const struct results *r, bool per_cpu,
			   const char *time);
json_t *counter_figures_json(const struct counter_figures *f, const struct results *r);

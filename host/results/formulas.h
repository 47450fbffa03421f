/* formulas.h: the values of derived_ counters over whatever range the totals cover. */
#pragma once

#include "events/formulas/formula_totals.h"
#include "host/results/totals.h"

struct formulas {
	struct formula_totals inputs;
	uint64_t elapsed_ns;
};

/* Copies the inputs' totals, with levels held up to until_ns. Call formulas_free() whatever the
 * result. */
int formulas_gather(struct formulas *f, const struct stream *stream, const struct totals *totals,
		    uint64_t until_ns, uint64_t elapsed_ns, struct error *err);
void formulas_free(struct formulas *f);

/* Of a series that has a formula, on one CPU or NO_CPU, with its multiplier. NAN is no value. */
double formulas_value(const struct formulas *f, const struct stream_series *s, uint32_t cpu);

/* Whether a PMU's count that took turns is the series, or an input of its formula. */
bool formulas_is_estimate(const struct stream *stream, const struct stream_series *s);

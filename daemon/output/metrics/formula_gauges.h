/*
 * formula_gauges.h: derived_ counters as gauges, each the formula of the totals since the start.
 * Not locked.
 */
#pragma once

#include "daemon/config/selection.h"
#include "daemon/system/machine/machine.h"
#include "events/formulas/formula_totals.h"
#include "support/buffer.h"

/* Whoever has the values gives them to `totals`, and moves until_ns on. */
struct formula_gauges {
	const struct machine *machine;
	struct formula_set set;
	struct formula_totals totals;
	uint64_t until_ns;
};

/* Call formula_gauges_free() whatever the result. */
int formula_gauges_init(struct formula_gauges *g, const struct selection *selection,
			const struct machine *machine, struct error *err);
void formula_gauges_free(struct formula_gauges *g);

void formula_gauges_write(const struct formula_gauges *g, struct buffer *out);

/* selected_formulas.h: the formulas among a capture's counters. */
#pragma once

#include "daemon/config/selection.h"
#include "events/formulas/formula.h"

/* Call formula_set_free() whatever the result. */
int selected_formulas(struct formula_set *out, const struct selection *selection,
		      struct error *err);

/* formulas.h: whether a derived_ counter's inputs can be collected here. */
#pragma once

#include "daemon/inventory/state.h"

/* Gives the result of a provider's check. */
int formulas_check(struct inventory *inv, const struct counter *derived, struct error *err);

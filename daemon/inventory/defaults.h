/* defaults.h: the counters of a capture for which nobody chose any. */
#pragma once

#include "daemon/inventory/state.h"

/* Appends those that this machine can collect. */
int defaults_choose(struct inventory *inv, struct configuration *out, struct error *err);

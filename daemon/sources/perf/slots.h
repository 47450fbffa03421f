/* slots.h: how many events the CPUs' PMUs hold, beside the cycle counter. provider.c probes it. */
#pragma once

#include "daemon/system/machine/machine.h"

/* Of the cluster that has fewest; 0 if that cannot be found out. */
unsigned perf_fewest_slots(const struct machine *machine);

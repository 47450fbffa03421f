/* summary.h: the first frames of a capture: its clocks, its kernel and the names of its cores. */
#pragma once

#include "daemon/collectors/source.h"

/* Call once origin_ns is set, before the sources start. Does nothing without an outbox. */
void summary_send(const struct source_env *env);

/* Does nothing for a CPU without an Arm id. */
void summary_send_core(const struct source_env *env, unsigned cpu);

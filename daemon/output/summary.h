/* summary.h: the first frames of a capture: its clocks, its kernel and the names of its cores. */
#pragma once

#include "daemon/output/encoder.h"
#include "daemon/output/raw_sink.h"

/* Both are false if memory runs out. */
bool summary_send(const struct encoder_config *config, const struct raw_start *start);

/* Does nothing for a CPU without an Arm id. */
bool summary_send_core(const struct encoder_config *config, unsigned cpu);

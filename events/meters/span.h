/* span.h: the span meter's parts, for the meters that bring their own tracepoints. */
#pragma once

#include "events/meters/meter.h"

/* Makes m a meter of nested spans on each CPU, with no taps yet. */
int span_meter_init(struct meter *m, struct error *err);

tap_function span_begin_hit;
tap_function span_end_hit;

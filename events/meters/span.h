/* span.h: the span meter's parts, for the meters that bring their own tracepoints. */
#pragma once

#include "events/meters/meter.h"

/* Makes m a meter of nested spans on each CPU, with no subscriptions yet. */
int span_meter_init(struct meter *m, struct error *err);

subscription_function span_begin_hit;
subscription_function span_end_hit;

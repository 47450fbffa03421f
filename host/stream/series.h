/* series.h: how every view reads a series. */
#pragma once

#include <stdbool.h>

#include "host/stream/stream.h"

/* A delta that is read from time to time covers the stretch since the reading before. */
static inline bool series_is_polled_delta(const struct stream_series *s)
{
	return s->series.kind == SERIES_AMOUNT && s->counter->class == COUNTER_DELTA &&
	       s->counter->source != COUNTER_TRACE;
}

/* A counter's units and multiplier describe its own values, not its spans or its other parts. */
static inline bool series_is_scaled(const struct stream_series *s)
{
	return s->series.kind != SERIES_TIMING && !s->series.part[0];
}

/* Whether its CPUs mean something. A level that is not per_cpu is one value, wherever it is set. */
static inline bool series_is_per_cpu(const struct stream_series *s)
{
	return s->has_cpus && (s->series.kind != SERIES_LEVEL || s->counter->per_cpu);
}

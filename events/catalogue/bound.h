/* bound.h: what `gavial watch` and the attributes trigger_above and trigger_below compare with. */
#pragma once

#include "events/catalogue/counter.h"
#include "support/error.h"

/* A number, or a time such as 5ms, which gives nanoseconds. */
bool bound_parse(const char *text, double *bound, bool *is_time);

/* Refuses a bound that could never be passed, or would be for the wrong reason. */
int bound_check(const struct counter *counter, bool is_time, struct error *err);

static inline const char *trigger_attribute(bool below)
{
	return below ? "trigger_below" : "trigger_above";
}

/* For a counter from a catalogue: whether it has this trigger. */
bool trigger_bound(const struct counter *counter, bool below, double *bound);

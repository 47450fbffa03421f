/*
 * threshold.h: decides when a counter has passed a bound. An amount is summed over windows of time,
 * a level passes when it crosses the bound, and a span when it ends.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "events/catalogue/counter.h"
#include "support/clock.h"
#include "support/map.h"
#include "support/sink.h"

#define THRESHOLD_WINDOW_NS NS_PER_S

struct passing {
	uint64_t time_ns;
	uint32_t cpu;	 /* NO_CPU for a window's sum */
	uint32_t series; /* of a level or a span */
	double value;
};

/* Set the members down to `context`, and zero the rest. */
struct threshold {
	double bound;
	bool below;
	uint64_t window_ns;
	/* Returns false if it cannot act now: a level that stays past the bound then passes again.
	 */
	bool (*passed)(void *context, const struct passing *passing);
	void *context;

	uint64_t window_end_ns; /* 0 before the first window */
	double sum;
	bool window_passed;
	bool window_is_short;	/* the caller knows that its sum will lack a part */
	bool stamps_at_end;	/* an amount is stamped just after its bin */
	struct map levels_past; /* by series and CPU */
};

/* A counter that stays at 0 may never get a series, so its definition has to tell its kind. */
enum series_kind threshold_kind_of(const struct counter *counter);

/* Takes a sample of a counter's main part, as an amount or a level in the counter's units. */
void threshold_sample(struct threshold *t, const struct counter *counter, bool is_unsigned,
		      const struct sample *sample);

/* For an amount, call this first and whenever time has moved on: it ends the windows before. */
void threshold_advance(struct threshold *t, uint64_t time_ns);
void threshold_amount(struct threshold *t, uint64_t time_ns, double value);

void threshold_level(struct threshold *t, const struct passing *sample);
void threshold_timing(struct threshold *t, const struct timing *timing);

void threshold_free(struct threshold *t);

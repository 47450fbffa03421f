/* formula_windows.h: formulas over one stretch of time after another, for charts and thresholds. */
#pragma once

#include "events/formulas/formula_totals.h"
#include "support/clock.h"

/* Polled inputs are read this often. */
#define FORMULA_WINDOW_NS (100 * NS_PER_MS)

/* The usual width of a window, made a whole number of bins. */
static inline uint64_t formula_window_ns(uint64_t bin_ns)
{
	return bin_ns ? ((FORMULA_WINDOW_NS - 1) / bin_ns + 1) * bin_ns : FORMULA_WINDOW_NS;
}

struct held_input {
	struct sample sample;
	uint64_t count;
	uint64_t place_ns;
	size_t arrival;
};

/* Set totals.cpu_count, totals.from_ns and the members down to `context`, and zero the rest. */
struct formula_windows {
	struct formula_totals totals;
	uint64_t width_ns;
	uint64_t end_ns; /* of the last window; UINT64_MAX for none */
	/* `totals` covers a whole window, which ends at to_ns. */
	void (*ended)(void *context, const struct formula_totals *totals, uint64_t to_ns);
	void *context;

	ARRAY(struct held_input) held; /* for later windows than the open one */
	size_t arrivals;
	bool failed; /* memory ran out */
};

void formula_windows_free(struct formula_windows *w);

/* As formula_totals_add(). Between two advances, series may come in any order. */
void formula_windows_add(struct formula_windows *w, const struct sample *sample, uint64_t count);

/* Everything before time_ns has been added: ends the windows that lie before it. */
void formula_windows_advance(struct formula_windows *w, uint64_t time_ns);

/* Ends all windows; the last may be short. */
void formula_windows_finish(struct formula_windows *w, uint64_t time_ns);

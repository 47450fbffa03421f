/* function_tables.h: the times of every function that a capture's counters probe. */
#pragma once

#include "host/results/calls.h"
#include "host/results/results.h"

/* Of the counters that the command defines; their display name is what the user typed. */
#define FUNCTION_COUNTER_PREFIX "ftrace_function_"

struct function_view {
	enum time_unit unit;
	bool histograms;
	bool ticks;
	struct calls *calls; /* listed with the last interval; may be NULL */
};

bool function_tables_apply(const struct results *r);
void function_tables_print(const struct function_view *view, const struct results *r);
json_t *function_tables_json(const struct function_view *view, const struct results *r);

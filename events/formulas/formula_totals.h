/*
 * formula_totals.h: the totals of formulas' inputs over one range of time, and the formulas' values
 * over it. Set cpu_count, and zero the rest. Not locked.
 */
#pragma once

#include "events/formulas/formula.h"
#include "support/sink.h"
#include "support/string_map.h"
#include "support/wide.h"

struct formula_totals {
	unsigned cpu_count;
	uint64_t from_ns;
	uint64_t earliest_ns; /* amounts from before this do not count */
	ARRAY(struct input_series *) inputs;
	struct map by_id;	   /* these two lead to an index in `inputs` */
	struct string_map by_name; /* the counter, a NUL and the group */
};

void formula_totals_free(struct formula_totals *t);

/* For each series of a counter that a formula reads. False if memory runs out. */
bool formula_totals_watch(struct formula_totals *t, const struct series *series,
			  const struct counter *counter);

/*
 * Brings a copy up to date, which starts as all zero and is good for values alone. It borrows the
 * original's names. False if memory runs out.
 */
bool formula_totals_copy(struct formula_totals *copy, const struct formula_totals *t);

/* The counter and group of one of the inputs.count watched series. The name may be "". */
const struct counter *formula_totals_input(const struct formula_totals *t, size_t index,
					   const char **group, const char **group_name);

/* A sample, or the sum of `count` spans. Other series than the watched ones are ignored. */
void formula_totals_add(struct formula_totals *t, const struct sample *sample, uint64_t count);

/*
 * For a caller with totals of its own, in place of samples. For a level, `sum` is that of each
 * value times the nanoseconds that it held, and `count` that of the nanoseconds.
 */
void formula_totals_put(struct formula_totals *t, uint32_t series, uint32_t cpu, struct wide sum,
			uint64_t count);

static inline struct sample formula_sample_of(const struct timing *timing)
{
	return (struct sample){ .time_ns = timing->time_ns,
				.series = timing->series,
				.cpu = timing->cpu,
				.value = (int64_t)timing->durations->sum_ns };
}

/* The time within its bin, as a delta is stamped just after that. UINT64_MAX if not watched. */
uint64_t formula_totals_place_ns(const struct formula_totals *t, const struct sample *sample);

/* Starts a new range. Levels hold into it. */
void formula_totals_restart(struct formula_totals *t, uint64_t from_ns);

/* For one group or "", and one CPU or NO_CPU. NAN is no value. */
double formula_totals_value(const struct formula_totals *t, const struct expression *formula,
			    const char *group, uint32_t cpu, uint64_t to_ns);

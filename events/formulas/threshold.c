#include "events/formulas/threshold.h"

#include "support/wide.h"

/* 3 times 0.1 is not above 0.3, although its double is. Whole numbers are told apart at any size.
 */
static bool is_past(const struct threshold *t, double value)
{
	double excess = t->below ? t->bound - value : value - t->bound;
	return excess >= 0.5 || excess > 1e-12 * (t->bound < 0 ? -t->bound : t->bound);
}

static void pass_window(struct threshold *t, uint64_t time_ns)
{
	t->window_passed = true;
	t->passed(t->context,
		  &(struct passing){ .time_ns = time_ns, .cpu = NO_CPU, .value = t->sum });
}

/* Only at its end is a window known to have stayed below the bound. */
static void end_window(struct threshold *t)
{
	if (t->below && !t->window_is_short && is_past(t, t->sum))
		pass_window(t, t->window_end_ns);
	t->sum = 0;
	t->window_passed = t->window_is_short = false;
	t->window_end_ns += t->window_ns;
}

void threshold_advance(struct threshold *t, uint64_t time_ns)
{
	if (!t->window_end_ns)
		t->window_end_ns = time_ns + t->window_ns;
	if (time_ns >= t->window_end_ns)
		end_window(t);
	/* Any further windows were all empty, and pass as one. */
	if (time_ns >= t->window_end_ns) {
		t->window_end_ns += (time_ns - t->window_end_ns) / t->window_ns * t->window_ns;
		end_window(t);
	}
}

void threshold_amount(struct threshold *t, uint64_t time_ns, double value)
{
	threshold_advance(t, time_ns - (t->stamps_at_end && time_ns));
	t->sum += value;
	if (!t->below && !t->window_passed && is_past(t, t->sum))
		pass_window(t, time_ns);
}

void threshold_level(struct threshold *t, const struct passing *sample)
{
	uint64_t key = (uint64_t)sample->series << 32 | sample->cpu;
	if (!is_past(t, sample->value))
		map_remove(&t->levels_past, key);
	else if (!map_find(&t->levels_past, key) && t->passed(t->context, sample))
		map_put(&t->levels_past, key, true);
}

enum series_kind threshold_kind_of(const struct counter *counter)
{
	if (counter_is_timed(counter))
		return SERIES_TIMING;
	return counter->class == COUNTER_ABSOLUTE ? SERIES_LEVEL : SERIES_AMOUNT;
}

void threshold_sample(struct threshold *t, const struct counter *counter, bool is_unsigned,
		      const struct sample *sample)
{
	double value = wide_to_double(wide_from(sample->value, is_unsigned)) * counter->multiplier;
	/* A level that is not per_cpu is one value, on whichever CPU it is set. */
	struct passing level = { sample->time_ns, counter->per_cpu ? sample->cpu : 0,
				 sample->series, value };
	t->stamps_at_end = counter->class == COUNTER_DELTA;
	if (threshold_kind_of(counter) == SERIES_LEVEL)
		threshold_level(t, &level);
	else
		threshold_amount(t, sample->time_ns, value);
}

void threshold_timing(struct threshold *t, const struct timing *timing)
{
	const struct distribution *d = timing->durations;
	struct passing span = { .time_ns = timing->time_ns,
				.cpu = timing->cpu,
				.series = timing->series,
				.value = (double)(t->below ? d->min_ns : d->max_ns) };
	if (d->count && is_past(t, span.value))
		t->passed(t->context, &span);
}

void threshold_free(struct threshold *t)
{
	map_free(&t->levels_past);
}

#include "host/analyses/threshold.h"

static bool is_past(const struct threshold *t, double value)
{
	return t->below ? value < t->bound : value > t->bound;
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
	if (t->below && is_past(t, t->sum))
		pass_window(t, t->window_end_ns);
	t->sum = 0;
	t->window_passed = false;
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
	threshold_advance(t, time_ns);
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

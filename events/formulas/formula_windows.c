#include "events/formulas/formula_windows.h"

#include <stdlib.h>

/* A leap of more windows than this, as a damaged capture may make, is one window. */
#define LONGEST_LEAP 1000000

void formula_windows_free(struct formula_windows *w)
{
	formula_totals_free(&w->totals);
	free(w->held.items);
}

static uint64_t window_end_ns(const struct formula_windows *w)
{
	uint64_t from_ns = w->totals.from_ns;
	return from_ns < w->end_ns && w->width_ns < w->end_ns - from_ns ? from_ns + w->width_ns
									: w->end_ns;
}

void formula_windows_add(struct formula_windows *w, const struct sample *sample, uint64_t count)
{
	uint64_t place_ns = formula_totals_place_ns(&w->totals, sample);
	if (place_ns >= w->end_ns)
		return;
	if (place_ns < window_end_ns(w))
		formula_totals_add(&w->totals, sample, count);
	else if (!array_push(&w->held,
			     (struct held_input){ *sample, count, place_ns, w->arrivals++ }))
		w->failed = true;
}

static int compare_held(const void *left, const void *right)
{
	const struct held_input *a = left, *b = right;
	if (a->place_ns != b->place_ns)
		return a->place_ns < b->place_ns ? -1 : 1;
	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

/* Adds what is held from `next` on and lies before until_ns. Returns where it stopped. */
static size_t release(struct formula_windows *w, size_t next, uint64_t until_ns)
{
	for (; next < w->held.count && w->held.items[next].place_ns < until_ns; next++)
		formula_totals_add(&w->totals, &w->held.items[next].sample,
				   w->held.items[next].count);
	return next;
}

void formula_windows_advance(struct formula_windows *w, uint64_t time_ns)
{
	/* A delta that is stamped at a window's end belongs to it. */
	if (time_ns <= window_end_ns(w) || w->totals.from_ns >= w->end_ns)
		return;
	if (w->held.count)
		qsort(w->held.items, w->held.count, sizeof(*w->held.items), compare_held);

	size_t next = 0;
	uint64_t last_ns = time_ns - 1 < w->end_ns ? time_ns - 1 : w->end_ns;
	uint64_t windows = (last_ns - w->totals.from_ns) / w->width_ns;
	uint64_t to_ns = windows > LONGEST_LEAP ? w->totals.from_ns + windows * w->width_ns
						: window_end_ns(w);
	for (; to_ns <= last_ns && w->totals.from_ns < to_ns; to_ns = window_end_ns(w)) {
		next = release(w, next, to_ns);
		w->ended(w->context, &w->totals, to_ns);
		formula_totals_restart(&w->totals, to_ns);
	}
	next = release(w, next, to_ns);
	w->held.count -= next;
	if (next)
		memmove(w->held.items, w->held.items + next,
			w->held.count * sizeof(*w->held.items));
}

void formula_windows_finish(struct formula_windows *w, uint64_t time_ns)
{
	formula_windows_advance(w, time_ns);
	if (time_ns < w->end_ns)
		w->end_ns = time_ns;
	release(w, 0, UINT64_MAX);
	w->held.count = 0;
	if (w->totals.from_ns < w->end_ns)
		w->ended(w->context, &w->totals, w->end_ns);
	formula_totals_restart(&w->totals, w->end_ns);
}

#include "host/stream/narrower.h"

#include <stdlib.h>

#include "events/formulas/formula.h"
#include "host/stream/dispatcher.h"
#include "host/stream/series.h"

#define NO_CPUS "its values belong to no CPU"
#define NO_THREADS "its values belong to no thread"
#define NO_THREADS_YET "its values belong to no thread; record it with proc=\"yes\""
#define CUT_BIN "the range cuts a bin; record with a finer --resolution"
#define CUT_READING "the range begins or ends between two readings"
#define CUT_WIDE_BIN "the range cuts bins that were widened"
#define INEXACT_INPUT "a counter in its formula could not be narrowed exactly"
#define DOUBTFUL_THREAD "a thread's name or process is not known for the whole of a bin"

struct narrower_cell {
	uint64_t read_ns; /* of a polled delta: its last reading */
	bool is_held;
	struct sample level; /* stamped with the time at which it is due */
};

enum placing {
	OUTSIDE,
	INSIDE,
	DOUBTFUL,
};

void narrower_free(struct narrower *s)
{
	free(s->cells.items);
	map_free(&s->places);
	map_free(&s->given_threads);
}

const struct counter *narrower_raw_counter(struct dispatcher *o, const struct counter *counter)
{
	if (!narrowing_limits_threads(&o->narrowing) || counter->class == COUNTER_ABSOLUTE)
		return counter;
	struct counter *copy = arena_copy_items(&o->arena, counter, 1, sizeof(*counter));
	if (!copy || !map_put(&o->narrower.given_threads, (uintptr_t)counter, 1)) {
		dispatcher_out_of_memory(o);
		return counter;
	}
	copy->per_thread = true;
	return copy;
}

static const char *why_withheld(const struct narrowing *n, const struct counter *counter,
				bool has_cpus, bool has_threads)
{
	if (n->has_cpus && !has_cpus)
		return NO_CPUS;
	if (narrowing_limits_threads(n) && !has_threads)
		return counter->source == COUNTER_TRACE && !counter->residency &&
				       !counter_is_in_flight(counter)
			       ? NO_THREADS_YET
			       : NO_THREADS;
	return NULL;
}

static bool reads_withheld(const struct narrowing *n, const struct expression *formula)
{
	for (size_t i = 0; i < formula->steps.count; i++) {
		const struct counter *c = formula_input(&formula->steps.items[i]);
		if (c &&
		    why_withheld(n, c,
				 c->class == COUNTER_ABSOLUTE ? c->per_cpu : counter_has_cpus(c),
				 c->per_thread))
			return true;
	}
	return false;
}

void narrower_add_series(const struct dispatcher *o, struct stream_series *s)
{
	if (s->formula)
		s->narrowed.why_inexact =
			reads_withheld(&o->narrowing, s->formula) ? INEXACT_INPUT : NULL;
	else
		s->narrowed.why_inexact = why_withheld(
			&o->narrowing, s->counter, series_is_per_cpu(s),
			s->counter->per_thread || s->series.kind == SERIES_LOG ||
				map_find(&o->narrower.given_threads, (uintptr_t)s->counter));
	s->narrowed.is_withheld = s->narrowed.why_inexact;
}

static struct narrower_cell *cell_of(struct dispatcher *o, const struct stream_series *series,
				     uint32_t cpu)
{
	struct narrower *s = &o->narrower;
	uint64_t key = (uint64_t)series->series.id << 32 | (series_is_per_cpu(series) ? cpu : 0);
	const uint64_t *place = map_find(&s->places, key);
	if (place)
		return &s->cells.items[*place];
	if (array_push(&s->cells, (struct narrower_cell){ 0 }) &&
	    map_put(&s->places, key, s->cells.count - 1))
		return &s->cells.items[s->cells.count - 1];
	dispatcher_out_of_memory(o);
	return NULL;
}

static bool is_binned(const struct stream_series *series)
{
	return (series->counter->source == COUNTER_TRACE || series->counter->residency) &&
	       series->series.kind != SERIES_LEVEL && series->series.kind != SERIES_LOG;
}

static bool is_stamped_at_end(const struct stream_series *series)
{
	return series->series.kind == SERIES_AMOUNT && !*series->series.part &&
	       series->counter->class == COUNTER_DELTA;
}

/* When the events behind a value happened. */
static struct time_range extent_of(const struct dispatcher *o, const struct stream_series *series,
				   uint64_t time_ns)
{
	bool is_from_daemon =
		o->info.has_resolution && map_find(&o->announced, (uintptr_t)series->counter);
	uint64_t width_ns = !is_binned(series) ? 0
			    : is_from_daemon   ? o->info.resolution_ns
					       : o->raw_resolution_ns;
	if (!width_ns)
		width_ns = 1;
	if (!is_stamped_at_end(series) || !time_ns)
		return (struct time_range){ time_ns, time_ns + width_ns };
	/* The capture's last bin is short, and stamped at its end. */
	return (struct time_range){ time_ns - 1 - (time_ns - 1) % width_ns, time_ns };
}

static bool has_thread_at(const struct dispatcher *o, struct thread_identity who, uint64_t time_ns)
{
	return narrowing_has_thread(&o->narrowing, who.pid, who.tid,
				    tasks_name(o->tasks, who.pid, time_ns),
				    tasks_name(o->tasks, who.tid, time_ns));
}

static enum placing judge_thread(const struct dispatcher *o, int32_t tid, struct time_range extent)
{
	if (!narrowing_limits_threads(&o->narrowing))
		return INSIDE;
	if (!tid)
		return OUTSIDE;
	bool is_shared = false;
	struct thread_identity who =
		tasks_identify(o->tasks, tasks_thread_key(o->tasks, tid, extent.from_ns,
							  extent.to_ns - 1, &is_shared));
	bool is_inside = has_thread_at(o, who, extent.from_ns);
	if (is_shared || is_inside != has_thread_at(o, who, extent.to_ns - 1))
		return DOUBTFUL;
	if (is_inside)
		return INSIDE;
	return who.pid && (who.name || !o->narrowing.comm_count) ? OUTSIDE : DOUBTFUL;
}

/* Whether to pass an amount on. It adds to the series' bounds. */
static bool judge(struct dispatcher *o, struct stream_series *series, const struct sample *at,
		  struct time_range extent, struct wide amount)
{
	struct narrowed *n = &series->narrowed;
	if (n->is_withheld || !narrowing_has_cpu(&o->narrowing, at->cpu))
		return false;
	uint64_t inside_ns = narrowing_overlap_ns(&o->narrowing, extent);
	enum placing thread = inside_ns ? judge_thread(o, at->tid, extent) : OUTSIDE;
	if (thread == OUTSIDE)
		return false;

	bool is_sure = thread == INSIDE && inside_ns == extent.to_ns - extent.from_ns;
	if (is_sure || wide_is_negative(amount))
		wide_add(&n->least, amount);
	if (is_sure || !wide_is_negative(amount))
		wide_add(&n->most, amount);
	/* Whoever added 0 to a plain sum, it is the same. */
	bool is_plain = series->series.kind == SERIES_AMOUNT && !series->counter->histogram;
	if (!is_sure && !n->why_inexact &&
	    (!wide_is_zero(amount) || (thread == DOUBTFUL && !is_plain))) {
		n->why_inexact = thread == DOUBTFUL  ? DOUBTFUL_THREAD
				 : is_binned(series) ? CUT_BIN
						     : CUT_READING;
		n->has_bounds = series->series.kind != SERIES_LEVEL;
	}
	uint64_t place_ns = is_stamped_at_end(series) ? extent.to_ns - 1 : extent.from_ns;
	return thread == INSIDE && narrowing_has_time(&o->narrowing, place_ns);
}

static void release_level(struct dispatcher *o, struct narrower_cell *cell, uint64_t before_ns)
{
	if (!cell->is_held || cell->level.time_ns >= before_ns)
		return;
	cell->is_held = false;
	o->narrower.held_levels--;
	dispatcher_pass_sample(o, &cell->level);
}

static bool narrower_level(struct dispatcher *o, struct stream_series *series,
			   const struct sample *sample)
{
	struct narrower *s = &o->narrower;
	struct time_range moment = { sample->time_ns, sample->time_ns + 1 };
	if (series->narrowed.is_withheld || !narrowing_has_cpu(&o->narrowing, sample->cpu))
		return false;
	enum placing thread = judge_thread(o, sample->tid, moment);
	if (thread == DOUBTFUL)
		series->narrowed.why_inexact = DOUBTFUL_THREAD;
	struct narrower_cell *cell = thread == INSIDE ? cell_of(o, series, sample->cpu) : NULL;
	if (!cell)
		return false;

	release_level(o, cell, sample->time_ns);
	struct time_range rest = { sample->time_ns, UINT64_MAX }, next;
	bool has_next = narrowing_next_part(&o->narrowing, &rest, &next);
	s->held_levels -= cell->is_held;
	cell->is_held = has_next && next.from_ns > sample->time_ns;
	if (!cell->is_held)
		return has_next;

	cell->level = *sample;
	cell->level.time_ns = next.from_ns;
	cell->level.tid = 0;
	if (!s->held_levels++ || next.from_ns < s->first_due_ns)
		s->first_due_ns = next.from_ns;
	return false;
}

bool narrower_sample(struct dispatcher *o, const struct sample *sample)
{
	struct stream_series *series = o->series.items[sample->series];
	if (series->series.kind == SERIES_LEVEL)
		return narrower_level(o, series, sample);

	struct time_range extent = extent_of(o, series, sample->time_ns);
	struct narrower_cell *cell =
		series_is_polled_delta(series) ? cell_of(o, series, sample->cpu) : NULL;
	if (cell && cell->read_ns < extent.from_ns)
		extent.from_ns = cell->read_ns;
	if (cell)
		cell->read_ns = sample->time_ns;
	return judge(o, series, sample, extent,
		     wide_from(sample->value, series->series.is_unsigned));
}

static bool judge_at(struct dispatcher *o, struct sample at, uint64_t amount)
{
	struct stream_series *series = o->series.items[at.series];
	return judge(o, series, &at, extent_of(o, series, at.time_ns), wide_from_u64(amount));
}

bool narrower_timing(struct dispatcher *o, const struct timing *t)
{
	return judge_at(o, (struct sample){ t->time_ns, t->series, t->cpu, t->tid, 0 },
			t->durations->sum_ns);
}

/* Its sample has the amount. */
bool narrower_values(struct dispatcher *o, const struct values *v)
{
	return judge_at(o, (struct sample){ v->time_ns, v->series, v->cpu, v->tid, 0 }, 0);
}

bool narrower_hit(struct dispatcher *o, const struct hit *hit)
{
	return judge_at(o, (struct sample){ hit->time_ns, hit->series, hit->cpu, hit->tid, 0 }, 1);
}

/* The notice follows the bins that it is about, and they may begin before it does. */
void narrower_notice(struct dispatcher *o, const struct notice *notice)
{
	if (notice->kind != NOTICE_COARSENED)
		return;
	struct time_range wide = { notice->from_ns > notice->count ? notice->from_ns - notice->count
								   : 0,
				   notice->to_ns };
	uint64_t inside_ns = narrowing_overlap_ns(&o->narrowing, wide);
	o->narrower.cuts_wide_bins |= inside_ns && inside_ns < wide.to_ns - wide.from_ns;
}

void narrower_release(struct dispatcher *o, uint64_t time_ns)
{
	struct narrower *s = &o->narrower;
	if (!s->held_levels || s->first_due_ns >= time_ns)
		return;
	s->first_due_ns = UINT64_MAX;
	for (struct narrower_cell *c = s->cells.items; c < s->cells.items + s->cells.count; c++) {
		release_level(o, c, time_ns);
		if (c->is_held && c->level.time_ns < s->first_due_ns)
			s->first_due_ns = c->level.time_ns;
	}
}

static bool reads_any(const struct expression *formula, const struct map *counters)
{
	for (size_t i = 0; i < formula->steps.count; i++)
		if (map_find(counters, (uintptr_t)formula_input(&formula->steps.items[i])))
			return true;
	return false;
}

void narrower_finish(struct dispatcher *o, uint64_t end_ns)
{
	narrower_release(o, end_ns);
	struct map inexact = { 0 };
	for (size_t i = 0; i < o->series.count; i++) {
		struct stream_series *s = o->series.items[i];
		if (o->narrower.cuts_wide_bins && is_binned(s) && !s->narrowed.is_withheld)
			s->narrowed = (struct narrowed){ .why_inexact = CUT_WIDE_BIN };
		if (s->is_formula_input && s->narrowed.why_inexact &&
		    !map_put(&inexact, (uintptr_t)s->counter, 1))
			dispatcher_out_of_memory(o);
	}
	for (size_t i = 0; inexact.count && i < o->series.count; i++)
		if (o->series.items[i]->formula && reads_any(o->series.items[i]->formula, &inexact))
			o->series.items[i]->narrowed.why_inexact = INEXACT_INPUT;
	map_free(&inexact);
}

#include "host/results/totals.h"

#include <math.h>
#include <stdlib.h>

#include "support/array.h"
#include "support/map.h"

#define LARGE_MEAN 1e14

struct series_totals {
	enum series_kind kind;
	bool is_unsigned;
	struct total all;
	struct total *cpus; /* NULL until the first value */
	ARRAY(struct thread_total) threads;
};

struct totals {
	struct stream *stream;
	unsigned cpu_count;
	uint64_t from_ns; /* of the interval */
	ARRAY(struct series_totals) series;
	struct map thread_places; /* series and tid -> index in that series' threads */
	struct losses losses;
	struct distribution no_durations;
	struct total nothing;
};

static void *ran_out(struct totals *t)
{
	stream_out_of_memory(t->stream);
	return NULL;
}

static struct series_totals *series_at(struct totals *t, uint32_t id)
{
	if (id >= t->series.count)
		return NULL;
	struct series_totals *s = &t->series.items[id];
	if (!s->cpus)
		s->cpus = calloc(t->cpu_count, sizeof(*s->cpus));
	return s->cpus ? s : ran_out(t);
}

static uint64_t *find_thread(const struct totals *t, uint32_t id, int32_t tid, uint64_t *key)
{
	*key = (uint64_t)id << 32 | (uint32_t)tid;
	return map_find(&t->thread_places, *key);
}

static struct total *thread_at(struct totals *t, uint32_t id, int32_t tid, uint64_t time_ns)
{
	if (!tid)
		return NULL;
	tid = stream_thread_key(t->stream, id, tid, time_ns);
	struct series_totals *s = &t->series.items[id];
	uint64_t key;
	const uint64_t *place = find_thread(t, id, tid, &key);
	if (!place && t->thread_places.count >= TOTALS_LIMIT_THREADS) {
		tid = TASKS_OTHER_THREADS;
		place = find_thread(t, id, tid, &key);
	}
	if (place)
		return &s->threads.items[*place].total;

	if (!array_push(&s->threads, (struct thread_total){ .key = tid }) ||
	    !map_put(&t->thread_places, key, s->threads.count - 1))
		return ran_out(t);
	return &s->threads.items[s->threads.count - 1].total;
}

static inline void add_sum(struct total *total, uint64_t count, struct wide value)
{
	if (!total)
		return;
	total->count += count;
	wide_add(&total->sum, value);
}

static void hold_level(const struct totals *t, struct total *total, uint64_t until_ns)
{
	if (!total->has_level || until_ns <= total->last_ns)
		return;
	uint64_t held_ns = narrowing_overlap_ns(stream_narrowing(t->stream),
						(struct time_range){ total->last_ns, until_ns });
	wide_add(&total->area, wide_multiply(total->last, held_ns));
	total->held_ns += held_ns;
}

static void note_level(const struct totals *t, struct total *total, struct wide value,
		       uint64_t time_ns)
{
	hold_level(t, total, time_ns);
	if (!total->has_level || wide_less(value, total->min))
		total->min = value;
	if (!total->has_level || wide_less(total->max, value))
		total->max = value;
	if (time_ns >= total->set_ns) {
		total->last = value;
		total->set_ns = time_ns;
	}
	if (time_ns > total->last_ns)
		total->last_ns = time_ns;
	total->has_level = true;
}

static void on_series(void *context, const struct series *series)
{
	struct totals *t = context;
	struct series_totals s = { .kind = series->kind, .is_unsigned = series->is_unsigned };
	if (series->id != t->series.count || !array_push(&t->series, s))
		ran_out(t);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct totals *t = context;
	struct series_totals *s = series_at(t, sample->series);
	if (!s)
		return;

	struct wide value = wide_from(sample->value, s->is_unsigned);
	struct total *thread = thread_at(t, sample->series, sample->tid, sample->time_ns);
	add_sum(&s->all, 1, value);
	add_sum(&s->cpus[sample->cpu], 1, value);
	add_sum(thread, 1, value);
	if (s->kind != SERIES_LEVEL)
		return;
	note_level(t, &s->all, value, sample->time_ns);
	note_level(t, &s->cpus[sample->cpu], value, sample->time_ns);
	if (thread)
		note_level(t, thread, value, sample->time_ns);
}

static bool merge(struct totals *t, struct distribution **into, const struct distribution *more)
{
	if (!*into)
		*into = calloc(1, sizeof(**into));
	if (*into && (*into)->count > UINT64_MAX - more->count) {
		stream_abort(t->stream,
			     "a distribution has 2^64 values, the most that gavial can hold");
		return false;
	}
	return (*into && distribution_merge(*into, more)) || ran_out(t);
}

static void add_durations(struct totals *t, struct total *total, const struct distribution *more)
{
	if (!merge(t, &total->durations, more))
		return;
	add_sum(total, more->count, wide_from_u64(more->sum_ns));
	if (total->sum.high)
		stream_abort(t->stream, "spans add up to 2^64 ns, the most that gavial can hold");
}

static void on_timing(void *context, const struct timing *timing)
{
	struct totals *t = context;
	struct series_totals *s = series_at(t, timing->series);
	if (!s)
		return;
	add_durations(t, &s->all, timing->durations);
	add_durations(t, &s->cpus[timing->cpu], timing->durations);
	add_sum(thread_at(t, timing->series, timing->tid, timing->time_ns),
		timing->durations->count, wide_from_u64(timing->durations->sum_ns));
}

static void on_values(void *context, const struct values *values)
{
	struct totals *t = context;
	struct series_totals *s = series_at(t, values->series);
	if (s && merge(t, &s->all.values, values->distribution))
		merge(t, &s->cpus[values->cpu].values, values->distribution);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct totals *t = context;
	struct series_totals *s = series_at(t, hit->series);
	if (!s)
		return;
	add_sum(&s->all, 1, wide_from_u64(1));
	add_sum(&s->cpus[hit->cpu], 1, wide_from_u64(1));
	add_sum(thread_at(t, hit->series, hit->tid, hit->time_ns), 1, wide_from_u64(1));
}

static void on_notice(void *context, const struct notice *notice)
{
	struct totals *t = context;
	losses_add(&t->losses, notice);
}

static const struct sink_ops totals_ops = {
	.series = on_series,
	.sample = on_sample,
	.timing = on_timing,
	.values = on_values,
	.hit = on_hit,
	.notice = on_notice,
};

int totals_open(struct totals **out, struct stream *stream, struct error *err)
{
	struct totals *t = calloc(1, sizeof(*t));
	if (!t)
		return error_no_memory(err);
	t->stream = stream;
	t->cpu_count = stream_info(stream)->cpu_count;
	t->nothing.durations = &t->no_durations;

	int rc = stream_add_sink(stream, (struct sink){ &totals_ops, t }, err);
	if (rc < 0) {
		totals_close(t);
		return rc;
	}
	*out = t;
	return 0;
}

static void free_total(struct total *total)
{
	if (total->durations)
		distribution_free(total->durations);
	if (total->values)
		distribution_free(total->values);
	free(total->durations);
	free(total->values);
}

void totals_close(struct totals *t)
{
	if (!t)
		return;
	for (size_t i = 0; i < t->series.count; i++) {
		struct series_totals *s = &t->series.items[i];
		for (unsigned cpu = 0; s->cpus && cpu < t->cpu_count; cpu++)
			free_total(&s->cpus[cpu]);
		free_total(&s->all);
		free(s->cpus);
		free(s->threads.items);
	}
	free(t->series.items);
	map_free(&t->thread_places);
	losses_free(&t->losses);
	free(t);
}

const struct total *totals_of(const struct totals *t, uint32_t series, uint32_t cpu)
{
	if (series >= t->series.count)
		return &t->nothing;
	const struct series_totals *s = &t->series.items[series];
	if (!s->cpus || (cpu != NO_CPU && cpu >= t->cpu_count))
		return &t->nothing;
	const struct total *total = cpu == NO_CPU ? &s->all : &s->cpus[cpu];
	return s->kind == SERIES_TIMING && !total->durations ? &t->nothing : total;
}

static struct mean mean_of(struct wide sum, uint64_t weight)
{
	if (!weight)
		return (struct mean){ .value = NAN };
	uint64_t rest;
	struct wide whole = wide_divide(sum, weight, &rest);
	double fraction = (double)rest / (double)weight;
	double value = wide_to_double(whole) + (wide_is_negative(sum) ? -fraction : fraction);
	return (struct mean){ whole, value, fabs(value) >= LARGE_MEAN };
}

struct mean totals_mean_of_samples(const struct total *total)
{
	return mean_of(total->sum, total->count);
}

struct total totals_held_until(const struct totals *t, uint32_t series, uint32_t cpu,
			       uint64_t until_ns)
{
	struct total level = *totals_of(t, series, cpu);
	hold_level(t, &level, until_ns);
	/* What is in flight was 0 before its first value. */
	if (counter_is_in_flight(stream_series(t->stream, series)->counter)) {
		struct total zero = { .has_level = true, .last_ns = t->from_ns };
		hold_level(t, &zero, until_ns);
		level.held_ns = zero.held_ns;
	}
	return level;
}

struct mean totals_mean_until(const struct totals *t, uint32_t series, uint32_t cpu,
			      uint64_t until_ns)
{
	const struct stream_series *s = stream_series(t->stream, series);
	bool each_cpu = cpu == NO_CPU && s->has_cpus && s->counter->per_cpu;
	struct total sum = { 0 };
	for (uint32_t i = 0; i < (each_cpu ? t->cpu_count : 1); i++) {
		if (each_cpu && !narrowing_has_cpu(stream_narrowing(t->stream), i))
			continue;
		struct total level = totals_held_until(t, series, each_cpu ? i : cpu, until_ns);
		wide_add(&sum.area, level.area);
		sum.held_ns += level.held_ns;
	}
	return sum.held_ns ? mean_of(sum.area, sum.held_ns)
			   : totals_mean_of_samples(totals_of(t, series, cpu));
}

struct mean totals_mean_over_time(const struct totals *t, uint32_t series)
{
	return totals_mean_until(t, series, NO_CPU, stream_info(t->stream)->duration_ns);
}

size_t totals_threads(const struct totals *t, uint32_t series, const struct thread_total **threads)
{
	bool is_known = series < t->series.count;
	*threads = is_known ? t->series.items[series].threads.items : NULL;
	return is_known ? t->series.items[series].threads.count : 0;
}

const struct losses *totals_losses(const struct totals *t)
{
	return &t->losses;
}

static void reset_total(struct total *total, uint64_t now_ns)
{
	if (total->last_ns < now_ns)
		total->last_ns = now_ns;
	total->count = 0;
	total->sum = wide_from_u64(0);
	total->area = wide_from_u64(0);
	total->held_ns = 0;
	total->min = total->last;
	total->max = total->last;
	if (total->durations)
		distribution_clear(total->durations);
	if (total->values)
		distribution_clear(total->values);
}

void totals_reset(struct totals *t, uint64_t now_ns)
{
	t->from_ns = now_ns;
	for (size_t i = 0; i < t->series.count; i++) {
		struct series_totals *s = &t->series.items[i];
		reset_total(&s->all, now_ns);
		for (unsigned cpu = 0; s->cpus && cpu < t->cpu_count; cpu++)
			reset_total(&s->cpus[cpu], now_ns);
		s->threads.count = 0;
	}
	map_clear(&t->thread_places);
	losses_free(&t->losses);
}

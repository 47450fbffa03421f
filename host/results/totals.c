#include "host/common/totals.h"

#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/map.h"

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

static struct total *thread_at(struct totals *t, uint32_t id, int32_t tid)
{
	struct series_totals *s = &t->series.items[id];
	uint64_t key;
	const uint64_t *place = find_thread(t, id, tid, &key);
	if (!place && t->thread_places.count >= TOTALS_LIMIT_THREADS) {
		tid = TOTALS_OTHER_THREADS;
		place = find_thread(t, id, tid, &key);
	}
	if (place)
		return &s->threads.items[*place].total;

	if (!array_push(&s->threads, (struct thread_total){ .tid = tid }) ||
	    !map_put(&t->thread_places, key, s->threads.count - 1))
		return ran_out(t);
	return &s->threads.items[s->threads.count - 1].total;
}

static inline void add_sum(struct total *total, uint64_t count, struct wide value)
{
	total->count += count;
	wide_add(&total->sum, value);
}

static void add_to_thread(struct totals *t, uint32_t id, int32_t tid, uint64_t count,
			  struct wide value)
{
	struct total *thread = tid ? thread_at(t, id, tid) : NULL;
	if (thread)
		add_sum(thread, count, value);
}

static void note_level(struct total *total, struct wide value, uint64_t time_ns)
{
	if (!total->has_level || wide_less(value, total->min))
		total->min = value;
	if (!total->has_level || wide_less(total->max, value))
		total->max = value;
	if (time_ns >= total->last_ns) {
		total->last = value;
		total->last_ns = time_ns;
	}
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
	struct total *thread = sample->tid ? thread_at(t, sample->series, sample->tid) : NULL;
	add_sum(&s->all, 1, value);
	add_sum(&s->cpus[sample->cpu], 1, value);
	if (thread)
		add_sum(thread, 1, value);
	if (s->kind != SERIES_LEVEL)
		return;
	note_level(&s->all, value, sample->time_ns);
	note_level(&s->cpus[sample->cpu], value, sample->time_ns);
	if (thread)
		note_level(thread, value, sample->time_ns);
}

static void add_durations(struct totals *t, struct total *total, const struct distribution *more)
{
	if (!total->durations)
		total->durations = calloc(1, sizeof(*total->durations));
	if (!total->durations) {
		ran_out(t);
		return;
	}
	distribution_merge(total->durations, more);
	add_sum(total, more->count, wide_from_u64(more->sum_ns));
}

static void on_timing(void *context, const struct timing *timing)
{
	struct totals *t = context;
	struct series_totals *s = series_at(t, timing->series);
	if (!s)
		return;
	add_durations(t, &s->all, timing->durations);
	add_durations(t, &s->cpus[timing->cpu], timing->durations);
	add_to_thread(t, timing->series, timing->tid, timing->durations->count,
		      wide_from_u64(timing->durations->sum_ns));
}

static void on_hit(void *context, const struct hit *hit)
{
	struct totals *t = context;
	struct series_totals *s = series_at(t, hit->series);
	if (!s)
		return;
	add_sum(&s->all, 1, wide_from_u64(1));
	add_sum(&s->cpus[hit->cpu], 1, wide_from_u64(1));
	add_to_thread(t, hit->series, hit->tid, 1, wide_from_u64(1));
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

void totals_close(struct totals *t)
{
	if (!t)
		return;
	for (size_t i = 0; i < t->series.count; i++) {
		struct series_totals *s = &t->series.items[i];
		for (unsigned cpu = 0; s->cpus && cpu < t->cpu_count; cpu++)
			free(s->cpus[cpu].durations);
		free(s->all.durations);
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

static void reset_total(struct total *total)
{
	total->count = 0;
	total->sum = wide_from_u64(0);
	total->min = total->last;
	total->max = total->last;
	if (total->durations)
		memset(total->durations, 0, sizeof(*total->durations));
}

void totals_reset(struct totals *t)
{
	for (size_t i = 0; i < t->series.count; i++) {
		struct series_totals *s = &t->series.items[i];
		reset_total(&s->all);
		for (unsigned cpu = 0; s->cpus && cpu < t->cpu_count; cpu++)
			reset_total(&s->cpus[cpu]);
		s->threads.count = 0;
	}
	map_clear(&t->thread_places);
	losses_free(&t->losses);
}

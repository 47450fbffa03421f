#include "host/stream/outlet.h"

#include <stdlib.h>
#include <string.h>

#include "support/text.h"

/* Series times CPUs, which is what sinks keep a cell for. */
#define LIMIT_CELLS (1U << 21)
#define LIMIT_NAME_BYTES 1024

#define each_sink(o, member, ...)                        \
	for (size_t i_ = 0; i_ < (o)->sinks.count; i_++) \
	sink_call(&(o)->sinks.items[i_], member, __VA_ARGS__)

void outlet_free(struct outlet *o)
{
	definitions_free(&o->definitions);
	losses_free(&o->losses);
	tasks_close(o->tasks);
	formats_close(o->formats);
	arena_free(&o->arena);
	free(o->sinks.items);
	gate_free(&o->gate);
	free(o->series.items);
	map_free(&o->series_places);
	map_free(&o->announced);
}

void outlet_abort(struct outlet *o, const char *why)
{
	if (!o->abort_reason)
		o->abort_reason = arena_copy(&o->arena, why);
}

void outlet_out_of_memory(struct outlet *o)
{
	if (!o->abort_reason)
		o->abort_reason = "gavial ran out of memory";
}

static uint64_t hash_names(const struct series *s)
{
	return map_hash(s->counter, strlen(s->counter)) + 3 * map_hash(s->group, strlen(s->group)) +
	       7 * map_hash(s->part, strlen(s->part)) + s->kind;
}

static bool is_same_series(const struct series *a, const struct series *b)
{
	return a->kind == b->kind && !strcasecmp(a->counter, b->counter) &&
	       !strcmp(a->group, b->group) && !strcmp(a->part, b->part);
}

static struct stream_series *new_series(struct outlet *o, const struct series *wanted,
					bool is_folded)
{
	const struct counter *counter = definitions_select(&o->definitions, wanted->counter);
	struct stream_series *s = arena_alloc(&o->arena, 1, sizeof(*s));
	if (!counter || !s)
		return NULL;

	const char *group = wanted->group;
	s->series = *wanted;
	s->series.id = (uint32_t)o->series.count;
	s->series.counter = counter->id;
	s->series.group = arena_copy(&o->arena, group);
	s->series.part = arena_copy(&o->arena, wanted->part);
	s->counter = counter;
	s->label = arena_printf(&o->arena, "%s%s%s%s%s%s", counter->id, *group ? "[" : "", group,
				*group ? "]" : "", *wanted->part ? "." : "", wanted->part);
	s->has_cpus = counter->per_cpu || (!is_folded && counter->source == COUNTER_TRACE);
	return !o->arena.failed && array_push(&o->series, s) ? s : NULL;
}

uint32_t outlet_series(struct outlet *o, const struct series *wanted, bool is_folded)
{
	uint64_t hash = hash_names(wanted);
	const uint64_t *place = map_find(&o->series_places, hash);
	if (place && is_same_series(&o->series.items[*place]->series, wanted))
		return (uint32_t)*place;

	if (o->series.count >= STREAM_LIMIT_SERIES ||
	    o->series.count >= LIMIT_CELLS / o->info.cpu_count ||
	    strlen(wanted->counter) + strlen(wanted->group) + strlen(wanted->part) >
		    LIMIT_NAME_BYTES) {
		outlet_damage(o, "series beyond gavial's limits");
		return NO_SERIES;
	}
	const struct stream_series *s = new_series(o, wanted, is_folded);
	if (!s || !map_put(&o->series_places, hash, s->series.id))
		outlet_out_of_memory(o);
	if (!s)
		return NO_SERIES;
	each_sink(o, series, &s->series);
	return s->series.id;
}

uint32_t outlet_plain_series(struct outlet *o, const struct counter *counter)
{
	struct series wanted = {
		.kind = counter->class == COUNTER_ABSOLUTE ? SERIES_LEVEL : SERIES_AMOUNT,
		.counter = counter->id,
		.group = "",
		.part = "",
	};
	return outlet_series(o, &wanted, true);
}

static void deliver_sample(void *context, const struct sample *sample)
{
	struct outlet *o = context;
	each_sink(o, sample, sample);
}

static void deliver_timing(void *context, const struct timing *timing)
{
	struct outlet *o = context;
	each_sink(o, timing, timing);
}

static void deliver_hit(void *context, const struct hit *hit)
{
	struct outlet *o = context;
	each_sink(o, hit, hit);
}

void outlet_set_gate(struct outlet *o, const struct gate_config *config)
{
	static const struct sink_ops deliver = { .sample = deliver_sample,
						 .timing = deliver_timing,
						 .hit = deliver_hit };
	gate_init(&o->gate, config, (struct sink){ &deliver, o });
	o->is_gated = true;
}

static inline bool admit(struct outlet *o, uint32_t series, uint32_t cpu, uint64_t time_ns)
{
	if (series == NO_SERIES)
		return false;
	if (cpu >= o->info.cpu_count || time_ns > INT64_MAX) {
		outlet_damage(o, "values with an impossible CPU or time");
		return false;
	}
	outlet_saw_time(o, time_ns);
	return true;
}

void outlet_sample(struct outlet *o, const struct sample *sample)
{
	if (!admit(o, sample->series, sample->cpu, sample->time_ns))
		return;
	if (o->is_gated)
		gate_sample(&o->gate, sample);
	else
		deliver_sample(o, sample);
}

void outlet_timing(struct outlet *o, const struct timing *timing)
{
	struct timing checked = *timing;
	if (checked.from_cpu >= o->info.cpu_count)
		checked.from_cpu = NO_CPU;
	if (!admit(o, timing->series, timing->cpu, timing->time_ns))
		return;
	if (o->is_gated)
		gate_timing(&o->gate, &checked);
	else
		deliver_timing(o, &checked);
}

void outlet_hit(struct outlet *o, const struct hit *hit)
{
	if (!admit(o, hit->series, hit->cpu, hit->time_ns))
		return;
	if (o->is_gated)
		gate_hit(&o->gate, hit);
	else
		deliver_hit(o, hit);
}

void outlet_fact(struct outlet *o, const char *name, const char *text)
{
	each_sink(o, fact, name, text);
}

void outlet_notice(struct outlet *o, const struct notice *notice)
{
	struct notice checked = *notice;
	if (checked.cpu >= o->info.cpu_count)
		checked.cpu = NO_CPU;
	losses_add(&o->losses, &checked);
	each_sink(o, notice, &checked);
}

void outlet_report(struct outlet *o, enum notice_kind kind, uint32_t cpu, uint64_t count,
		   const char *text)
{
	outlet_notice(o, &(struct notice){ kind, cpu, o->newest_ns, o->newest_ns, count, text });
}

void outlet_damage(struct outlet *o, const char *what)
{
	outlet_report(o, NOTICE_BAD_RECORDS, NO_CPU, 1, what);
}

static uint64_t within_limit(const struct outlet *o, uint64_t time_ns)
{
	uint64_t limit_ns = o->is_gated ? o->gate.config.limit_ns : UINT64_MAX;
	return time_ns < limit_ns ? time_ns : limit_ns;
}

void outlet_progress(struct outlet *o, uint64_t time_ns)
{
	if (o->info.started && time_ns <= o->progress_ns)
		return;
	o->info.started = true;
	o->progress_ns = time_ns;
	o->info.duration_ns = within_limit(o, time_ns);
	outlet_saw_time(o, time_ns);
	if (o->gate.held.failed)
		outlet_out_of_memory(o);
	if (o->is_gated)
		gate_advance(&o->gate, time_ns);
	each_sink(o, progress, o->info.duration_ns);
}

void outlet_finish(struct outlet *o, const char *why_cut_short)
{
	if (o->gate.held.failed)
		outlet_out_of_memory(o);
	if (o->is_gated)
		gate_finish(&o->gate, o->newest_ns);
	if (o->abort_reason)
		why_cut_short = o->abort_reason;

	o->info.duration_ns = within_limit(o, o->newest_ns);
	o->info.state = why_cut_short ? STREAM_CUT_SHORT : STREAM_ENDED;
	if (why_cut_short)
		o->info.why_cut_short = arena_copy(&o->arena, why_cut_short);
	else
		each_sink(o, end, o->info.duration_ns);
}

uint32_t inlet_id(const struct inlet *in, uint32_t own_id)
{
	return own_id < in->ids.count ? in->ids.items[own_id] : NO_SERIES;
}

void inlet_series(void *context, const struct series *series)
{
	struct inlet *in = context;
	uint32_t id = outlet_series(in->outlet, series, false);
	if (series->id != in->ids.count || !array_push(&in->ids, id))
		outlet_out_of_memory(in->outlet);
}

void inlet_sample(void *context, const struct sample *sample)
{
	struct inlet *in = context;
	struct sample copy = *sample;
	copy.series = inlet_id(in, sample->series);
	outlet_sample(in->outlet, &copy);
}

void inlet_timing(void *context, const struct timing *timing)
{
	struct inlet *in = context;
	struct timing copy = *timing;
	copy.series = inlet_id(in, timing->series);
	outlet_timing(in->outlet, &copy);
}

void inlet_hit(void *context, const struct hit *hit)
{
	struct inlet *in = context;
	struct hit copy = *hit;
	copy.series = inlet_id(in, hit->series);
	outlet_hit(in->outlet, &copy);
}

void inlet_notice(void *context, const struct notice *notice)
{
	struct inlet *in = context;
	outlet_notice(in->outlet, notice);
}

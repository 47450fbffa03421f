#include "host/stream/dispatcher.h"

#include <stdlib.h>
#include <string.h>

#include "support/text.h"

/* Series times CPUs, which is what sinks keep a cell for. */
#define LIMIT_CELLS (1U << 21)

/* A group's name may fill a record, which the kernel keeps within 64 KiB. */
#define LIMIT_NAME_BYTES (65536 + 1024)

/* At one step. Only a damaged capture's time jumps further. */
#define LIMIT_SHARP_INTERVALS 10000

#define each_sink(o, member, ...)                        \
	for (size_t i_ = 0; i_ < (o)->sinks.count; i_++) \
	sink_call(&(o)->sinks.items[i_], member, __VA_ARGS__)

void dispatcher_free(struct dispatcher *o)
{
	formula_set_free(&o->formulas);
	definitions_free(&o->definitions);
	losses_free(&o->losses);
	free(o->triggers.list.items);
	tasks_close(o->tasks);
	formats_close(o->formats);
	arena_free(&o->arena);
	free(o->sinks.items);
	narrower_free(&o->narrower);
	sched_merge_free(&o->merge);
	interval_buffer_free(&o->interval_buffer);
	free(o->series.items);
	string_map_free(&o->series_places);
	map_free(&o->announced);
}

void dispatcher_abort(struct dispatcher *o, const char *why)
{
	if (!o->abort_reason)
		o->abort_reason = arena_copy(&o->arena, why);
}

void dispatcher_out_of_memory(struct dispatcher *o)
{
	if (!o->abort_reason)
		o->abort_reason = "gavial ran out of memory";
}

static const char *make_label(struct dispatcher *o, const struct series *s, const char *group)
{
	return arena_printf(&o->arena, "%s%s%s%s%s%s", s->counter, *group ? "[" : "", group,
			    *group ? "]" : "", *s->part ? "." : "", s->part);
}

static struct stream_series *new_series(struct dispatcher *o, const struct series *wanted,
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
	s->series.group_name = arena_copy(&o->arena, wanted->group_name);
	s->series.part = arena_copy(&o->arena, wanted->part);
	s->counter = counter;
	s->plain_label = make_label(o, &s->series, group);
	s->label =
		wanted->group_name ? make_label(o, &s->series, wanted->group_name) : s->plain_label;
	s->has_cpus = is_folded ? counter->per_cpu : counter_has_cpus(counter);
	s->is_formula_input = !*wanted->part && formula_set_reads(&o->formulas, counter);
	s->formula = wanted->kind == SERIES_LEVEL ? formula_set_find(&o->formulas, counter) : NULL;
	narrower_add_series(o, s);
	return !o->arena.failed && array_push(&o->series, s) ? s : NULL;
}

static void report_ignored_attribute(struct dispatcher *o, const struct counter *counter)
{
	const char *attribute = definitions_ignored_attribute(&o->definitions, counter);
	if (!attribute)
		return;
	bool is_harmless = text_equal(attribute, "histogram");
	char text[400];
	text_format(text, sizeof(text),
		    "%.200s: this gatord does not know %s, so %s; use Gavial's gatord 0.2 or later",
		    counter->id, attribute,
		    is_harmless ? "there is no distribution" : "the values mean something else");
	dispatcher_report(o, is_harmless ? NOTICE_REMARK : NOTICE_SOURCE_FAILED, NO_CPU, 1, text);
}

static uint32_t find_or_add_series(struct dispatcher *o, const struct series *wanted,
				   bool is_folded, const struct buffer *key)
{
	const struct string_entry *place =
		string_map_find_bytes(&o->series_places, key->data, key->length);
	if (place)
		return (uint32_t)place->value;

	if (strlen(wanted->counter) + strlen(wanted->group) + strlen(wanted->part) >
		    LIMIT_NAME_BYTES ||
	    (wanted->group_name && strlen(wanted->group_name) > LIMIT_NAME_BYTES)) {
		dispatcher_damage(o, "names of series");
		return NO_SERIES;
	}
	if (o->series.count >= STREAM_LIMIT_SERIES ||
	    o->series.count >= LIMIT_CELLS / o->info.cpu_count) {
		char text[320];
		text_format(text, sizeof(text),
			    "%.200s: gavial reads %zu series from this machine, and left out the "
			    "rest; select fewer counters, or lower max_groups",
			    wanted->counter, o->series.count);
		dispatcher_report(o, NOTICE_LIMIT, NO_CPU, 1, text);
		return NO_SERIES;
	}
	const struct stream_series *s = new_series(o, wanted, is_folded);
	if (!s || !string_map_put_bytes(&o->series_places, key->data, key->length, s->series.id))
		dispatcher_out_of_memory(o);
	if (!s)
		return NO_SERIES;
	each_sink(o, series, &s->series);
	if (!o->info.extended)
		report_ignored_attribute(o, s->counter);
	return s->series.id;
}

uint32_t dispatcher_series(struct dispatcher *o, const struct series *wanted, bool is_folded)
{
	struct buffer key = { 0 };
	buffer_printf(&key, "%d %s%c%s%c%s", (int)wanted->kind, wanted->counter, '\0',
		      wanted->group, '\0', wanted->part);
	if (key.failed)
		dispatcher_out_of_memory(o);
	uint32_t id = key.failed ? NO_SERIES : find_or_add_series(o, wanted, is_folded, &key);
	buffer_free(&key);
	return id;
}

static void add_formula_series(struct dispatcher *o, const struct formula *f, const char *group,
			       const char *group_name)
{
	const struct series wanted = {
		.kind = SERIES_LEVEL,
		.counter = f->counter->id,
		.group = group,
		.part = "",
		.group_name = group_name,
	};
	dispatcher_series(o, &wanted, true);
}

static void add_formula_groups(struct dispatcher *o, const struct stream_series *input)
{
	if (!input->is_formula_input || !*input->series.group)
		return;
	for (size_t i = 0; i < o->formulas.formulas.count; i++)
		if (formula_follows_groups(&o->formulas.formulas.items[i]->expression,
					   input->counter))
			add_formula_series(o, o->formulas.formulas.items[i], input->series.group,
					   input->series.group_name);
}

static const struct counter *find_defined(const void *context, const char *name)
{
	return catalogue_find(context, name);
}

/* Gives a series to each derived_ counter. Its groups come with those of its inputs. */
static void add_formulas(struct dispatcher *o)
{
	for (size_t i = 0; i < o->definitions.selected.count; i++) {
		const struct counter *counter = o->definitions.selected.items[i];
		struct error err;
		if (!counter->formula || formula_set_find(&o->formulas, counter))
			continue;
		if (formula_set_add(&o->formulas, counter, find_defined, o->definitions.complete,
				    &err) < 0)
			dispatcher_report(o, NOTICE_SOURCE_FAILED, NO_CPU, 1, err.text);
		else
			add_formula_series(
				o, o->formulas.formulas.items[o->formulas.formulas.count - 1], "",
				NULL);
	}
}

uint32_t dispatcher_plain_series(struct dispatcher *o, const struct counter *counter)
{
	struct series wanted = {
		.kind = counter->class == COUNTER_ABSOLUTE ? SERIES_LEVEL : SERIES_AMOUNT,
		.counter = counter->id,
		.group = "",
		.part = "",
	};
	return dispatcher_series(o, &wanted, true);
}

static void deliver_sample(void *context, const struct sample *sample)
{
	struct dispatcher *o = context;
	each_sink(o, sample, sample);
}

static void deliver_timing(void *context, const struct timing *timing)
{
	struct dispatcher *o = context;
	each_sink(o, timing, timing);
}

static void deliver_values(void *context, const struct values *values)
{
	struct dispatcher *o = context;
	each_sink(o, values, values);
}

static void deliver_hit(void *context, const struct hit *hit)
{
	struct dispatcher *o = context;
	each_sink(o, hit, hit);
}

void dispatcher_set_interval_buffer(struct dispatcher *o,
				    const struct interval_buffer_config *config)
{
	static const struct sink_ops deliver = { .sample = deliver_sample,
						 .timing = deliver_timing,
						 .values = deliver_values,
						 .hit = deliver_hit };
	interval_buffer_init(&o->interval_buffer, config, (struct sink){ &deliver, o });
	o->has_intervals = true;
}

static inline bool admit(struct dispatcher *o, uint32_t series, uint32_t cpu, uint64_t time_ns)
{
	if (series == NO_SERIES)
		return false;
	if (cpu >= o->info.cpu_count || time_ns > INT64_MAX) {
		dispatcher_damage(o, "values with an impossible CPU or time");
		return false;
	}
	dispatcher_saw_time(o, time_ns);
	return true;
}

void dispatcher_pass_sample(struct dispatcher *o, const struct sample *sample)
{
	if (o->has_intervals)
		interval_buffer_sample(&o->interval_buffer, sample);
	else
		deliver_sample(o, sample);
}

void dispatcher_sample(struct dispatcher *o, const struct sample *sample)
{
	if (admit(o, sample->series, sample->cpu, sample->time_ns) &&
	    (!o->is_narrowed || narrower_sample(o, sample)))
		dispatcher_pass_sample(o, sample);
}

static void dispatcher_timing(struct dispatcher *o, const struct timing *timing)
{
	struct timing checked = *timing;
	if (checked.from_cpu >= o->info.cpu_count)
		checked.from_cpu = NO_CPU;
	if (!admit(o, timing->series, timing->cpu, timing->time_ns) ||
	    (o->is_narrowed && !narrower_timing(o, timing)))
		return;
	if (o->has_intervals)
		interval_buffer_timing(&o->interval_buffer, &checked);
	else
		deliver_timing(o, &checked);
}

static void dispatcher_values(struct dispatcher *o, const struct values *values)
{
	if (!admit(o, values->series, values->cpu, values->time_ns) ||
	    (o->is_narrowed && !narrower_values(o, values)))
		return;
	if (o->has_intervals)
		interval_buffer_values(&o->interval_buffer, values);
	else
		deliver_values(o, values);
}

static void dispatcher_hit(struct dispatcher *o, const struct hit *hit)
{
	if (!admit(o, hit->series, hit->cpu, hit->time_ns) ||
	    (o->is_narrowed && !narrower_hit(o, hit)))
		return;
	if (o->has_intervals)
		interval_buffer_hit(&o->interval_buffer, hit);
	else
		deliver_hit(o, hit);
}

void dispatcher_fact(struct dispatcher *o, const char *name, const char *text)
{
	if (text_equal(name, FACT_TRIGGER))
		trigger_marks_add(o, text);
	each_sink(o, fact, name, text);
	if (!text_equal(name, FACT_DEFINITIONS))
		return;
	for (size_t i = 0; i < o->definitions.selected.count; i++)
		report_ignored_attribute(o, o->definitions.selected.items[i]);
	add_formulas(o);
}

void dispatcher_notice(struct dispatcher *o, const struct notice *notice)
{
	struct notice checked = *notice;
	if (checked.cpu >= o->info.cpu_count)
		checked.cpu = NO_CPU;
	if (!losses_add(&o->losses, &checked) || !sched_merge_notice(&o->merge, &checked))
		dispatcher_out_of_memory(o);
	narrower_notice(o, &checked);
	each_sink(o, notice, &checked);
}

void dispatcher_report(struct dispatcher *o, enum notice_kind kind, uint32_t cpu, uint64_t count,
		       const char *text)
{
	dispatcher_notice(o,
			  &(struct notice){ kind, cpu, o->newest_ns, o->newest_ns, count, text });
}

void dispatcher_damage(struct dispatcher *o, const char *what)
{
	dispatcher_report(o, NOTICE_BAD_RECORDS, NO_CPU, 1, what);
}

static uint64_t within_limit(const struct dispatcher *o, uint64_t time_ns)
{
	uint64_t limit_ns = o->has_intervals ? o->interval_buffer.config.limit_ns : UINT64_MAX;
	return time_ns < limit_ns ? time_ns : limit_ns;
}

/* An interval's samples and sleeps must have been passed on before it ends, and no later ones. */
static void end_intervals(struct dispatcher *o, uint64_t time_ns, uint64_t patience_ns)
{
	struct interval_buffer *g = &o->interval_buffer;
	const struct sched_watcher *watcher = &o->merge.watcher;
	if (watcher->wants_samples || watcher->wants_switch_stacks) {
		time_ns -= time_ns < patience_ns ? time_ns : patience_ns;
		for (unsigned i = 0;
		     i < LIMIT_SHARP_INTERVALS && !g->reached_limit && g->current.to_ns <= time_ns;
		     i++) {
			sched_merge_release(&o->merge, g->current.to_ns + SCHED_PATIENCE_NS);
			interval_buffer_advance(g, g->current.to_ns);
		}
	}
	interval_buffer_advance(g, time_ns);
}

void dispatcher_progress(struct dispatcher *o, uint64_t time_ns)
{
	if (o->info.started && time_ns <= o->progress_ns)
		return;
	trigger_marks_release(o, time_ns);
	o->info.started = true;
	o->progress_ns = time_ns;
	o->info.duration_ns = within_limit(o, time_ns);
	dispatcher_saw_time(o, time_ns);
	/* In other daemons' captures an earlier level may still come. */
	if (o->info.extended)
		narrower_release(o, time_ns);
	if (o->interval_buffer.held.failed)
		dispatcher_out_of_memory(o);
	if (o->has_intervals)
		end_intervals(o, time_ns, SCHED_PATIENCE_NS);
	sched_merge_release(&o->merge, o->info.duration_ns);
	each_sink(o, progress, o->info.duration_ns);
}

static bool has_group(const struct dispatcher *o, const struct expression_step *step)
{
	for (size_t i = 0; i < o->series.count; i++) {
		const struct stream_series *s = o->series.items[i];
		if (s->counter == formula_input(step) &&
		    formula_names_group(step->group, s->series.group, s->series.group_name))
			return true;
	}
	return false;
}

/* A misspelt word cannot be told from a group that had no hit. A number is taken as meant. */
static void report_missing_group(struct dispatcher *o, const struct formula *f)
{
	for (size_t i = 0; i < f->expression.steps.count; i++) {
		const struct expression_step *step = &f->expression.steps.items[i];
		int64_t number;
		if (!formula_input(step) || !step->group || text_to_i64(step->group, &number) ||
		    has_group(o, step))
			continue;
		char text[600];
		text_format(text, sizeof(text), "%.200s: %.200s had no group called %.100s",
			    f->counter->id, step->name, step->group);
		dispatcher_report(o, NOTICE_REMARK, NO_CPU, 1, text);
		return;
	}
}

void dispatcher_finish(struct dispatcher *o, const char *why_cut_short)
{
	for (size_t i = 0; i < o->formulas.formulas.count; i++)
		report_missing_group(o, o->formulas.formulas.items[i]);
	trigger_marks_release(o, o->newest_ns + 1);
	narrower_finish(o, o->newest_ns);
	if (o->interval_buffer.held.failed)
		dispatcher_out_of_memory(o);
	if (o->has_intervals) {
		end_intervals(o, o->newest_ns, 1);
		interval_buffer_finish(&o->interval_buffer, o->newest_ns);
	}
	o->info.duration_ns = within_limit(o, o->newest_ns);
	sched_merge_finish(&o->merge, o->info.duration_ns);

	if (o->tasks && tasks_failed(o->tasks))
		dispatcher_out_of_memory(o);
	if (o->abort_reason)
		why_cut_short = o->abort_reason;
	o->info.state = why_cut_short ? STREAM_CUT_SHORT : STREAM_ENDED;
	if (why_cut_short)
		o->info.why_cut_short = arena_copy(&o->arena, why_cut_short);
	else
		each_sink(o, end, o->info.duration_ns);
}

uint32_t series_map_id(const struct series_map *in, uint32_t own_id)
{
	return own_id < in->ids.count ? in->ids.items[own_id] : NO_SERIES;
}

void series_map_series(void *context, const struct series *series)
{
	struct series_map *in = context;
	uint32_t id = dispatcher_series(in->dispatcher, series, false);
	if (series->id != in->ids.count || !array_push(&in->ids, id))
		dispatcher_out_of_memory(in->dispatcher);
	if (id != NO_SERIES)
		add_formula_groups(in->dispatcher, in->dispatcher->series.items[id]);
}

void series_map_sample(void *context, const struct sample *sample)
{
	struct series_map *in = context;
	struct sample copy = *sample;
	copy.series = series_map_id(in, sample->series);
	dispatcher_sample(in->dispatcher, &copy);
}

void series_map_timing(void *context, const struct timing *timing)
{
	struct series_map *in = context;
	struct timing copy = *timing;
	copy.series = series_map_id(in, timing->series);
	dispatcher_timing(in->dispatcher, &copy);
}

void series_map_values(void *context, const struct values *values)
{
	struct series_map *in = context;
	struct values copy = *values;
	copy.series = series_map_id(in, values->series);
	dispatcher_values(in->dispatcher, &copy);
}

void series_map_hit(void *context, const struct hit *hit)
{
	struct series_map *in = context;
	struct hit copy = *hit;
	copy.series = series_map_id(in, hit->series);
	dispatcher_hit(in->dispatcher, &copy);
}

void series_map_notice(void *context, const struct notice *notice)
{
	struct series_map *in = context;
	dispatcher_notice(in->dispatcher, notice);
}

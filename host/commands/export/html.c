/* Writes the timeline page: its fixed parts (../page) around the capture's data, as JSON. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "events/formulas/formula.h"
#include "host/commands/export/page_data.h"
#include "host/commands/export/page_waits.h"
#include "host/commands/export/timeline.h"
#include "host/results/verdict.h"
#include "host/stream/trigger_marks.h"
#include "host/text/json.h"
#include "support/text.h"

extern const char page_head[], page_style[], page_body[], page_script[];

static const char *const kind_names[] = {
	[SERIES_AMOUNT] = "amount",
	[SERIES_LEVEL] = "level",
	[SERIES_TIMING] = "timing",
	[SERIES_LOG] = "amount",
};

static json_t *describe_counter(const struct counter *counter)
{
	json_t *object = json_counter(counter);
	json_put(object, "display", json_text(counter->display));
	json_put(object, "isLatency", json_boolean(counter->measure == MEASURE_LATENCY));
	return object;
}

static json_t *describe_input(const struct expression_step *step)
{
	const struct counter *counter = formula_input(step);
	return json_pack("{s:o,s:o,s:b,s:b,s:b,s:b}", "counter", page_text(counter->id), "group",
			 step->group ? page_text(step->group) : json_null(), "isCount",
			 step->member != NULL, "isGrouped", counter_is_grouped(counter), "isLevel",
			 counter->class == COUNTER_ABSOLUTE, "isInFlight",
			 counter_is_in_flight(counter));
}

/* In postfix order: numbers, inputs, and operations by name. */
static json_t *describe_formula(const struct expression *formula)
{
	static const char *const names[] = {
		[EXPRESSION_ELAPSED] = "elapsed", [EXPRESSION_NEGATE] = "negate",
		[EXPRESSION_ADD] = "+",		  [EXPRESSION_SUBTRACT] = "-",
		[EXPRESSION_MULTIPLY] = "*",	  [EXPRESSION_DIVIDE] = "/",
		[EXPRESSION_MIN] = "min",	  [EXPRESSION_MAX] = "max",
	};
	json_t *list = json_array();
	for (size_t i = 0; i < formula->steps.count; i++) {
		const struct expression_step *step = &formula->steps.items[i];
		json_array_append_new(
			list, step->code == EXPRESSION_NUMBER ? json_real(step->number)
			      : step->code == EXPRESSION_NAME ? describe_input(step)
							      : json_string(names[step->code]));
	}
	return list;
}

static void put_flag(json_t *object, const char *name, bool is_set)
{
	if (is_set)
		json_put(object, name, json_true());
}

static json_t *describe_series(const struct timeline *t, const struct stream_series *s)
{
	const struct series *series = &s->series;
	struct timeline_series own = { 0 };
	if (series->id < t->series.count)
		own = t->series.items[series->id];

	char total[WIDE_TEXT_BYTES];
	json_t *object = json_object();
	json_put(object, "id", json_integer(series->id));
	json_put(object, "label", page_text(s->label));
	json_put(object, "counter", page_text(s->counter->id));
	json_put(object, "group", page_text(series->group));
	if (series->group_name)
		json_put(object, "groupName", page_text(series->group_name));
	json_put(object, "part", page_text(series->part));
	json_put(object, "kind", json_string(kind_names[series->kind]));
	json_put(object, "total", json_string(wide_format(own.total, total)));
	json_put(object, "about", describe_counter(s->counter));
	if (s->formula)
		json_put(object, "formula", describe_formula(s->formula));

	bool is_main = !series->part[0];
	put_flag(object, "perCpu", s->formula ? s->counter->per_cpu : series_is_per_cpu(s));
	put_flag(object, "isPolled", series_is_polled_delta(s));
	put_flag(object, "isResidency", is_main && s->counter->residency);
	put_flag(object, "isInFlight", is_main && counter_is_in_flight(s->counter));
	put_flag(object, "isEstimate", verdict_is_estimate(t->job->stream, s->counter->id));
	put_flag(object, "isOnlyInput", !choice_includes(t->job->choice, s));
	put_flag(object, "isCoarse", own.is_coarse);
	put_flag(object, "lacksDistribution", own.lacks_buckets);
	return object;
}

/* Those that have a value, and what formulas need. */
static json_t *list_series(const struct timeline *t)
{
	json_t *list = json_array();
	for (uint32_t id = 0; id < stream_series_count(t->job->stream); id++) {
		const struct stream_series *s = stream_series(t->job->stream, id);
		if ((id < t->series.count && t->series.items[id].has_cells) ||
		    s->is_formula_input || (s->formula && choice_includes(t->job->choice, s)))
			json_array_append_new(list, describe_series(t, s));
	}
	return list;
}

/* All that were recorded, so that the page can name those that have no values. */
static json_t *list_counters(const struct timeline *t)
{
	const struct stream *stream = t->job->stream;
	json_t *list = json_array();
	for (size_t i = 0; i < stream_counter_count(stream) && !t->job->choice->patterns.count;
	     i++) {
		const struct counter *counter = stream_counter(stream, i);
		if (!counter->derived && strcmp(counter->id, LOST_EVENTS_COUNTER) != 0)
			json_array_append_new(list, page_text(counter->id));
	}
	return list;
}

static json_t *describe_thread(const char *name, int32_t tid, int32_t pid)
{
	return json_pack("{s:o,s:i,s:i}", "name", page_text(name ? name : ""), "tid", (int)tid,
			 "pid", (int)pid);
}

/* Those of the counters, by their keys. */
static json_t *list_threads(const struct timeline *t)
{
	const struct tasks *tasks = stream_tasks(t->job->stream);
	json_t *object = json_object();
	for (size_t i = 0; i < t->threads.lanes.count; i++) {
		int32_t member = (int32_t)(uint32_t)t->threads.lanes.items[i].key;
		struct thread_identity who = tasks_identify(tasks, member);
		const char *name = who.tid == TASKS_OTHER_THREADS ? "(other threads)" : who.name;
		char key[16];
		text_format(key, sizeof(key), "%" PRId32, member);
		json_put(object, key, describe_thread(name, who.tid, who.pid));
	}
	return object;
}

static json_t *list_scheduled(const struct activity *a)
{
	json_t *list = json_array();
	for (size_t i = 0; i < a->threads.count; i++) {
		const struct sched_thread *thread = a->threads.items[i];
		json_t *object = describe_thread(thread->name, thread->tid, thread->process->pid);
		json_put(object, "process", json_integer(thread->process->index));
		json_put(object, "processName", page_text(thread->process->name));
		json_array_append_new(list, object);
	}
	return list;
}

/* Those that the narrowing leaves. */
static json_t *list_cpus(const struct stream *stream)
{
	json_t *list = json_array();
	for (uint32_t cpu = 0; cpu < stream_info(stream)->cpu_count; cpu++)
		if (narrowing_has_cpu(stream_narrowing(stream), cpu))
			json_array_append_new(list, json_integer(cpu));
	return list;
}

static json_t *describe_phases(const struct timeline *t)
{
	const struct phase_cells *c = &t->phases;
	json_t *names = json_array(), *tracks = json_array();
	for (size_t i = 0; i < c->names.entries.count; i++)
		json_array_append_new(names, page_text(c->names.entries.items[i]->key));
	for (size_t i = 0; i < c->tracks.count; i++) {
		const struct phase_track *track = &c->tracks.items[i];
		const char *name =
			tasks_name(stream_tasks(t->job->stream), track->tid, track->time_ns);
		json_t *object = describe_thread(name, track->tid, track->pid);
		json_put(object, "channel", page_text(track->channel));
		json_array_append_new(tracks, object);
	}
	return json_pack("{s:o,s:o,s:b}", "names", names, "tracks", tracks, "hasMoreLanes",
			 c->has_more_lanes);
}

static json_t *list_own_counters(const struct timeline *t)
{
	json_t *list = json_array();
	for (size_t i = 0; i < t->own_counters.count; i++) {
		const struct own_counter *c = &t->own_counters.items[i];
		json_array_append_new(list,
				      json_pack("{s:i,s:o,s:o,s:i,s:I,s:b}", "id",
						(int)(int32_t)(TIMELINE_FIRST_OWN - i), "name",
						page_text(c->name), "units", page_text(c->units),
						"pid", (int)c->pid, "divisor",
						(json_int_t)c->divisor, "isLevel", c->is_level));
	}
	return list;
}

/* The options, other than the times, that made this page one of a part. */
static json_t *describe_narrowing(const struct export_job *job)
{
	struct narrowing narrowing = *stream_narrowing(job->stream);
	narrowing.from_ns = narrowing.to_ns = 0;
	struct buffer text = { 0 };
	narrowing_describe(&narrowing, &text);
	for (size_t i = 0; i < job->choice->patterns.count; i++)
		buffer_printf(&text, "%s%s%s", text.length ? ", " : "", i ? "" : "counters ",
			      job->choice->patterns.items[i]);
	json_t *words = text.failed ? NULL : page_text(buffer_text(&text));
	buffer_free(&text);
	return words;
}

static json_t *list_marks(const struct timeline *t)
{
	json_t *list = json_array();
	for (size_t i = 0; i < t->marks.count; i++) {
		const struct notice *notice = &t->marks.items[i].notice;
		struct buffer text = { 0 };
		export_describe_notice(&text, notice);

		json_t *mark = json_object();
		json_put(mark, "from", json_u64(notice->from_ns));
		json_put(mark, "to", json_u64(notice->to_ns));
		json_put(mark, "kind", json_string(notice_meaning(notice->kind)->key));
		json_put(mark, "cpu",
			 notice->cpu == NO_CPU ? json_null() : json_integer(notice->cpu));
		json_put(mark, "count", json_u64(notice->count));
		json_put(mark, "isLoss", json_boolean(notice->kind != NOTICE_COARSENED));
		json_put(mark, "text", page_text(buffer_text(&text)));
		json_array_append_new(list, mark);
		buffer_free(&text);
	}
	return list;
}

static json_t *list_triggers(const struct stream *stream)
{
	const struct trigger_mark *marks;
	json_t *list = json_array();
	for (size_t i = 0, count = stream_triggers(stream, &marks); i < count; i++)
		json_array_append_new(list,
				      json_pack("{s:o,s:o}", "time", json_u64(marks[i].time_ns),
						"text", page_text(marks[i].words)));
	return list;
}

/* What a function prints about the capture. */
static json_t *printed_text(const struct export_job *job,
			    void (*print)(FILE *out, const struct export_job *job))
{
	char *text = NULL;
	size_t length = 0;
	FILE *memory = open_memstream(&text, &length);
	if (!memory)
		return NULL;
	print(memory, job);
	json_t *string = fclose(memory) == 0 ? json_text(text) : NULL;
	free(text);
	return string;
}

static void print_verdict(FILE *out, const struct export_job *job)
{
	verdict_print(out, job->stream);
}

static void print_missing_symbols(FILE *out, const struct export_job *job)
{
	symbols_explain(job->symbols, out);
}

static json_t *describe_capture(const struct timeline *t)
{
	const struct stream_info *info = stream_info(t->job->stream);
	json_t *object = json_object();
	json_put(object, "source", page_text(info->source));
	json_put(object, "target", page_text(info->target_name));
	json_put(object, "uname", page_text(info->uname));
	json_put(object, "cpus", json_integer(info->cpu_count));
	json_put(object, "shownCpus", list_cpus(t->job->stream));
	json_put(object, "isSystemWide", json_boolean(info->is_system_wide));
	json_put(object, "startedNs", json_u64(info->origin_realtime_ns));
	json_put(object, "resolutionNs", json_u64(info->resolution_ns));
	json_put(object, "from", json_u64(t->job->choice->from_ns));
	json_put(object, "to", json_u64(export_end_ns(t->job)));
	json_put(object, "durationNs", json_u64(info->duration_ns));
	json_put(object, "narrowedTo", describe_narrowing(t->job));
	json_put(object, "verdict",
		 json_pack("{s:b,s:o}", "isComplete", verdict_is_complete(t->job->stream), "text",
			   printed_text(t->job, print_verdict)));
	json_put(object, "missingSymbols", printed_text(t->job, print_missing_symbols));
	json_put(object, "hasCallers",
		 json_pack("{s:b,s:b}", "on", t->activity.has_sample_callers, "off",
			   t->activity.has_sleep_callers));
	json_put(object, "counters", list_counters(t));
	json_put(object, "series", list_series(t));
	json_put(object, "threads", list_threads(t));
	json_put(object, "scheduledFrom", json_u64(sched_info(t->job->model)->from_ns));
	json_put(object, "scheduled", list_scheduled(&t->activity));
	json_put(object, "phases", describe_phases(t));
	json_put(object, "waits", page_waits(&t->waits));
	json_put(object, "ownCounters", list_own_counters(t));
	put_flag(object, "hasMoreOwnCounters", t->has_more_own_counters);
	json_put(object, "marks", list_marks(t));
	json_put(object, "triggers", list_triggers(t->job->stream));
	return object;
}

static unsigned counter_columns(const void *context, uint64_t key)
{
	uint32_t id = (uint32_t)(key >> 32);
	if (id >= stream_series_count(context))
		return PAGE_MIN | PAGE_MAX;
	enum series_kind kind = stream_series(context, id)->series.kind;
	return PAGE_MAX | (kind == SERIES_LEVEL	   ? PAGE_MIN
			   : kind == SERIES_TIMING ? PAGE_COUNT
						   : 0);
}

/* Only a lane that counts its values has these. */
static unsigned extreme_columns(const void *context, uint64_t key)
{
	(void)context;
	(void)key;
	return PAGE_COUNT | PAGE_MIN | PAGE_MAX;
}

static int write_data(const struct timeline *t, FILE *out, struct error *err)
{
	const struct activity *a = &t->activity;
	page_write_grid(out, "cpu-cells", &t->cpus, counter_columns, t->job->stream);
	page_write_grid(out, "bucket-cells", &t->buckets, extreme_columns, NULL);
	page_write_grid(out, "thread-cells", &t->threads, NULL, NULL);
	page_write_grid(out, "state-cells", &a->states, NULL, NULL);
	page_write_grid(out, "phase-cells", &t->phases.grid, extreme_columns, NULL);
	page_write_slices(out, "run-slices", &a->runs);
	page_write_slices(out, "phase-slices", &t->phases.slices);
	int rc = page_write_stacks(out, "on", &a->on_cpu, err);
	if (rc == 0)
		rc = page_write_stacks(out, "off", &a->off_cpu, err);
	return rc == 0 ? page_write_json(out, "capture", describe_capture(t), err) : rc;
}

static int write_page(void *context, struct error *err)
{
	struct timeline *t = context;
	FILE *out = t->job->out;
	int rc = timeline_settle(t, err);
	if (rc < 0)
		return rc;

	fprintf(out, "%s<style>\n%s</style>\n%s", page_head, page_style, page_body);
	rc = write_data(t, out, err);
	fprintf(out, "<script>\n%s</script>\n", page_script);
	return rc;
}

const struct export_format export_html = {
	.name = "html",
	.suffixes = { ".html", ".htm" },
	.bins_itself = true,
	.wants_formula_inputs = true,
	.wants_sleeps = true,
	.open = timeline_open,
	.row = timeline_row,
	.values = timeline_values,
	.notice = timeline_notice,
	.stretch = timeline_stretch,
	.stack = timeline_stack,
	.phase = timeline_phase,
	.finish = write_page,
	.close = timeline_close,
};

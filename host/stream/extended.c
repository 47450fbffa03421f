/* What extension frames say, applied to the decoder. */
#include <stdlib.h>
#include <string.h>

#include "events/decode/value_names.h"
#include "host/stream/decoder.h"
#include "support/text.h"

#define LIMIT_ROUTES (1U << 20)

static void take_format(struct decoder *d, const char *text)
{
	char group[128];
	int length = (int)strcspn(text, "\n");
	if (text[length] && text_format(group, sizeof(group), "%.*s", length, text))
		decoder_add_format(d, group, text + length + 1);
	else
		dispatcher_damage(d->dispatcher, "tracepoint formats");
}

static void become_plain(struct dispatcher *o)
{
	const struct captured *captured = &o->definitions.captured;
	o->info.extended = false;
	for (size_t i = 0; i < captured->counter_count; i++)
		definitions_select(&o->definitions, captured->counters[i].type);
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct decoder *d = context;
	struct dispatcher *o = d->dispatcher;
	struct error err;
	int rc = 0;
	if (decoder_over_allowance(d, text))
		return;

	if (text_equal(name, FACT_DEFINITIONS))
		rc = definitions_add(&o->definitions, text, &err);
	else if (text_equal(name, FACT_FORMAT))
		take_format(d, text);
	else if (text_equal(name, FACT_STRINGS))
		rc = formats_add_strings(o->formats, text, &err);
	else if (text_equal(name, FACT_VALUE_NAME))
		rc = formats_add_value_name(o->formats, text, &err);
	else if (text_equal(name, FACT_RESOLUTION))
		o->info.has_resolution = text_to_u64(text, &o->info.resolution_ns);
	else if (text_equal(name, FACT_TIMER_HZ) && !text_to_u64(text, &o->info.timer_hz))
		o->info.timer_hz = 0;
	else if (text_equal(name, FACT_COLLECTOR))
		o->info.collector = arena_copy(&o->arena, text);
	else if (text_equal(name, FACT_COMMAND))
		o->info.command = arena_copy(&o->arena, text);
	else if (text_equal(name, FACT_COMMAND_STATUS))
		o->info.has_command_status = text_to_u64(text, &o->info.command_status);
	else if (text_equal(name, FACT_SIGNALLED))
		o->info.was_signalled = true;
	else if (text_equal(name, FACT_PLAIN_DAEMON) && o->info.extended)
		become_plain(o);
	else if (text_equal(name, FACT_CUT_SHORT))
		d->why_cut_short = arena_copy(&o->arena, text);
	if (rc < 0)
		dispatcher_damage(o, err.text);
	dispatcher_fact(o, name, text);
}

static void on_series(void *context, const struct series *series)
{
	struct decoder *d = context;
	struct dispatcher *o = d->dispatcher;
	series_map_series(&d->series_map, series);
	uint32_t id = series_map_id(&d->series_map, series->id);
	if (id != NO_SERIES && !map_put(&o->announced, (uintptr_t)o->series.items[id]->counter, 1))
		dispatcher_out_of_memory(o);
}

static void on_hit(void *context, const struct hit *hit)
{
	struct decoder *d = context;
	uint32_t id = series_map_id(&d->series_map, hit->series);
	if (id != NO_SERIES && hit->time_ns <= INT64_MAX &&
	    phases_are_logged_by(d->dispatcher->series.items[id]->counter))
		phase_reader_marker(&d->phases, hit);
	series_map_hit(&d->series_map, hit);
}

static void on_route(void *context, uint32_t key, uint32_t series)
{
	struct decoder *d = context;
	if (d->keys.count >= LIMIT_ROUTES ||
	    !map_put(&d->keys, key, series_map_id(&d->series_map, series)))
		dispatcher_out_of_memory(d->dispatcher);
}

/* With --forward-raw, what the daemon drops may be the very records that are counted here. */
void decoder_notice(void *context, const struct notice *notice)
{
	struct decoder *d = context;
	struct notice seen = *notice;
	if (seen.kind == NOTICE_RAW_DROPPED &&
	    (d->perf.evaluator.is_running || d->ftrace.evaluator.is_running)) {
		if (!sched_merge_notice(&d->dispatcher->merge, notice))
			dispatcher_out_of_memory(d->dispatcher);
		seen.kind = NOTICE_LOST_EVENTS;
		seen.text = "the daemon dropped raw records of any kind while the host fell behind";
	}
	dispatcher_notice(d->dispatcher, &seen);
}

static void on_progress(void *context, uint64_t time_ns)
{
	decoder_advance(context, time_ns);
}

/* Raw data may still follow, so the sinks hear of the end when the frames run out. */
static void on_end(void *context, uint64_t time_ns)
{
	struct decoder *d = context;
	d->has_end = true;
	d->end_ns = time_ns;
}

void decoder_read_extension(struct decoder *d, struct cursor *frame)
{
	static const struct sink_ops ops = {
		.fact = on_fact,
		.series = on_series,
		.sample = series_map_sample,
		.timing = series_map_timing,
		.values = series_map_values,
		.hit = on_hit,
		.notice = decoder_notice,
		.progress = on_progress,
		.end = on_end,
	};
	d->extension.sink = (struct sink){ &ops, d };
	d->extension.route = on_route;

	struct error err;
	int rc = extension_read(&d->extension, frame, &err);
	if (rc == -ENOMEM)
		dispatcher_out_of_memory(d->dispatcher);
	else if (rc < 0)
		dispatcher_damage(d->dispatcher, "frames of Gavial's extension");
}

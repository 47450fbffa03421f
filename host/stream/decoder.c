#include "host/stream/decoder.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/folder.h"
#include "protocol/summary.h"
#include "support/clock.h"
#include "support/text.h"

#define LIMIT_EARLY_BYTES (16U << 20)
#define LIMIT_FACT_BYTES (32U << 20)
#define LIMIT_UNLISTED_KEYS 65536

/* A plain daemon says nothing of progress. It is inferred in steps of this size. */
#define PROGRESS_STEP_NS (10 * NS_PER_MS)

/* Such a daemon has started once every CPU is online, or data has come for this long. */
#define START_PATIENCE_NS (500 * NS_PER_MS)

void decoder_init(struct decoder *d, struct dispatcher *o, uint64_t lag_ns)
{
	*d = (struct decoder){
		.series_map.dispatcher = o,
		.dispatcher = o,
		.perf.dispatcher = o,
		.ftrace = { .dispatcher = o, .perf = &d->perf, .annotations = &d->annotations },
		.annotations.phases = &d->phases,
		.phases.dispatcher = o,
		.lag_ns = lag_ns,
	};
}

void decoder_free(struct decoder *d)
{
	free(d->series_map.ids.items);
	extension_reader_free(&d->extension);
	raw_ftrace_free(&d->ftrace);
	raw_perf_free(&d->perf);
	raw_annotations_free(&d->annotations);
	phase_reader_free(&d->phases);
	map_free(&d->keys);
	buffer_free(&d->early);
	map_free(&d->cpus);
}

bool decoder_over_allowance(struct decoder *d, const char *text)
{
	if (d->fact_bytes <= LIMIT_FACT_BYTES)
		d->fact_bytes += strlen(text) + 1;
	if (d->fact_bytes > LIMIT_FACT_BYTES)
		dispatcher_damage(d->dispatcher, "descriptions beyond gavial's limits");
	return d->fact_bytes > LIMIT_FACT_BYTES;
}

void decoder_add_format(struct decoder *d, const char *group, const char *text)
{
	/* One that cannot be parsed matters only to a counter that needs it, which then says so. */
	const struct format *format;
	(void)formats_add(d->dispatcher->formats, group, text, &format, NULL);
}

static uint32_t learn_key(struct decoder *d, uint32_t key)
{
	struct dispatcher *o = d->dispatcher;
	const struct counter *counter = definitions_select_key(&o->definitions, key);
	uint32_t series = counter ? dispatcher_plain_series(o, counter) : NO_SERIES;
	if (!counter)
		dispatcher_report(
			o, NOTICE_REMARK, NO_CPU, 1,
			"values under keys that captured.xml does not name were left out");
	else if (!o->info.extended && text_equal(counter->id, LOST_EVENTS_COUNTER))
		d->lost_events_key = key;
	if ((counter || d->keys.count < LIMIT_UNLISTED_KEYS) && !map_put(&d->keys, key, series))
		dispatcher_out_of_memory(o);
	return series;
}

/* The first zero of lost events marks the end. One that is N ns later is a notice of kind N. */
static void take_plain_verdict(struct decoder *d, uint64_t time_ns)
{
	if (!d->has_end) {
		d->has_end = true;
		d->end_ns = time_ns;
		return;
	}
	uint64_t kind = time_ns - d->end_ns;
	const struct notice notice = {
		.kind = kind < NOTICE_KINDS ? (enum notice_kind)kind : NOTICE_UNKNOWN,
		.cpu = NO_CPU,
		.to_ns = d->end_ns,
		.text = "gatord's log has the details, which this capture lacks: it was made with "
			"--protocol 23, or has lost its " FOLDER_SIDE,
	};
	if (kind)
		decoder_notice(d, &notice);
}

static inline void take_value(struct decoder *d, const struct value *value)
{
	const uint64_t *known = map_find(&d->keys, value->key);
	struct sample sample = {
		.time_ns = (int64_t)value->time_ns < 0 ? 0 : value->time_ns,
		.series = known ? (uint32_t)*known : learn_key(d, value->key),
		.cpu = value->core,
		.tid = value->tid,
		.value = value->value,
	};
	dispatcher_sample(d->dispatcher, &sample);
	if (value->key != d->lost_events_key || !value->key)
		return;
	if (value->value > 0)
		dispatcher_report(d->dispatcher, NOTICE_LOST_EVENTS, value->core,
				  (uint64_t)value->value, "");
	else
		take_plain_verdict(d, sample.time_ns);
}

static int read_block(struct decoder *d, const struct cursor *frame)
{
	struct block_reader reader;
	int rc;
	block_open(&reader, frame);
	while ((rc = block_read(&reader)) > 0)
		take_value(d, &reader.value);
	return rc;
}

static int read_counters(struct decoder *d, struct cursor *frame)
{
	struct value value;
	int rc;
	while ((rc = counter_frame_read(frame, &value)) > 0)
		take_value(d, &value);
	return rc;
}

static void take_clocks(struct decoder *d, struct summary_message *message)
{
	struct dispatcher *o = d->dispatcher;
	d->has_origin = true;
	o->info.origin_realtime_ns = message->clocks.realtime_ns;
	o->info.origin_boottime_ns = message->clocks.boottime_ns;
	o->info.origin_monotonic_raw_ns = message->clocks.origin_ns;

	struct frame_text name;
	struct frame_text value;
	while (summary_next_attribute(&message->attributes, &name, &value))
		if (name.length == strlen("uname") && !memcmp(name.bytes, "uname", name.length))
			o->info.uname = arena_copy_part(&o->arena, value.bytes, value.length);
	if (o->info.uname)
		formats_set_kernel(o->formats, o->info.uname);
}

static int read_summary(struct decoder *d, struct cursor *frame)
{
	struct summary_message message;
	int rc;
	while ((rc = summary_read(frame, d->dispatcher->info.protocol, &message)) > 0)
		if (message.kind == SUMMARY_CLOCKS && !d->has_origin)
			take_clocks(d, &message);
	return rc;
}

static void take_cpu_change(struct decoder *d, const struct attrs_message *message)
{
	struct dispatcher *o = d->dispatcher;
	bool is_online = message->kind == ATTRS_CPU_ONLINE;
	const uint64_t *was_online = map_find(&d->cpus, message->cpu);
	if (!o->info.extended && is_online && was_online && !*was_online && d->perf.feeds_counters)
		dispatcher_report(
			o, NOTICE_CPU_GAP, message->cpu, 1,
			"Arm's gatord may send nothing more for a CPU that has been offline");
	const struct sched_event change = {
		.kind = is_online ? SCHED_EVENT_ONLINE : SCHED_EVENT_OFFLINE,
		.time_ns = (int64_t)message->time_ns < 0 ? 0 : message->time_ns,
		.cpu = message->cpu
	};
	if (!map_put(&d->cpus, message->cpu, is_online) ||
	    !sched_merge_add(&o->merge, &change, NULL))
		dispatcher_out_of_memory(o);
}

static void take_symbols(struct tasks *tasks, const struct attrs_message *m)
{
	if (m->kind == ATTRS_MAPS)
		tasks_add_maps(tasks, m->pid, m->text);
	else if (m->kind == ATTRS_KALLSYMS)
		tasks_set_kallsyms(tasks, m->text);
}

static void take_attrs_message(struct decoder *d, struct attrs_message *m)
{
	struct dispatcher *o = d->dispatcher;
	struct value value;
	switch (m->kind) {
	case ATTRS_ATTR:
		raw_perf_add_attr(&d->perf, m);
		break;
	case ATTRS_KEYS:
		raw_perf_add_keys(&d->perf, m);
		break;
	case ATTRS_FORMAT:
		if (!decoder_over_allowance(d, m->text))
			decoder_add_format(d, NULL, m->text);
		break;
	case ATTRS_HEADER_PAGE:
		raw_ftrace_describe_page(&d->ftrace, m->text);
		break;
	case ATTRS_COMM:
		tasks_set_name(o->tasks, m->pid, m->tid, 0, m->text, strlen(m->text));
		break;
	case ATTRS_CPU_ONLINE:
	case ATTRS_CPU_OFFLINE:
		take_cpu_change(d, m);
		break;
	case ATTRS_COUNTERS:
		while (attrs_next_counter(m, &value))
			take_value(d, &value);
		break;
	default:
		if (o->keep_symbols)
			take_symbols(o->tasks, m);
	}
}

static int read_attrs(struct decoder *d, struct cursor *frame)
{
	struct attrs_message message;
	int rc;
	attrs_open(frame);
	while ((rc = attrs_read(frame, &message)) > 0)
		take_attrs_message(d, &message);
	return rc;
}

static int read_names(struct tasks *tasks, struct cursor *frame)
{
	struct name_message m;
	int rc;
	name_open(frame);
	while ((rc = name_read(frame, &m)) > 0)
		if (m.kind == NAME_THREAD && m.name.length)
			tasks_set_name(tasks, 0, m.id, m.time_ns, m.name.bytes, m.name.length);
	return rc;
}

static int read_links(struct tasks *tasks, struct cursor *frame)
{
	struct activity_link link;
	int rc;
	while ((rc = activity_read_link(frame, &link)) > 0)
		tasks_set_pid(tasks, link.pid, link.tid);
	return rc;
}

/* Frames that hold nothing for a sink, such as backtraces, are passed over. */
static int read_frame(struct decoder *d, int type, struct cursor *frame)
{
	switch (type) {
	case FRAME_BLOCK_COUNTER:
		return read_block(d, frame);
	case FRAME_EXTENSION:
		decoder_read_extension(d, frame);
		return 0;
	case FRAME_PERF_DATA:
		raw_perf_read(&d->perf, frame);
		return 0;
	case FRAME_EXTERNAL:
		raw_ftrace_read(&d->ftrace, frame);
		return 0;
	case FRAME_COUNTER:
		return read_counters(d, frame);
	case FRAME_SUMMARY:
		return read_summary(d, frame);
	case FRAME_NAME:
		return read_names(d->dispatcher->tasks, frame);
	case FRAME_ACTIVITY:
		return read_links(d->dispatcher->tasks, frame);
	case FRAME_PERF_ATTRS:
		/* In protocol 23 this number is another kind of frame. */
		return d->dispatcher->info.protocol > WIRE_PROTOCOL_PUBLISHED ? read_attrs(d, frame)
									      : 0;
	default:
		return type > 0 && type <= FRAME_PERF_SYNC ? 0 : -EBADMSG;
	}
}

static void keep_for_later(struct decoder *d, const uint8_t *frame, size_t length)
{
	if (d->early.length + length > LIMIT_EARLY_BYTES) {
		dispatcher_damage(d->dispatcher, "raw frames that came before the Summary");
		return;
	}
	pack_bytes(&d->early, frame, length);
	if (d->early.failed)
		dispatcher_out_of_memory(d->dispatcher);
}

static void read_early_frames(struct decoder *d)
{
	struct cursor early = cursor_over(d->early.data, d->early.length);
	while (cursor_left(&early)) {
		size_t length;
		struct cursor frame;
		const uint8_t *bytes = unpack_bytes(&early, &length);
		if (!early.failed)
			read_frame(d, frame_open(&frame, bytes, length), &frame);
	}
	buffer_free(&d->early);
}

void decoder_advance(struct decoder *d, uint64_t time_ns)
{
	if (time_ns > INT64_MAX) {
		dispatcher_damage(d->dispatcher, "values with an impossible CPU or time");
		return;
	}
	evaluator_flush(&d->perf.evaluator, time_ns);
	evaluator_flush(&d->ftrace.evaluator, time_ns);
	dispatcher_progress(d->dispatcher, time_ns);
}

static void infer_progress(struct decoder *d)
{
	const struct dispatcher *o = d->dispatcher;
	uint64_t time_ns = o->newest_ns > d->lag_ns ? o->newest_ns - d->lag_ns : 0;
	if (!d->first_ns)
		d->first_ns = o->newest_ns;

	bool is_due = o->info.started
			      ? time_ns >= o->progress_ns + PROGRESS_STEP_NS
			      : o->info.is_published || d->cpus.count >= o->info.cpu_count ||
					o->newest_ns - d->first_ns > START_PATIENCE_NS;
	if (is_due && d->has_origin && time_ns <= INT64_MAX)
		decoder_advance(d, time_ns);
}

void decoder_read(struct decoder *d, const uint8_t *frame, size_t length)
{
	struct cursor rest;
	int type = frame_open(&rest, frame, length);
	if (!d->has_origin && (type == FRAME_PERF_DATA || type == FRAME_EXTERNAL))
		keep_for_later(d, frame, length);
	else if (read_frame(d, type, &rest) < 0)
		dispatcher_damage(d->dispatcher, "damaged frames");

	if (d->has_origin && d->early.length)
		read_early_frames(d);
	if (!d->dispatcher->info.extended)
		infer_progress(d);
}

void decoder_finish(struct decoder *d)
{
	struct dispatcher *o = d->dispatcher;
	if (d->early.length)
		dispatcher_damage(o, "raw frames that came before the Summary");
	if (d->end_ns <= INT64_MAX)
		dispatcher_saw_time(o, d->end_ns);
	raw_ftrace_finish(&d->ftrace);
	raw_annotations_finish(&d->annotations);
	phase_reader_finish(&d->phases);
	evaluator_finish(&d->perf.evaluator, o->newest_ns);
	evaluator_finish(&d->ftrace.evaluator, o->newest_ns);
}

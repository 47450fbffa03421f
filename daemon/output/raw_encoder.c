#include "daemon/output/raw_encoder.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/output/kernel_names.h"
#include "daemon/output/summary.h"
#include "daemon/output/thread_names.h"
#include "protocol/attrs.h"
#include "protocol/compact.h"
#include "protocol/perf_data.h"
#include "support/array.h"
#include "support/file.h"

/* Well under the protocol's limit, since each CPU keeps the memory for one. */
#define RECORDS_FRAME_BYTES 32768
#define RECORDS_PER_FRAME 2048 /* the same for a compact one, once it is expanded */
#define USUAL_SWITCH_BYTES 100
#define TASKS_FRAME_BYTES 65536

/* The size that Arm's gatord sends, whatever the kernel headers that we were built with. */
#define WIRE_ATTR_BYTES 144

/* One CPU's Perf data frame, while it fills. */
struct record_batch {
	struct buffer frame;
	size_t begun;
	uint64_t records;
	size_t growth;	  /* when a folder expands it */
	uint64_t dropped; /* in this pass */
	struct switch_builder builder;
	struct compact_writer *compact; /* NULL unless the frames are compact */
};

struct raw_encoder {
	const struct encoder_config *config;
	struct encoder *values;
	struct names *names; /* protocol 23 has these in place of all perf frames; else NULL */
	uint64_t origin_ns;
	bool has_events;
	struct kallsyms kallsyms;
	struct buffer build_ids;
	struct buffer tasks;
	struct record_batch batches[]; /* for each CPU */
};

static bool describe(const struct raw_encoder *e, struct buffer *frame)
{
	return outbox_describe_buffer(e->config->outbox, frame);
}

static void on_carry(void *context, const struct selected *selected)
{
	struct raw_encoder *e = context;
	encoder_omit_plain(e->values, selected);
}

static void on_name_kernel(void *context, bool with_symbols)
{
	struct raw_encoder *e = context;
	const char *root = e->config->machine->root;
	struct error reason;

	build_ids_write(&e->build_ids, root);
	if (with_symbols && kallsyms_prepare(&e->kallsyms, root, &reason) < 0)
		log_warn(e->config->log, "the kernel's functions will have no names: %s",
			 reason.text);
}

static bool on_page_formats(void *context, const struct raw_page_formats *pages)
{
	struct buffer frame = { 0 };

	attrs_begin(&frame);
	if (pages->header_page)
		attrs_write_text(&frame, ATTRS_HEADER_PAGE, pages->header_page);
	if (pages->header_event)
		attrs_write_text(&frame, ATTRS_HEADER_EVENT, pages->header_event);
	for (size_t i = 0; i < pages->length; i += strlen(pages->formats + i) + 1)
		attrs_write_text(&frame, ATTRS_FORMAT, pages->formats + i);
	return describe(context, &frame);
}

static bool on_start(void *context, const struct raw_start *start)
{
	struct raw_encoder *e = context;
	e->origin_ns = start->origin_ns;
	return summary_send(e->config, start);
}

static void write_attr(struct buffer *frame, const struct raw_perf_event *event)
{
	union {
		uint8_t bytes[WIRE_ATTR_BYTES];
		struct perf_event_attr attr;
	} padded = { { 0 } };

	memcpy(&padded, event->attr, sizeof(*event->attr));
	padded.attr.size = WIRE_ATTR_BYTES;
	padded.attr.disabled = !event->joins_group;
	attrs_write_attr(frame, &padded, event->key);
}

static bool on_perf_events(void *context, const struct raw_perf_events *perf)
{
	struct raw_encoder *e = context;
	struct buffer frame = { 0 };

	e->has_events = perf->count > 0;
	if (e->names) {
		names_begin(e->names, e->origin_ns,
			    e->has_events ? perf->events[0].attr->sample_type : 0);
		return true;
	}

	attrs_begin(&frame);
	for (size_t i = 0; i < perf->format_count; i++)
		attrs_write_text(&frame, ATTRS_FORMAT, perf->formats[i]->text);
	for (size_t i = 0; i < perf->count; i++)
		if (perf->events[i].key)
			write_attr(&frame, &perf->events[i]);
	attrs_write_keys(&frame, NULL, 0);
	bool whole = describe(e, &frame);
	whole &= describe(e, &e->build_ids);
	kallsyms_send(&e->kallsyms, e->config->outbox);
	return whole;
}

static void write_keys(struct buffer *frame, const struct raw_cpu *cpu)
{
	ARRAY(struct attrs_key) keys = { 0 };

	for (size_t i = 0; i < cpu->id_count; i++)
		if (!array_push(&keys, (struct attrs_key){ cpu->ids[i].id, cpu->ids[i].key }))
			frame->failed = true;
	attrs_write_keys(frame, keys.items, keys.count);
	free(keys.items);
}

/*
 * A folder expands them as it writes, which spares the queue and the caches. But a one-shot capture
 * is measured as it is queued.
 */
static bool sends_compact(const struct encoder_config *config)
{
	return config->to_folder ? !config->settings->one_shot_bytes
				 : config->settings->compact_perf;
}

/* Without the memory for compact frames, full ones are sent. */
static void take_group(struct raw_encoder *e, unsigned cpu, const struct switch_group *group)
{
	struct record_batch *b = &e->batches[cpu];

	switch_builder_start(&b->builder, group);
	if (!b->compact && sends_compact(e->config))
		b->compact = calloc(1, sizeof(*b->compact));
	if (b->compact)
		compact_forget(b->compact);
}

static bool on_cpu(void *context, const struct raw_cpu *cpu)
{
	struct raw_encoder *e = context;
	struct buffer frame = { 0 };
	if (e->names)
		return true;

	if (cpu->group)
		take_group(e, cpu->cpu, cpu->group);

	bool named = !cpu->online || summary_send_core(e->config, cpu->cpu);
	attrs_begin(&frame);
	if (cpu->online && e->has_events)
		write_keys(&frame, cpu);
	attrs_write_cpu(&frame, since_origin(cpu->time_ns, e->origin_ns), cpu->cpu, cpu->online);
	return describe(e, &frame) && named;
}

static bool on_task(void *context, const struct proc_task *task)
{
	struct raw_encoder *e = context;
	if (e->names) {
		names_add_task(e->names, task);
		return true;
	}
	if (!task)
		return describe(e, &e->tasks);

	if (!e->tasks.length)
		attrs_begin(&e->tasks);
	if (task->maps)
		attrs_write_maps(&e->tasks, task->pid, task->pid, task->maps);
	attrs_write_comm(&e->tasks, task->pid, task->tid, task->executable, task->name);
	return (e->tasks.length < TASKS_FRAME_BYTES && !e->tasks.failed) || describe(e, &e->tasks);
}

static void offer_batch(struct raw_encoder *e, struct record_batch *b)
{
	if (!b->compact)
		perf_data_end(&b->frame, b->begun);
	if (b->frame.failed ||
	    !outbox_offer_growing(e->config->outbox, b->frame.data, b->frame.length, b->growth)) {
		b->dropped += b->records;
		if (b->compact)
			compact_forget(b->compact);
	}
	buffer_clear(&b->frame);
	b->records = 0;
	b->growth = 0;
}

/* The CPU's frame, with room for one more record. */
static struct record_batch *open_batch(struct raw_encoder *e, unsigned cpu)
{
	struct record_batch *b = &e->batches[cpu];

	if (b->frame.length >= RECORDS_FRAME_BYTES || b->records == RECORDS_PER_FRAME)
		offer_batch(e, b);
	if (b->records++)
		return b;
	if (b->compact)
		compact_begin(&b->frame, cpu);
	else
		b->begun = perf_data_begin(&b->frame, cpu);
	return b;
}

static void on_perf_record(void *context, unsigned cpu, const uint64_t *words, size_t count)
{
	struct raw_encoder *e = context;
	if (e->names) {
		names_add_record(e->names, words, count);
		return;
	}

	struct record_batch *b = open_batch(e, cpu);
	if (b->compact)
		compact_add_record(&b->frame, words, count);
	else
		perf_data_add(&b->frame, words, count * sizeof(*words));
}

static void on_cpu_switch(void *context, unsigned cpu, const struct cpu_switch *change)
{
	struct raw_encoder *e = context;
	struct record_batch *b = open_batch(e, cpu);

	if (!b->compact) {
		switch_add_sample(&b->frame, &b->builder, change);
		return;
	}
	compact_add_switch(b->compact, &b->frame, &b->builder.group, change);
	b->growth += e->config->to_folder ? USUAL_SWITCH_BYTES : 0;
}

static uint64_t on_perf_pass_end(void *context, unsigned cpu)
{
	struct raw_encoder *e = context;
	struct record_batch *b = &e->batches[cpu];

	if (b->records)
		offer_batch(e, b);
	uint64_t dropped = b->dropped;
	b->dropped = 0;
	return dropped;
}

static uint64_t on_perf_progress(void *context, uint64_t time_ns)
{
	struct raw_encoder *e = context;
	return e->names ? names_advance(e->names, time_ns) : 0;
}

static bool on_ftrace_begin(void *context, int32_t stream, bool as_text)
{
	const char *greeting = as_text ? EXTERNAL_FTRACE_TEXT : EXTERNAL_FTRACE_PAGES;
	struct buffer frame = { 0 };

	external_write(&frame, stream, greeting, strlen(greeting));
	return describe(context, &frame);
}

/* The frame that external_write() would make, but the bytes are copied only into the outbox. */
static bool on_stream_data(void *context, int32_t stream, const void *bytes, size_t length)
{
	struct raw_encoder *e = context;
	uint8_t head[2 * PACK_MAX_BYTES];
	uint8_t *end = pack_at(pack_at(head, FRAME_EXTERNAL), stream);

	return outbox_offer_parts(e->config->outbox, head, (size_t)(end - head), bytes, length);
}

static void on_stream_end(void *context, int32_t stream)
{
	struct raw_encoder *e = context;
	struct buffer frame = { 0 };

	external_write_close(&frame, stream);
	if (!frame.failed)
		outbox_put(e->config->outbox, frame.data, frame.length);
	buffer_free(&frame);
}

int raw_encoder_open(struct raw_encoder **out, const struct encoder_config *config,
		     struct encoder *values, struct error *err)
{
	unsigned cpu_count = config->machine->cpu_count;
	struct raw_encoder *e = calloc(1, sizeof(*e) + cpu_count * sizeof(*e->batches));
	if (!e)
		return error_no_memory(err);
	*e = (struct raw_encoder){ .config = config, .values = values, .kallsyms.fd = -1 };

	int rc = config->settings->protocol == WIRE_PROTOCOL
			 ? 0
			 : names_open(&e->names, config->outbox, cpu_count, err);
	if (rc < 0)
		free(e);
	else
		*out = e;
	return rc;
}

void raw_encoder_close(struct raw_encoder *e)
{
	if (!e)
		return;
	for (unsigned cpu = 0; cpu < e->config->machine->cpu_count; cpu++) {
		buffer_free(&e->batches[cpu].frame);
		free(e->batches[cpu].compact);
	}
	names_close(e->names);
	file_close(&e->kallsyms.fd);
	buffer_free(&e->build_ids);
	buffer_free(&e->tasks);
	free(e);
}

struct raw_sink raw_encoder_sink(struct raw_encoder *e)
{
	static const struct raw_sink_ops ops = {
		.carry = on_carry,
		.name_kernel = on_name_kernel,
		.page_formats = on_page_formats,
		.start = on_start,
		.perf_events = on_perf_events,
		.cpu = on_cpu,
		.task = on_task,
		.perf_record = on_perf_record,
		.cpu_switch = on_cpu_switch,
		.perf_pass_end = on_perf_pass_end,
		.perf_progress = on_perf_progress,
		.ftrace_begin = on_ftrace_begin,
		.stream_data = on_stream_data,
		.stream_end = on_stream_end,
	};
	return (struct raw_sink){ .ops = &ops, .context = e, .names_only = e->names != NULL };
}

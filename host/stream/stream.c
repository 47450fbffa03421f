#include "host/stream/stream.h"

#include <stdlib.h>

#include "host/common/number.h"
#include "host/common/terminal.h"
#include "host/stream/decoder.h"
#include "host/stream/feed.h"
#include "protocol/folder.h"
#include "support/clock.h"

#define STEP_BYTES (1U << 20)

/* Arm's daemon drains each source every second into a folder, and every 100 ms to a host. */
#define FOLDER_LAG_NS (2500 * NS_PER_MS)
#define LIVE_LAG_NS (300 * NS_PER_MS)

struct stream {
	struct outlet outlet;
	struct decoder decoder;
	bool marks_its_end; /* with an extension message */
	struct folder_reader *folder;
};

static int describe(struct outlet *o, const struct feed_config *config, struct error *err)
{
	const struct captured *captured = &o->definitions.captured;
	if (!captured->cores || captured->cores > STREAM_LIMIT_CPUS)
		return error_set(err, EBADMSG, "%s: %s gives %u CPUs; gavial reads 1 to %d",
				 config->source, FOLDER_CAPTURED, captured->cores,
				 STREAM_LIMIT_CPUS);
	o->info = (struct stream_info){
		.cpu_count = captured->cores,
		.protocol = captured->protocol,
		.extended = config->extended,
		.source = arena_copy(&o->arena, config->source),
		.target_name = captured->target_name,
		.uname = "",
		.collector = "",
		.why_cut_short = "",
	};
	/* The extension names its own counters; its captured XML lists groups one by one. */
	for (size_t i = 0; !config->extended && i < captured->counter_count; i++)
		if (!definitions_select(&o->definitions, captured->counters[i].type))
			return error_no_memory(err);
	return 0;
}

static int open_stream(struct stream **out, const struct feed_config *config, uint64_t lag_ns,
		       struct error *err)
{
	struct stream *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(err);
	struct outlet *o = &s->outlet;
	o->raw_resolution_ns = NS_PER_MS;
	s->marks_its_end = config->extended;
	decoder_init(&s->decoder, o, lag_ns);

	int rc = definitions_read(&o->definitions, config->source, config->captured, config->events,
				  err);
	if (rc == 0)
		rc = describe(o, config, err);
	if (rc == 0)
		rc = tasks_open(&o->tasks, err);
	if (rc == 0)
		rc = formats_open(&o->formats, NULL, err);
	if (rc < 0) {
		stream_close(s);
		return rc;
	}
	*out = s;
	return 0;
}

int stream_open_fed(struct stream **out, const struct feed_config *config, struct error *err)
{
	return open_stream(out, config, LIVE_LAG_NS, err);
}

static int read_documents(const struct folder_reader *folder, struct buffer *captured,
			  struct buffer *events, struct error *err)
{
	int rc = folder_reader_get(folder, FOLDER_CAPTURED, captured, err);
	if (rc == -ENOENT)
		return error_set(
			err, ENOENT,
			"%s has no %s, which names its counters. Arm's gatord writes that "
			"file last, so the capture probably ended early; copy the file in from "
			"a capture of the same counters on the same target",
			folder_reader_path(folder), FOLDER_CAPTURED);
	/* Without events XML a level would be summed like an amount. The extension has its own. */
	if (rc == 0)
		rc = folder_reader_get(folder, FOLDER_EVENTS, events, err);
	return rc == -ENOENT && folder_reader_is_extended(folder) ? 0 : rc;
}

int stream_open_folder(struct stream **out, const char *path, struct error *err)
{
	struct folder_reader *folder;
	int rc = folder_reader_open(&folder, path, err);
	if (rc < 0)
		return rc;

	struct buffer captured = { 0 };
	struct buffer events = { 0 };
	struct feed_config config = { folder_reader_path(folder), folder_reader_is_extended(folder),
				      &captured, &events };
	rc = read_documents(folder, &captured, &events, err);
	if (rc == 0)
		rc = open_stream(out, &config, FOLDER_LAG_NS, err);
	buffer_free(&captured);
	buffer_free(&events);
	if (rc < 0) {
		folder_reader_close(folder);
		return rc;
	}
	struct stream_info *info = &(*out)->outlet.info;
	(*out)->folder = folder;
	folder_reader_progress(folder, &info->bytes_read, &info->bytes_total);
	return 0;
}

void stream_close(struct stream *s)
{
	if (!s)
		return;
	decoder_free(&s->decoder);
	outlet_free(&s->outlet);
	folder_reader_close(s->folder);
	free(s);
}

int stream_add_sink(struct stream *s, struct sink sink, struct error *err)
{
	return array_push(&s->outlet.sinks, sink) ? 0 : error_no_memory(err);
}

void stream_watch_switches(struct stream *s,
			   void (*on_switch)(void *context, const struct task_switch *change),
			   void *context)
{
	s->outlet.on_switch = on_switch;
	s->outlet.switch_context = context;
}

void stream_keep_symbols(struct stream *s)
{
	s->outlet.keep_symbols = true;
}

void stream_set_raw_resolution(struct stream *s, uint64_t resolution_ns)
{
	s->outlet.raw_resolution_ns = resolution_ns;
}

const struct gate *stream_set_intervals(struct stream *s, const struct gate_config *config)
{
	outlet_set_gate(&s->outlet, config);
	return &s->outlet.gate;
}

void stream_abort(struct stream *s, const char *why)
{
	outlet_abort(&s->outlet, why);
}

void stream_out_of_memory(struct stream *s)
{
	outlet_out_of_memory(&s->outlet);
}

void stream_end_feed(struct stream *s, const char *why_cut_short)
{
	const struct decoder *d = &s->decoder;
	if (s->outlet.info.state != STREAM_RUNNING)
		return;
	if (d->why_cut_short)
		why_cut_short = d->why_cut_short;
	else if (!why_cut_short && s->marks_its_end && !d->has_end)
		why_cut_short = "it has no end mark: its writer was killed, ran out of disk space "
				"or is still running";
	else if (!why_cut_short && !d->has_origin)
		why_cut_short = "it has no Summary, so it never started";
	decoder_finish(&s->decoder);
	outlet_finish(&s->outlet, why_cut_short);
}

bool stream_feed(struct stream *s, const uint8_t *frame, size_t length)
{
	struct outlet *o = &s->outlet;
	if (o->info.state == STREAM_RUNNING && !o->abort_reason) {
		o->info.bytes_read += length;
		decoder_read(&s->decoder, frame, length);
	}
	if (o->abort_reason)
		stream_end_feed(s, o->abort_reason);
	return o->info.state == STREAM_RUNNING;
}

int stream_step(struct stream *s, struct error *err)
{
	struct stream_info *info = &s->outlet.info;
	uint64_t until_bytes = info->bytes_read + STEP_BYTES;
	while (s->folder && info->state == STREAM_RUNNING && info->bytes_read < until_bytes) {
		const uint8_t *frame;
		size_t length;
		struct error cause;
		int rc = folder_reader_next(s->folder, &frame, &length, &cause);
		if (rc > 0)
			stream_feed(s, frame, length);
		else if (rc == 0 && folder_reader_ended_early(s->folder))
			stream_end_feed(s,
					"its data is cut off: the writer was killed or ran out of "
					"disk space");
		else if (rc == 0 || rc == -EBADMSG)
			stream_end_feed(s, rc ? cause.text : NULL);
		else
			return error_set(err, -rc, "%s", cause.text);
		folder_reader_progress(s->folder, &info->bytes_read, &info->bytes_total);
	}
	return info->state == STREAM_RUNNING;
}

int stream_run(struct stream *s, const char *verb, struct error *err)
{
	const struct stream_info *info = &s->outlet.info;
	struct status_line status = { 0 };
	int rc;
	while ((rc = stream_step(s, err)) > 0)
		if (verb && info->bytes_total && status_line_is_due(&status))
			status_line_show(&status, "%s %s: %.0f%% of %s", verb, info->source,
					 100.0 * (double)info->bytes_read /
						 (double)info->bytes_total,
					 number_bytes(info->bytes_total).text);
	status_line_clear(&status);
	return rc;
}

const struct stream_info *stream_info(const struct stream *s)
{
	return &s->outlet.info;
}

const struct losses *stream_losses(const struct stream *s)
{
	return &s->outlet.losses;
}

const struct tasks *stream_tasks(const struct stream *s)
{
	return s->outlet.tasks;
}

size_t stream_series_count(const struct stream *s)
{
	return s->outlet.series.count;
}

const struct stream_series *stream_series(const struct stream *s, uint32_t id)
{
	return s->outlet.series.items[id];
}

size_t stream_counter_count(const struct stream *s)
{
	return s->outlet.definitions.selected.count;
}

const struct counter *stream_counter(const struct stream *s, size_t index)
{
	return s->outlet.definitions.selected.items[index];
}

struct formats *stream_formats(struct stream *s)
{
	return s->outlet.formats;
}

#include "host/stream/stream.h"

#include <stdlib.h>
#include <string.h>

#include "host/stream/decoder.h"
#include "host/stream/feed.h"
#include "host/text/number.h"
#include "host/text/terminal.h"
#include "protocol/folder.h"
#include "support/clock.h"
#include "support/text.h"

#define STEP_BYTES (1U << 20)

/* Arm's daemon drains each source every second into a folder, and every 100 ms to a host. */
#define FOLDER_LAG_NS (2500 * NS_PER_MS)
#define LIVE_LAG_NS (300 * NS_PER_MS)

struct stream {
	struct dispatcher dispatcher;
	struct decoder decoder;
	bool marks_its_end;
	struct folder_reader *folder;
};

static int describe(struct dispatcher *o, const struct feed_config *config, struct error *err)
{
	const struct captured *captured = &o->definitions.captured;
	if (!captured->cores || captured->cores > STREAM_LIMIT_CPUS)
		return error_set(err, EBADMSG, "%s: %s gives %u CPUs; gavial reads 1 to %d",
				 config->source, FOLDER_CAPTURED, captured->cores,
				 STREAM_LIMIT_CPUS);
	o->info = (struct stream_info){
		.cpu_count = captured->cores,
		.protocol = captured->protocol,
		.is_published = captured->is_published,
		.extended = config->extended,
		.source = arena_copy(&o->arena, config->source),
		.target_name = captured->target_name,
		.uname = "",
		.collector = "",
		.command = "",
		.why_cut_short = "",
	};
	/* The extension names its own counters; its captured XML lists groups one by one. */
	for (size_t i = 0; !config->extended && i < captured->counter_count; i++)
		if (!definitions_select(&o->definitions, captured->counters[i].type))
			return error_no_memory(err);
	return 0;
}

static bool is_from_gavial(const struct captured *captured)
{
	for (size_t i = 0; i < captured->counter_count; i++)
		if (text_equal(captured->counters[i].type, LOST_EVENTS_COUNTER))
			return true;
	return false;
}

static int open_stream(struct stream **out, const struct feed_config *config, uint64_t lag_ns,
		       struct error *err)
{
	struct stream *s = calloc(1, sizeof(*s));
	if (!s)
		return error_no_memory(err);
	struct dispatcher *o = &s->dispatcher;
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
			"a capture of the same counters on the same target to read what there is, "
			"which the verdict will then take for the whole",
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
	struct stream_info *info = &(*out)->dispatcher.info;
	(*out)->folder = folder;
	(*out)->marks_its_end |= is_from_gavial(&(*out)->dispatcher.definitions.captured);
	folder_reader_progress(folder, &info->bytes_read, &info->bytes_total);
	return 0;
}

void stream_close(struct stream *s)
{
	if (!s)
		return;
	decoder_free(&s->decoder);
	dispatcher_free(&s->dispatcher);
	folder_reader_close(s->folder);
	free(s);
}

int stream_add_sink(struct stream *s, struct sink sink, struct error *err)
{
	return array_push(&s->dispatcher.sinks, sink) ? 0 : error_no_memory(err);
}

void stream_watch_scheduler(struct stream *s, const struct sched_watcher *watcher)
{
	s->dispatcher.merge.watcher = *watcher;
	s->dispatcher.merge.cpu_count = s->dispatcher.info.cpu_count;
}

void stream_narrow(struct stream *s, const struct narrowing *narrowing)
{
	s->dispatcher.narrowing = *narrowing;
	s->dispatcher.is_narrowed = narrowing_limits_anything(narrowing);
}

const struct narrowing *stream_narrowing(const struct stream *s)
{
	return &s->dispatcher.narrowing;
}

int stream_check_narrowing(const struct stream *s, struct error *err)
{
	const struct stream_info *info = &s->dispatcher.info;
	uint64_t from_ns = s->dispatcher.narrowing.from_ns;
	if (from_ns && from_ns >= info->duration_ns)
		return error_set(err, ERANGE, "--from is past the capture's end at %s",
				 number_duration(info->duration_ns).text);
	return stream_check_cpus(s, err);
}

int stream_check_cpus(const struct stream *s, struct error *err)
{
	const struct stream_info *info = &s->dispatcher.info;
	const struct narrowing *n = &s->dispatcher.narrowing;
	for (uint32_t cpu = 0; cpu < info->cpu_count; cpu++)
		if (narrowing_has_cpu(n, cpu))
			return 0;
	return error_set(err, ERANGE, "--cpu names none of the capture's CPUs, which are 0 to %u",
			 info->cpu_count - 1);
}

uint64_t stream_span_ns(const struct stream *s)
{
	return narrowing_overlap_ns(&s->dispatcher.narrowing,
				    (struct time_range){ 0, s->dispatcher.info.duration_ns });
}

struct sample_source stream_sample_source(const struct stream *s, uint32_t source)
{
	return raw_perf_sample_source(&s->decoder.perf, source);
}

void stream_report(struct stream *s, enum notice_kind kind, const char *text)
{
	dispatcher_report(&s->dispatcher, kind, NO_CPU, 0, text);
}

int stream_watch_phases(struct stream *s, phase_watcher *watcher, void *context, struct error *err)
{
	return array_push(&s->decoder.phases.watches, (struct phase_watch){ watcher, context })
		       ? 0
		       : error_no_memory(err);
}

void stream_keep_symbols(struct stream *s)
{
	s->dispatcher.keep_symbols = true;
}

void stream_set_raw_resolution(struct stream *s, uint64_t resolution_ns)
{
	s->dispatcher.raw_resolution_ns = resolution_ns;
}

const struct interval_buffer *stream_set_intervals(struct stream *s,
						   const struct interval_buffer_config *config)
{
	dispatcher_set_interval_buffer(&s->dispatcher, config);
	return &s->dispatcher.interval_buffer;
}

void stream_abort(struct stream *s, const char *why)
{
	dispatcher_abort(&s->dispatcher, why);
}

void stream_out_of_memory(struct stream *s)
{
	dispatcher_out_of_memory(&s->dispatcher);
}

void stream_end_feed(struct stream *s, const char *why_cut_short)
{
	const struct decoder *d = &s->decoder;
	if (s->dispatcher.info.state != STREAM_RUNNING)
		return;
	if (d->why_cut_short)
		why_cut_short = d->why_cut_short;
	else if (!why_cut_short && s->marks_its_end && !d->has_end)
		why_cut_short = "it has no end mark: its writer was killed, ran out of disk space "
				"or is still running";
	else if (!why_cut_short && !d->has_origin)
		why_cut_short = "it has no Summary, so it never started";
	decoder_finish(&s->decoder);
	dispatcher_finish(&s->dispatcher, why_cut_short);
}

bool stream_feed(struct stream *s, const uint8_t *frame, size_t length)
{
	struct dispatcher *o = &s->dispatcher;
	if (o->info.state == STREAM_RUNNING && !o->abort_reason) {
		o->info.bytes_read += length;
		decoder_read(&s->decoder, frame, length);
	}
	if (o->abort_reason)
		stream_end_feed(s, o->abort_reason);
	return o->info.state == STREAM_RUNNING;
}

bool stream_feed_switches(struct stream *s, const struct buffer *whole,
			  const struct buffer *without_switches)
{
	const struct buffer *frame =
		s->dispatcher.merge.watcher.on_event ? whole : without_switches;

	s->dispatcher.info.bytes_read += whole->length - frame->length;
	return stream_feed(s, frame->data, frame->length);
}

int stream_step(struct stream *s, struct error *err)
{
	struct stream_info *info = &s->dispatcher.info;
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

void stream_show_progress(const struct stream *s, struct status_line *status, const char *verb)
{
	static const char bar[] = "####################";
	const struct stream_info *info = &s->dispatcher.info;
	if (!info->bytes_total || !status_line_is_due(status))
		return;
	int width = (int)strlen(bar);
	double share = (double)info->bytes_read / (double)info->bytes_total;
	status_line_show(status, "%s: %.0f%% of %s [%-*.*s]", verb, 100 * share,
			 number_bytes(info->bytes_total).text, width, (int)(share * width), bar);
}

int stream_run(struct stream *s, const char *verb, struct error *err)
{
	struct status_line status = { 0 };
	int rc;
	while ((rc = stream_step(s, err)) > 0)
		if (verb)
			stream_show_progress(s, &status, verb);
	status_line_clear(&status);
	return rc;
}

const struct stream_info *stream_info(const struct stream *s)
{
	return &s->dispatcher.info;
}

const struct losses *stream_losses(const struct stream *s)
{
	return &s->dispatcher.losses;
}

size_t stream_triggers(const struct stream *s, const struct trigger_mark **marks)
{
	*marks = s->dispatcher.triggers.list.items;
	return s->dispatcher.triggers.list.count;
}

const struct tasks *stream_tasks(const struct stream *s)
{
	return s->dispatcher.tasks;
}

static uint64_t bin_width_ns(const struct dispatcher *o, const struct stream_series *s,
			     uint64_t time_ns)
{
	if (s->counter->source != COUNTER_TRACE || s->series.kind == SERIES_LEVEL ||
	    s->series.kind == SERIES_LOG)
		return 0;
	const struct loss *widened = &o->losses.of[NOTICE_COARSENED];
	uint64_t width_ns = o->info.has_resolution ? o->info.resolution_ns : o->raw_resolution_ns;
	return time_ns <= widened->to_ns && widened->count > width_ns ? widened->count : width_ns;
}

int32_t stream_thread_key(struct stream *s, uint32_t series, int32_t tid, uint64_t time_ns)
{
	struct dispatcher *o = &s->dispatcher;
	const struct stream_series *of = o->series.items[series];
	uint64_t width_ns = bin_width_ns(o, of, time_ns);
	if (of->counter->class == COUNTER_DELTA && !*of->series.part)
		time_ns -= width_ns < time_ns ? width_ns : time_ns;

	bool is_shared = false;
	int32_t key = tasks_thread_key(o->tasks, tid, time_ns, time_ns + width_ns - (width_ns > 0),
				       &is_shared);
	if (is_shared)
		dispatcher_report(
			o, NOTICE_LIMIT, NO_CPU, 1,
			"a thread id was used again within one bin, so the new thread has the old "
			"one's last values; choose a finer --resolution");
	return key;
}

size_t stream_series_count(const struct stream *s)
{
	return s->dispatcher.series.count;
}

const struct stream_series *stream_series(const struct stream *s, uint32_t id)
{
	return s->dispatcher.series.items[id];
}

size_t stream_counter_count(const struct stream *s)
{
	return s->dispatcher.definitions.selected.count;
}

const struct counter *stream_counter(const struct stream *s, size_t index)
{
	return s->dispatcher.definitions.selected.items[index];
}

struct formats *stream_formats(struct stream *s)
{
	return s->dispatcher.formats;
}

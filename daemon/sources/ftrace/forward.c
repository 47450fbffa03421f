/* --forward-raw: ftrace pages or text go to the raw sink unevaluated, as gatord sends them. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>

#include "daemon/sources/ftrace/rings.h"
#include "events/decode/page.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/text.h"

#define BATCH_BYTES (64 * 1024)

/* The kernel gives most of a page of text whenever it has that much. */
#define SHORT_TEXT_BYTES 512

struct forward {
	struct source source;
	struct ftrace_rings rings;
	struct channel channel;
	ARRAY(struct channel_event) events;
	bool as_text;
	unsigned stream_count; /* a stream's id is its CPU's number */
};

static struct forward *of(struct source *s)
{
	return (struct forward *)s;
}

static int start(struct source *s, struct error *err)
{
	struct forward *f = of(s);

	for (unsigned stream = 0; stream < f->stream_count; stream++)
		if (!raw_call(f->rings.env->raw, ftrace_begin, (int32_t)stream, f->as_text))
			return error_no_memory(err);
	return ftrace_rings_switch(&f->rings, true, err);
}

static void stop(struct source *s)
{
	ftrace_rings_switch(&of(s)->rings, false, NULL);
}

static int wake_fd(struct source *s, unsigned cpu)
{
	return of(s)->rings.cpus[cpu].fd;
}

/* Counts the records in what was read, and says whether reading has caught up with since_ns. */
static uint64_t count_records(const struct forward *f, const uint8_t *bytes, size_t length,
			      uint64_t since_ns, bool *caught_up)
{
	uint64_t count = 0;
	if (f->as_text) {
		for (size_t i = 0; i < length; i++)
			count += bytes[i] == '\n';
		*caught_up = length < SHORT_TEXT_BYTES && !f->rings.stopped;
		return count;
	}

	struct page_walk walk;
	struct record record;
	page_open(&walk, bytes, length, f->rings.long_bytes);
	while (page_next(&walk, &record))
		count++;
	*caught_up = walk.time_ns >= since_ns;
	return count;
}

static void notify(const struct source_env *env, enum notice_kind kind, unsigned cpu,
		   uint64_t count, uint64_t from_ns, const char *text)
{
	engine_notice(env->engine, &(struct notice){ .kind = kind,
						     .cpu = cpu,
						     .from_ns = from_ns,
						     .to_ns = clock_now_ns(),
						     .count = count,
						     .text = text });
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct forward *f = of(s);
	const struct source_env *env = f->rings.env;
	uint64_t began_ns = clock_now_ns();
	struct buffer batch = { 0 };
	bool done = false;

	for (size_t moved = 0; !done && moved < env->ring_bytes; moved += BATCH_BYTES) {
		uint64_t records = 0;
		uint8_t *bytes;

		buffer_clear(&batch);
		while (!done && batch.length < BATCH_BYTES &&
		       (bytes = buffer_room(&batch, FTRACE_READ_BYTES))) {
			size_t got = ftrace_rings_read(&f->rings, cpu, bytes);
			done = !got;
			if (got)
				records += count_records(f, bytes, got, began_ns, &done);
			batch.length += got;
		}
		if (batch.failed || (batch.length && !raw_call(env->raw, stream_data, (int32_t)cpu,
							       batch.data, batch.length)))
			notify(env, NOTICE_RAW_DROPPED, f->as_text ? NO_CPU : cpu, records,
			       began_ns, "ftrace records");
	}
	buffer_free(&batch);
	return done ? SOURCE_EMPTY : began_ns;
}

static void finish(struct source *s)
{
	struct forward *f = of(s);
	const struct source_env *env = f->rings.env;

	for (unsigned cpu = 0; cpu < env->machine->cpu_count; cpu++) {
		uint64_t lost = ftrace_rings_lost(&f->rings, cpu);
		if (!lost)
			continue;
		engine_submit(env->engine, ENGINE_LOST_SERIES, cpu, clock_now_ns(), (int64_t)lost);
		notify(env, NOTICE_LOST_EVENTS, cpu, lost, env->origin_ns, "");
	}
	ftrace_rings_report_vanished(&f->rings);

	/* gatord never closes the text stream. */
	for (unsigned stream = 0; !f->as_text && stream < f->stream_count; stream++)
		raw_call(env->raw, stream_end, (int32_t)stream);
}

static void close_forward(struct source *s)
{
	ftrace_rings_close(&of(s)->rings);
	free(of(s)->events.items);
	free(s);
}

static int add_counter(struct forward *f, struct formats *formats, const struct counter *counter,
		       struct error *err)
{
	struct channel_event event = { .counter = counter };
	int rc = formats_find(formats, counter->enable, &event.format, err);
	for (size_t i = 0; rc == 0 && i < f->events.count; i++)
		if (f->events.items[i].format == event.format)
			return 0;
	if (rc == 0 && !array_push(&f->events, event))
		return error_no_memory(err);
	f->channel.events = f->events.items;
	f->channel.event_count = f->events.count;
	return rc;
}

/* NULL if the file cannot be read. */
static const char *read_text(const struct tracing *tracing, const char *file, struct buffer *text)
{
	buffer_clear(text);
	return tracing_read(tracing, file, text, NULL) == 0 ? buffer_text(text) : NULL;
}

/* The host decodes the pages with these: both headers, ftrace's own records, and each event. */
static int describe_pages(const struct forward *f, const struct source_env *env, struct error *err)
{
	struct buffer formats = { 0 };
	struct buffer text = { 0 };
	struct buffer event_header = { 0 };
	char path[PATH_MAX];

	text_format(path, sizeof(path), "%s/events/ftrace", tracing_dir(env->tracing, NULL));
	DIR *own = opendir(path);
	for (const struct dirent *entry; own && (entry = readdir(own));)
		if (entry->d_name[0] != '.' &&
		    text_format(path, sizeof(path), "events/ftrace/%s/format", entry->d_name) &&
		    read_text(env->tracing, path, &text))
			buffer_printf(&formats, "%s%c", buffer_text(&text), 0);
	if (own)
		closedir(own);
	for (size_t i = 0; i < f->events.count; i++)
		buffer_printf(&formats, "%s%c", f->events.items[i].format->text, 0);

	struct raw_page_formats pages = {
		.header_page = read_text(env->tracing, "events/header_page", &text),
		.header_event = read_text(env->tracing, "events/header_event", &event_header),
		.formats = buffer_text(&formats),
		.length = formats.length,
	};
	bool kept = !formats.failed && raw_call(env->raw, page_formats, &pages);
	buffer_free(&formats);
	buffer_free(&text);
	buffer_free(&event_header);
	return kept ? 0 : error_no_memory(err);
}

static int ftrace_forward_open(struct source **out, const struct source_env *env, struct error *err)
{
	static const struct source_ops ops = { .start = start,
					       .wake_fd = wake_fd,
					       .drain = drain,
					       .stop = stop,
					       .finish = finish,
					       .close = close_forward };
	*out = NULL;
	if (!env->settings->forward_raw || !env->raw)
		return 0;

	struct forward *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(err);
	f->source.ops = &ops;
	f->as_text = !env->settings->efficient_ftrace;
	f->stream_count = f->as_text ? 1 : env->machine->cpu_count;

	int rc = 0;
	for (size_t i = 0; rc == 0 && i < env->selection->count; i++) {
		const struct counter *counter = env->selection->items[i].counter;
		if (tracing_is_forwardable(counter) && !counter->tracepoint)
			rc = add_counter(f, tracing_formats(env->tracing), counter, err);
	}

	/* Like gatord, open the streams even with no counter for them, if ftrace can be used. */
	bool wanted = f->events.count || tracing_can_use_ftrace(env->tracing, NULL);
	if (rc == 0 && wanted)
		rc = ftrace_rings_open(&f->rings, env, &f->channel,
				       f->as_text ? RINGS_MERGED_TEXT : RINGS_SYSTEM_PAGES, err);
	if (rc == 0 && wanted && !f->as_text)
		rc = describe_pages(f, env, err);
	f->source.record_limit_bytes = f->rings.record_limit_bytes;
	f->source.channel = &f->channel;
	if (rc == 0 && wanted)
		*out = &f->source;
	else
		close_forward(&f->source);
	return rc;
}

const struct source_type ftrace_forward_source = { .open = ftrace_forward_open };

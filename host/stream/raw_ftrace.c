#include "host/stream/raw_ftrace.h"

#include <stdlib.h>
#include <string.h>

#include "events/decode/page.h"

#define GREETING_BYTES (sizeof(EXTERNAL_FTRACE_TEXT) - 1)
#define TEXT_PIECE_BYTES 16384
#define LIMIT_STREAMS 65536

enum stream_kind {
	KIND_UNKNOWN, /* its first line is not all there */
	KIND_TEXT,
	KIND_PAGES,
	KIND_ANNOTATIONS,
	KIND_OTHER,
};

struct external_stream {
	int32_t id;
	enum stream_kind kind;
	uint32_t cpu;
	struct buffer partial; /* of the first line, or of a page */
	struct annotating_thread thread;
};

_Static_assert(sizeof(ANNOTATIONS_GREETING) - 1 == GREETING_BYTES, "one length tells all kinds");

static void free_stream(struct external_stream *s)
{
	buffer_free(&s->partial);
	buffer_free(&s->thread.pending);
}

void raw_ftrace_free(struct raw_ftrace *f)
{
	evaluator_free(&f->evaluator);
	for (size_t i = 0; i < f->streams.count; i++)
		free_stream(&f->streams.items[i]);
	free(f->streams.items);
	map_free(&f->open);
}

void raw_ftrace_describe_page(struct raw_ftrace *f, const char *header_page)
{
	struct page_layout layout;
	if (f->is_prepared || !page_read_layout(header_page, &layout))
		return;
	f->long_bytes = layout.long_bytes;
	f->page_bytes = layout.page_bytes;
}

/* Every selected regex counter that reaches the host in no other way is read from ftrace. */
static void prepare(struct raw_ftrace *f)
{
	struct dispatcher *o = f->dispatcher;
	const struct captured *captured = &o->definitions.captured;
	struct engine_route route = { .prefer_text = true,
				      .render_text = !f->has_text,
				      .all_lines = f->has_text };
	f->is_prepared = true;
	for (size_t i = 0; i < captured->counter_count; i++) {
		uint32_t key = (uint32_t)captured->counters[i].key;
		const struct counter *counter =
			catalogue_find(o->definitions.events, captured->counters[i].type);
		if (!counter || counter->source != COUNTER_TRACE || !counter->regex ||
		    raw_perf_has_key(f->perf, key))
			continue;
		counter = definitions_select_key(&o->definitions, key);
		if (counter && !map_find(&o->announced, (uintptr_t)counter))
			evaluator_add(&f->evaluator, o, counter, &route);
	}
	evaluator_start(&f->evaluator);
}

static void note_time(struct raw_ftrace *f, const struct lane *lane)
{
	if (!f->dispatcher->info.extended)
		dispatcher_saw_time(f->dispatcher,
				    dispatcher_since_origin(f->dispatcher, lane_newest_ns(lane)));
}

static void feed_text(struct raw_ftrace *f, const uint8_t *bytes, size_t length)
{
	struct evaluator *e = &f->evaluator;
	for (size_t at = 0; at < length; at += TEXT_PIECE_BYTES) {
		size_t piece = length - at < TEXT_PIECE_BYTES ? length - at : TEXT_PIECE_BYTES;
		for (size_t channel = 0; channel < engine_channel_count(e->engine); channel++) {
			lane_text(evaluator_lane(e, channel, 0), (const char *)bytes + at, piece);
			for (uint32_t cpu = 0; cpu < f->dispatcher->info.cpu_count; cpu++)
				note_time(f, evaluator_lane(e, channel, cpu));
		}
	}
}

static void feed_page(struct raw_ftrace *f, uint32_t cpu, const uint8_t *page)
{
	for (size_t channel = 0; channel < engine_channel_count(f->evaluator.engine); channel++) {
		struct lane *lane = evaluator_lane(&f->evaluator, channel, cpu);
		lane_page(lane, page, f->page_bytes, f->long_bytes);
		note_time(f, lane);
	}
}

/* Moves bytes into `partial`, and says whether it now holds as many as are wanted. */
static bool gather(struct raw_ftrace *f, struct external_stream *s, struct cursor *in,
		   size_t wanted)
{
	size_t missing = wanted - s->partial.length;
	size_t taken = missing < cursor_left(in) ? missing : cursor_left(in);
	if (taken)
		buffer_add(&s->partial, unpack_raw(in, taken), taken);
	if (s->partial.failed)
		dispatcher_out_of_memory(f->dispatcher);
	return s->partial.length == wanted;
}

static void feed_pages(struct raw_ftrace *f, struct external_stream *s, struct cursor *in)
{
	if (!f->page_bytes || s->cpu >= f->dispatcher->info.cpu_count) {
		dispatcher_damage(f->dispatcher, "trace pages that the capture does not describe");
		return;
	}
	while (cursor_left(in)) {
		if (!s->partial.length && cursor_left(in) >= f->page_bytes) {
			feed_page(f, s->cpu, unpack_raw(in, f->page_bytes));
		} else if (gather(f, s, in, f->page_bytes)) {
			feed_page(f, s->cpu, s->partial.data);
			buffer_clear(&s->partial);
		}
	}
}

/* No CPU number is sent: the streams of pages open in the order of their CPUs. */
static void identify(struct raw_ftrace *f, struct external_stream *s)
{
	s->kind = KIND_OTHER;
	if (!memcmp(s->partial.data, EXTERNAL_FTRACE_TEXT, GREETING_BYTES)) {
		s->kind = KIND_TEXT;
		f->has_text |= !f->is_prepared;
	} else if (!memcmp(s->partial.data, EXTERNAL_FTRACE_PAGES, GREETING_BYTES)) {
		s->kind = KIND_PAGES;
		s->cpu = f->next_cpu++;
	} else if (!memcmp(s->partial.data, ANNOTATIONS_GREETING, GREETING_BYTES)) {
		s->kind = KIND_ANNOTATIONS;
	}
	buffer_free(&s->partial);
}

static struct external_stream *stream_with_id(struct raw_ftrace *f, int32_t id)
{
	const uint64_t *place = map_find(&f->open, (uint32_t)id);
	if (place)
		return &f->streams.items[*place];
	if (f->streams.count == LIMIT_STREAMS) {
		dispatcher_damage(f->dispatcher, "streams beyond gavial's limits");
		return NULL;
	}
	if (!array_push(&f->streams, (struct external_stream){ .id = id }) ||
	    !map_put(&f->open, (uint32_t)id, f->streams.count - 1)) {
		dispatcher_out_of_memory(f->dispatcher);
		return NULL;
	}
	return &f->streams.items[f->streams.count - 1];
}

static void report_unfinished(struct raw_ftrace *f, const struct external_stream *s)
{
	if (s->kind == KIND_PAGES && s->partial.length)
		dispatcher_damage(f->dispatcher, "unfinished trace pages");
}

static void close_stream(struct raw_ftrace *f, struct external_stream *s)
{
	report_unfinished(f, s);
	free_stream(s);
	map_remove(&f->open, (uint32_t)s->id);
	struct external_stream *last = &f->streams.items[--f->streams.count];
	uint64_t *place = map_find(&f->open, (uint32_t)last->id);
	if (place)
		*place = (uint64_t)(s - f->streams.items);
	*s = *last;
}

static void take_bytes(struct raw_ftrace *f, struct external_stream *s, struct cursor *in)
{
	if (s->kind == KIND_UNKNOWN && gather(f, s, in, GREETING_BYTES))
		identify(f, s);
	if (s->kind == KIND_ANNOTATIONS)
		raw_annotations_read(f->annotations, &s->thread, in->next, cursor_left(in));
	if ((s->kind != KIND_TEXT && s->kind != KIND_PAGES) || !cursor_left(in))
		return;

	if (!f->is_prepared)
		prepare(f);
	if (!f->evaluator.is_running)
		return;
	if (f->has_text != (s->kind == KIND_TEXT))
		dispatcher_damage(f->dispatcher, "streams that mix trace text and pages");
	else if (f->has_text)
		feed_text(f, in->next, cursor_left(in));
	else
		feed_pages(f, s, in);
}

void raw_ftrace_read(struct raw_ftrace *f, struct cursor *frame)
{
	struct external piece;
	if (external_read(frame, &piece) < 0) {
		dispatcher_damage(f->dispatcher, "External frames");
		return;
	}
	struct external_stream *s = stream_with_id(f, piece.stream);
	struct cursor in = cursor_over(piece.bytes, piece.length);
	if (s && piece.closed)
		close_stream(f, s);
	else if (s)
		take_bytes(f, s, &in);
}

void raw_ftrace_finish(struct raw_ftrace *f)
{
	/* A counter whose events never fired still gets its series, and so a total of 0. */
	if (!f->is_prepared && (f->has_text || f->next_cpu))
		prepare(f);
	for (size_t i = 0; i < f->streams.count; i++)
		report_unfinished(f, &f->streams.items[i]);
}

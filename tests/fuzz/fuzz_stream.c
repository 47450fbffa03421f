/*
 * A whole capture, through the stream and into a report. The input is a byte of flags, then
 * captured XML, events XML and the frames, each after its length as a u32le.
 */
#include <stdlib.h>

#include "host/commands/report/render.h"
#include "host/results/sched.h"
#include "host/results/verdict.h"
#include "host/stream/feed.h"
#include "host/text/json.h"
#include "protocol/pack.h"
#include "support/clock.h"
#include "tests/fuzz/fuzz.h"

#define FLAG_EXTENDED 1
#define FLAG_INTERVALS 2
#define FLAG_EVERY_HIT 4

/* A report is as long as series times CPUs, which makes for slow runs and no new paths. */
#define MOST_CPUS 16

static struct buffer next_piece(struct cursor *in)
{
	size_t length = unpack_le32(in);
	struct buffer piece = { 0 };
	if (length > cursor_left(in))
		length = cursor_left(in);
	if (length)
		buffer_add(&piece, unpack_raw(in, length), length);
	return piece;
}

static void check_sample(void *context, const struct sample *sample)
{
	const struct stream *s = context;
	if (sample->series >= stream_series_count(s) || sample->cpu >= stream_info(s)->cpu_count ||
	    stream_series(s, sample->series)->series.kind > SERIES_LEVEL)
		abort();
}

static void check_stretch(void *context, const struct sched_stretch *stretch)
{
	const struct stream *s = context;
	if (stretch->cpu >= stream_info(s)->cpu_count || stretch->to_ns < stretch->from_ns ||
	    !stretch->thread != (stretch->state >= SCHED_NOBODY))
		abort();
	if (stretch->thread)
		tasks_mapping(stream_tasks(s), stretch->thread->process->pid, 0x401000,
			      stretch->from_ns);
}

static void check_interval(void *context, const struct interval *interval)
{
	(void)context;
	if (interval->to_ns <= interval->from_ns)
		abort();
}

static void report(const struct stream *s, const struct totals *totals)
{
	struct rows rows = { 0 };
	FILE *out = fopen("/dev/null", "we");
	if (out && rows_gather(&rows, s, totals, NULL, 0, NULL) == 0) {
		render_text(out, &rows, 3);
		verdict_print(out, s);
		json_print(out, render_json(&rows), JSON_ONE_LINE, NULL);
		json_print(out, verdict_json(s), JSON_ONE_LINE, NULL);
	}
	rows_free(&rows);
	if (out)
		fclose(out);
}

static void play(struct stream *s, uint8_t flags, struct cursor *in)
{
	static const struct sink_ops checks = { .sample = check_sample };
	struct totals *totals;
	if (stream_add_sink(s, (struct sink){ &checks, s }, NULL) < 0 ||
	    totals_open(&totals, s, NULL) < 0)
		return;
	stream_keep_symbols(s);
	struct sched *model = NULL;
	if (sched_open(&model, s, NULL) == 0)
		sched_listen(model,
			     &(struct sched_listener){
				     .stretch = check_stretch, .context = s, .wants_stacks = true },
			     NULL);
	if (flags & FLAG_EVERY_HIT)
		stream_set_raw_resolution(s, 0);
	if (flags & FLAG_INTERVALS)
		stream_set_intervals(s, &(struct interval_buffer_config){ 100 * NS_PER_MS,
									  60 * NS_PER_S,
									  check_interval, NULL });
	while (cursor_left(in)) {
		struct buffer frame = next_piece(in);
		stream_feed(s, frame.data, frame.length);
		buffer_free(&frame);
	}
	stream_end_feed(s, NULL);
	report(s, totals);
	totals_close(totals);
	sched_close(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!size)
		return 0;
	struct cursor in = cursor_over(data + 1, size - 1);
	struct buffer captured = next_piece(&in);
	struct buffer events = next_piece(&in);
	struct feed_config config = { "fuzz", data[0] & FLAG_EXTENDED, &captured, &events };
	struct stream *s = NULL;
	struct error err;
	if (stream_open_fed(&s, &config, &err) == 0 && stream_info(s)->cpu_count <= MOST_CPUS)
		play(s, data[0], &in);
	stream_close(s);
	buffer_free(&captured);
	buffer_free(&events);
	return 0;
}

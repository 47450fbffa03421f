#include "host/stream/formula_feed.h"

#include <stdlib.h>

static void read_window(void *context, const struct formula_totals *totals, uint64_t to_ns)
{
	const struct formula_feed *f = context;
	for (size_t i = 0; i < f->series.count; i++) {
		const struct stream_series *s = f->series.items[i];
		struct formula_reading r = { .series = s,
					     .from_ns = totals->from_ns,
					     .to_ns = to_ns };
		for (; r.cpu < (s->counter->per_cpu ? totals->cpu_count : 1); r.cpu++) {
			r.value = formula_totals_value(totals, s->formula, s->series.group,
						       s->counter->per_cpu ? r.cpu : NO_CPU, to_ns);
			f->read(f->context, &r);
		}
	}
}

static void on_series(void *context, const struct series *series)
{
	struct formula_feed *f = context;
	const struct stream_series *s = stream_series(f->stream, series->id);
	if ((s->formula && !array_push(&f->series, s)) ||
	    (s->is_formula_input && !formula_totals_watch(&f->windows.totals, series, s->counter)))
		stream_out_of_memory(f->stream);
}

static void on_fact(void *context, const char *name, const char *text)
{
	struct formula_feed *f = context;
	(void)name;
	(void)text;
	if (!f->width_ns)
		f->windows.width_ns = formula_window_ns(stream_info(f->stream)->resolution_ns);
}

static void on_sample(void *context, const struct sample *sample)
{
	struct formula_feed *f = context;
	if (f->series.count)
		formula_windows_add(&f->windows, sample, 1);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct formula_feed *f = context;
	struct sample sum = formula_sample_of(timing);
	if (f->series.count)
		formula_windows_add(&f->windows, &sum, timing->durations->count);
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct formula_feed *f = context;
	if (f->series.count)
		formula_windows_advance(&f->windows, time_ns);
	if (f->windows.failed)
		stream_out_of_memory(f->stream);
}

int formula_feed_attach(struct formula_feed *f, struct stream *stream, struct error *err)
{
	static const struct sink_ops ops = { .fact = on_fact,
					     .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .progress = on_progress };
	f->stream = stream;
	f->windows = (struct formula_windows){
		.totals = { .cpu_count = stream_info(stream)->cpu_count,
			    .from_ns = f->from_ns,
			    .earliest_ns = f->from_ns },
		.width_ns = f->width_ns ? f->width_ns : FORMULA_WINDOW_NS,
		.end_ns = f->to_ns,
		.ended = read_window,
		.context = f,
	};
	return stream_add_sink(stream, (struct sink){ &ops, f }, err);
}

void formula_feed_finish(struct formula_feed *f)
{
	if (f->series.count)
		formula_windows_finish(&f->windows, stream_info(f->stream)->duration_ns);
}

void formula_feed_free(struct formula_feed *f)
{
	free(f->series.items);
	formula_windows_free(&f->windows);
}

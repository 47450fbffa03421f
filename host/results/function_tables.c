#include "host/results/function_tables.h"

#include <inttypes.h>

#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

#define CLOCK_NAME "CLOCK_MONOTONIC_RAW"

/* Steps through the functions: start with `next` 0. */
struct function {
	size_t next;
	const struct counter *counter;
	const char *name;
	uint32_t series;
	const struct distribution *durations;
	uint64_t count;		/* also of the calls that have no times */
	struct untimed untimed; /* the calls that are not in count */
};

static bool next_function(const struct results *r, struct function *f)
{
	while (f->next < stream_counter_count(r->stream)) {
		f->counter = stream_counter(r->stream, f->next++);
		bool is_ours = text_starts_with(f->counter->id, FUNCTION_COUNTER_PREFIX);
		bool is_timed = f->counter->measure == MEASURE_TIME;
		if (!f->counter->function || counter_is_grouped(f->counter) ||
		    f->counter->in_flight || (!is_timed && (!is_ours || f->counter->arg)))
			continue;
		f->name = is_ours && *f->counter->name ? f->counter->name : f->counter->function;
		f->series = results_series(r, f->counter->id, "", "");
		f->durations = results_durations(r, f->series, NO_CPU);

		uint64_t unseen =
			results_sum(r, results_series(r, f->counter->id, "", PART_UNTIMED), NO_CPU);
		f->count =
			is_timed ? f->durations->count + unseen : results_sum(r, f->series, NO_CPU);
		f->untimed = results_untimed(r, f->counter->id, NULL, NO_CPU);
		f->untimed.unmatched_begins -=
			unseen < f->untimed.unmatched_begins ? unseen : f->untimed.unmatched_begins;
		return true;
	}
	return false;
}

bool function_tables_apply(const struct results *r)
{
	return next_function(r, &(struct function){ 0 });
}

/* Whole seconds apart, so that nothing overflows below 18 GHz. */
static uint64_t ticks_in(uint64_t ns, uint64_t hz)
{
	return ns / NS_PER_S * hz + (ns % NS_PER_S * hz + NS_PER_S / 2) / NS_PER_S;
}

static void print_summary(const struct function_view *view, const struct results *r, uint64_t hz)
{
	static const char *const headings[] = { "MIN", "MAX", "TOTAL", "AVG" };
	struct table t = { 0 };

	table_column(&t, TABLE_LEFT, "FUNCTION");
	durations_add_columns(&t, view->unit);
	for (size_t i = 0; hz && i < ARRAY_SIZE(headings); i++)
		table_column(&t, TABLE_RIGHT, "%s_ticks", headings[i]);
	percentiles_add_columns(&t, view->unit);

	for (struct function f = { 0 }; next_function(r, &f);) {
		const struct distribution *d = f.durations;
		const uint64_t figures[] = { d->min_ns, d->max_ns, d->sum_ns,
					     distribution_mean_ns(d) };
		table_cell(&t, "%s", f.name);
		table_cell(&t, "%" PRIu64, f.count);
		for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
			table_cell(&t, "%s",
				   d->count ? time_unit_format(view->unit, figures[i]).text : "-");
		for (size_t i = 0; hz && d->count && i < ARRAY_SIZE(figures); i++)
			table_cell(&t, "%" PRIu64, ticks_in(figures[i], hz));
		if (d->count)
			percentiles_add_cells(&t, d, view->unit);
		table_end_row(&t);
	}
	fputc('\n', r->out);
	table_print(&t, r->out);
}

static void add_call(struct table *t, const struct function_view *view, const struct call *call,
		     const struct call *previous, uint64_t hz)
{
	uint64_t delta_ns = previous ? call->begin_ns - previous->begin_ns : 0;
	table_cell(t, "%s", seconds_format(call->begin_ns).text);
	table_cell(t, "%s", previous ? time_unit_format(view->unit, delta_ns).text : "-");
	table_cell(t, "%s", time_unit_format(view->unit, call->duration_ns).text);
	table_cell(t, "%" PRIu32, call->cpu);
	table_cell(t, "%" PRId32, call->tid);
	if (hz) {
		table_cell(t, "%" PRIu64, ticks_in(call->begin_ns, hz));
		table_cell(t, "%" PRIu64, ticks_in(delta_ns, hz));
		table_cell(t, "%" PRIu64, ticks_in(call->duration_ns, hz));
	}
}

static void print_calls(const struct function_view *view, const struct results *r,
			const struct function *f, uint64_t hz)
{
	const struct call *calls;
	size_t count = calls_first(view->calls, f->series, &calls);
	if (calls_has_gaps(view->calls, f->series))
		fputs("The host fell behind, so some of the first calls are not listed.\n",
		      r->notes);
	if (!count)
		return;

	struct table t = { 0 };
	table_column(&t, TABLE_RIGHT, "INDEX");
	table_column(&t, TABLE_RIGHT, "TIME_secs");
	table_column(&t, TABLE_RIGHT, "DELTA_%s", time_unit_name(view->unit));
	table_column(&t, TABLE_RIGHT, "DURATION_%s", time_unit_name(view->unit));
	table_column(&t, TABLE_RIGHT, "CPU");
	table_column(&t, TABLE_RIGHT, "TID");
	if (hz) {
		table_column(&t, TABLE_RIGHT, "TIME_ticks");
		table_column(&t, TABLE_RIGHT, "DELTA_ticks");
		table_column(&t, TABLE_RIGHT, "DURATION_ticks");
	}
	for (size_t i = 0; i < count; i++) {
		table_cell(&t, "%zu", i);
		add_call(&t, view, &calls[i], i ? &calls[i - 1] : NULL, hz);
	}
	fputs("\nFirst calls of ", r->out);
	terminal_put(r->out, f->name);
	fputc('\n', r->out);
	table_print(&t, r->out);
}

static void print_untimed(const struct results *r, const struct function *f)
{
	if (f->durations->count && f->durations->count < f->count) {
		fputs("The times of ", r->out);
		terminal_put(r->out, f->name);
		fprintf(r->out, " are those of %s call%s.\n", number_u64(f->durations->count).text,
			text_plural(f->durations->count));
	}
	untimed_note(r, f->name, f->untimed);
}

void function_tables_print(const struct function_view *view, const struct results *r)
{
	uint64_t hz = view->ticks ? stream_info(r->stream)->timer_hz : 0;

	print_summary(view, r, hz);
	fprintf(r->out, "Run of %s s, by " CLOCK_NAME, seconds_format(r->to_ns - r->from_ns).text);
	if (hz)
		fprintf(r->out, "; the timer ticks at %s Hz", number_u64(hz).text);
	else if (view->ticks)
		fputs("; the target does not know its timer's frequency", r->out);
	fputs(".\n", r->out);
	for (struct function f = { 0 }; next_function(r, &f);)
		print_untimed(r, &f);

	for (struct function f = { 0 }; next_function(r, &f);) {
		if (view->histograms && f.durations->count) {
			fputs("\nfunction = ", r->out);
			terminal_put(r->out, f.name);
			fputc('\n', r->out);
			histogram_print(r->out, f.durations, view->unit);
		}
		if (view->calls && r->is_last)
			print_calls(view, r, &f, hz);
	}
}

static json_t *calls_json(struct calls *all, uint32_t series)
{
	const struct call *calls;
	size_t count = calls_first(all, series, &calls);
	json_t *array = json_array();
	for (size_t i = 0; i < count; i++) {
		json_t *call = json_object();
		json_put(call, "index", json_u64(i));
		json_put(call, "time_ns", json_u64(calls[i].begin_ns));
		json_put(call, "delta_ns",
			 i ? json_u64(calls[i].begin_ns - calls[i - 1].begin_ns) : json_null());
		json_put(call, "duration_ns", json_u64(calls[i].duration_ns));
		json_put(call, "cpu", json_u64(calls[i].cpu));
		json_put(call, "tid", json_integer(calls[i].tid));
		json_array_append_new(array, call);
	}
	return array;
}

static json_t *ticks_json(const struct distribution *d, uint64_t hz)
{
	if (!hz || !d->count)
		return json_null();
	json_t *object = json_object();
	json_put(object, "min", json_u64(ticks_in(d->min_ns, hz)));
	json_put(object, "max", json_u64(ticks_in(d->max_ns, hz)));
	json_put(object, "total", json_u64(ticks_in(d->sum_ns, hz)));
	json_put(object, "mean", json_u64(ticks_in(distribution_mean_ns(d), hz)));
	return object;
}

json_t *function_tables_json(const struct function_view *view, const struct results *r)
{
	uint64_t hz = stream_info(r->stream)->timer_hz;
	json_t *rows = json_array();
	for (struct function f = { 0 }; next_function(r, &f);) {
		json_t *row = json_object();
		json_put(row, "name", json_text(f.name));
		json_object_update_new(row, json_distribution(f.durations));
		json_put(row, "count", json_u64(f.count));
		json_put(row, "timed", json_u64(f.durations->count));
		untimed_put(row, f.untimed);
		if (view->ticks)
			json_put(row, "ticks", ticks_json(f.durations, hz));
		if (view->calls && r->is_last) {
			json_put(row, "calls", calls_json(view->calls, f.series));
			json_put(row, "calls_have_gaps",
				 json_boolean(calls_has_gaps(view->calls, f.series)));
		}
		json_array_append_new(rows, row);
	}

	json_t *object = json_object();
	json_put(object, "clock", json_string(CLOCK_NAME));
	json_put(object, "timer_hz", hz ? json_u64(hz) : json_null());
	json_put(object, "rows", rows);
	return object;
}

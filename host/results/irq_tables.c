#include "host/results/irq_tables.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "host/text/json.h"
#include "host/text/table.h"
#include "host/text/terminal.h"
#include "support/clock.h"
#include "support/text.h"

#define NAME_BYTES 256

static const struct {
	const char *key;
	const char *title;
} measures[IRQ_MEASURES] = {
	[IRQ_TIME] = { "time", "Time in handlers" },
	[IRQ_COUNT] = { "count", "Runs" },
	[IRQ_NET_TIME] = { "net_time", "Time without nested hard IRQs" },
	[IRQ_DELAY] = { "delay", "Delay from raise to run" },
};

struct irq_row {
	const struct series *series;
	uint64_t total;
	char name[NAME_BYTES];
};

/* One measure's rows, smallest first as in bcc, so that the largest end up beside the prompt. */
struct irq_sheet {
	const struct irq_view *view;
	const struct results *results;
	enum irq_measure measure;
	const char *counter;
	ARRAY(struct irq_row) rows;
};

static int compare_rows(const void *left, const void *right)
{
	const struct irq_row *a = left, *b = right;
	return a->total != b->total ? (a->total < b->total ? -1 : 1) : strcmp(a->name, b->name);
}

static bool has_measure(const struct irq_kind *kind, const struct results *r, size_t measure)
{
	return kind->counters[measure] && results_have_counter(r, kind->counters[measure]);
}

static struct irq_sheet gather(const struct irq_view *view, const struct results *r, size_t measure)
{
	struct irq_sheet s = { .view = view,
			       .results = r,
			       .measure = (enum irq_measure)measure,
			       .counter = view->kind->counters[measure] };

	for (uint32_t id = 0; id < stream_series_count(r->stream); id++) {
		struct irq_row row = { .series = &stream_series(r->stream, id)->series };
		if (*row.series->part || !text_equal(row.series->counter, s.counter))
			continue;
		row.total = results_sum(r, id, view->cpu);
		if (!row.total && !results_durations(r, id, view->cpu)->count)
			continue;
		text_format(row.name, sizeof(row.name), "%s", row.series->group);
		for (char *c = row.name; view->kind->lower_case && *c; c++)
			*c = (char)tolower((unsigned char)*c);
		if (!array_push(&s.rows, row))
			stream_out_of_memory(r->stream);
	}
	if (s.rows.count)
		qsort(s.rows.items, s.rows.count, sizeof(*s.rows.items), compare_rows);
	return s;
}

static bool is_shown(const struct irq_sheet *s, unsigned cpu)
{
	return s->view->cpu == NO_CPU || s->view->cpu == cpu;
}

/* bcc's totals are whole microseconds. */
static void add_total(struct table *t, const struct irq_sheet *s, uint64_t total)
{
	bool divides = s->measure != IRQ_COUNT && s->view->unit == UNIT_MICROSECONDS;
	table_cell(t, "%" PRIu64, divides ? (total + NS_PER_US / 2) / NS_PER_US : total);
}

static void print_table(const struct irq_sheet *s)
{
	const struct irq_view *view = s->view;
	const struct results *r = s->results;
	const char *unit = s->measure == IRQ_COUNT ? "count" : time_unit_name(view->unit);
	bool extended = s->measure != IRQ_COUNT && (view->extended || s->measure == IRQ_DELAY);
	unsigned cpus = view->per_cpu ? results_cpus(r) : 0;
	struct table t = { 0 };

	table_column(&t, TABLE_LEFT, "%-15s", view->kind->heading);
	table_column(&t, TABLE_RIGHT, "TOTAL_%s", unit);
	if (extended) {
		table_column(&t, TABLE_RIGHT, "TOTAL_count");
		table_column(&t, TABLE_RIGHT, "AVG_%s", unit);
		table_column(&t, TABLE_RIGHT, "MAX_%s", unit);
		percentiles_add_columns(&t, view->unit);
	}
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		if (is_shown(s, cpu))
			table_column(&t, TABLE_RIGHT, "CPU%u", cpu);

	for (size_t i = 0; i < s->rows.count; i++) {
		const struct irq_row *row = &s->rows.items[i];
		const struct distribution *d = results_durations(r, row->series->id, view->cpu);
		table_cell(&t, "%s", row->name);
		add_total(&t, s, row->total);
		if (extended) {
			table_cell(&t, "%" PRIu64, d->count);
			table_cell(&t, "%s",
				   time_unit_format(view->unit, distribution_mean_ns(d)).text);
			table_cell(&t, "%s", time_unit_format(view->unit, d->max_ns).text);
			percentiles_add_cells(&t, d, view->unit);
		}
		for (unsigned cpu = 0; cpu < cpus; cpu++)
			if (is_shown(s, cpu))
				add_total(&t, s, results_sum(r, row->series->id, cpu));
	}
	table_print(&t, r->out);
}

static void print_histogram(const struct irq_sheet *s, const struct irq_row *row, uint32_t cpu,
			    bool *first)
{
	FILE *out = s->results->out;
	const struct distribution *d = results_durations(s->results, row->series->id, cpu);
	if (!d->count)
		return;

	fprintf(out, "%s%s = ", *first ? "" : "\n", s->view->kind->noun);
	terminal_put(out, row->name);
	if (s->view->per_cpu)
		fprintf(out, ", cpu = %" PRIu32, cpu);
	fputc('\n', out);
	histogram_print(out, d, s->view->unit);
	*first = false;
}

static void print_histograms(const struct irq_sheet *s)
{
	bool first = true;
	for (size_t i = 0; i < s->rows.count; i++) {
		if (!s->view->per_cpu)
			print_histogram(s, &s->rows.items[i], s->view->cpu, &first);
		for (unsigned cpu = 0; s->view->per_cpu && cpu < results_cpus(s->results); cpu++)
			if (is_shown(s, cpu))
				print_histogram(s, &s->rows.items[i], cpu, &first);
	}
}

static size_t measure_count(const struct irq_kind *kind, const struct results *r)
{
	size_t count = 0;
	for (size_t measure = 0; measure < IRQ_MEASURES; measure++)
		count += has_measure(kind, r, measure);
	return count;
}

bool irq_tables_apply(const struct irq_kind *kind, const struct results *r)
{
	return measure_count(kind, r) > 0;
}

void irq_tables_print(const struct irq_view *view, const struct results *r)
{
	for (size_t measure = 0; measure < IRQ_MEASURES; measure++) {
		if (!has_measure(view->kind, r, measure))
			continue;
		struct irq_sheet s = gather(view, r, measure);
		fputc('\n', r->out);
		if (measure > IRQ_COUNT || measure_count(view->kind, r) > 1)
			fprintf(r->out, "%s:\n", measures[measure].title);
		if (view->histograms && measure != IRQ_COUNT)
			print_histograms(&s);
		else
			print_table(&s);
		untimed_note(r, view->kind->noun, results_untimed(r, s.counter, NULL, view->cpu));
		free(s.rows.items);
	}
}

static json_t *figures_json(const struct irq_sheet *s, const struct irq_row *row, uint32_t cpu)
{
	if (s->measure != IRQ_COUNT)
		return json_distribution(results_durations(s->results, row->series->id, cpu));
	json_t *object = json_object();
	json_put(object, "count", json_u64(results_sum(s->results, row->series->id, cpu)));
	return object;
}

static json_t *row_json(const struct irq_sheet *s, const struct irq_row *row)
{
	json_t *object = json_object();
	json_put(object, "name", json_text(row->name));
	json_object_update_new(object, figures_json(s, row, s->view->cpu));

	json_t *cpus = json_array();
	for (unsigned cpu = 0; cpu < results_cpus(s->results); cpu++) {
		if (!is_shown(s, cpu))
			continue;
		json_t *figures = figures_json(s, row, cpu);
		json_put(figures, "cpu", json_u64(cpu));
		json_array_append_new(cpus, figures);
	}
	json_put(object, "per_cpu", cpus);
	return object;
}

json_t *irq_tables_json(const struct irq_view *view, const struct results *r)
{
	json_t *all = json_object();
	for (size_t measure = 0; measure < IRQ_MEASURES; measure++) {
		if (!has_measure(view->kind, r, measure))
			continue;
		struct irq_sheet s = gather(view, r, measure);
		json_t *object = json_object();
		json_t *rows = json_array();
		for (size_t i = 0; i < s.rows.count; i++)
			json_array_append_new(rows, row_json(&s, &s.rows.items[i]));
		json_put(object, "rows", rows);
		if (measure != IRQ_COUNT)
			untimed_put(object, results_untimed(r, s.counter, NULL, view->cpu));
		json_put(all, measures[measure].key, object);
		free(s.rows.items);
	}
	return all;
}

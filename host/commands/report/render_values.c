/* The report's table and charts of the counters that have `histogram`. */
#include <math.h>

#include "host/commands/report/render.h"
#include "host/results/percentiles.h"
#include "host/text/table.h"
#include "host/text/terminal.h"

#define BAR "****************************************"

static const unsigned shown[] = { 0, 500, 900, 990, 999, 1000 };

static void add_label(struct table *t, const struct counter *counter, const char *label)
{
	const char *units = counter->units;
	table_cell(t, "%s%s%s%s", label, *units ? " (" : "", units, *units ? ")" : "");
}

static void add_row(struct table *t, const struct stream_series *s, const char *label,
		    const struct distribution *d)
{
	static const char *const headings[] = {
		"VALUES", "MIN", "P50", "P90", "P99", "P99.9", "MAX"
	};
	if (!t->columns.count) {
		table_column(t, TABLE_LEFT, "COUNTER");
		for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
			table_column(t, TABLE_RIGHT, "%s", headings[i]);
	}
	add_label(t, s->counter, label);
	table_cell(t, "%s", number_u64(d->count).text);
	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		table_cell(t, "%s", percentile_text(s, d, shown[i]).text);
}

static void add_counter(struct table *t, const struct rows *r, const struct counter_rows *c,
			const struct distribution *all)
{
	add_row(t, c->series[0], c->counter->id, all);
	for (size_t i = 0; i < c->main_count; i++) {
		const struct stream_series *s = c->series[i];
		const struct distribution *d =
			total_distribution(totals_of(r->totals, s->series.id, NO_CPU));
		if (d && *s->series.group)
			add_row(t, s, s->label, d);
	}
}

/* A bar for each power of two that has values. */
static void print_chart(FILE *out, const struct counter *counter, const struct distribution *d)
{
	struct distribution_octave o;
	uint64_t tallest = 0;
	for (size_t place = 0; distribution_next_octave(d, &place, &o);)
		tallest = o.count > tallest ? o.count : tallest;

	struct table t = { 0 };
	table_column(&t, TABLE_RIGHT, "FROM");
	table_column(&t, TABLE_RIGHT, "TO");
	table_column(&t, TABLE_RIGHT, "VALUES");
	table_column(&t, TABLE_LEFT, "%s", counter->id);
	for (size_t place = 0; distribution_next_octave(d, &place, &o);) {
		table_cell(&t, "%s", scaled_text(counter, o.least).text);
		table_cell(&t, "%s", scaled_text(counter, o.greatest).text);
		table_cell(&t, "%s", number_u64(o.count).text);
		table_cell(&t, "%.*s",
			   (int)lround((double)o.count / (double)tallest * (sizeof(BAR) - 1)), BAR);
	}
	fputc('\n', out);
	table_print(&t, out);
}

struct distribution render_merge_groups(const struct rows *r, const struct counter_rows *c)
{
	struct distribution all = { 0 };
	for (size_t i = 0; i < c->main_count; i++) {
		const struct distribution *d =
			total_distribution(totals_of(r->totals, c->series[i]->series.id, NO_CPU));
		if (d && !distribution_merge(&all, d))
			terminal_out_of_memory();
	}
	return all;
}

void render_values(FILE *out, const struct rows *r)
{
	for (size_t i = 0; i < r->counters.count; i++) {
		const struct counter_rows *c = &r->counters.items[i];
		if (!c->counter->histogram)
			continue;
		struct distribution all = render_merge_groups(r, c);
		struct table t = { 0 };
		if (all.count) {
			add_counter(&t, r, c, &all);
			fputc('\n', out);
			table_print(&t, out);
			print_chart(out, c->counter, &all);
		}
		distribution_free(&all);
	}
}

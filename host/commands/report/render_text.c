#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "host/common/number.h"
#include "host/common/table.h"
#include "host/report/render.h"
#include "support/clock.h"
#include "support/text.h"

#define CPUS_PER_TABLE 8

/* One kind of series, and the CPUs that get a column. Totals stand beside the first CPUs only. */
struct page {
	const struct rows *rows;
	enum series_kind kind;
	uint32_t first_cpu;
	uint32_t end_cpu;
	struct table table;
};

static void print_table(FILE *out, struct table *table)
{
	fputc('\n', out);
	table_print(table, out);
}

static void print_heading(FILE *out, const struct stream_info *info)
{
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, "Capture");
	table_column(&t, TABLE_LEFT, "%s", info->source);
	table_cell(&t, "Target");
	table_cell(&t, "%s%s%u CPU%s", info->uname, *info->uname ? ", " : "", info->cpu_count,
		   info->cpu_count == 1 ? "" : "s");

	time_t seconds = (time_t)(info->origin_realtime_ns / NS_PER_S);
	struct tm parts;
	char started[64];
	if (seconds && localtime_r(&seconds, &parts) &&
	    strftime(started, sizeof(started), "%Y-%m-%d %H:%M:%S %Z", &parts)) {
		table_cell(&t, "Started");
		table_cell(&t, "%s", started);
	}
	table_cell(&t, "Duration");
	table_cell(&t, "%s s", number_fixed((double)info->duration_ns / (double)NS_PER_S, 3).text);
	if (info->has_resolution) {
		table_cell(&t, "Resolution");
		table_cell(&t, "%s",
			   info->resolution_ns ? number_duration(info->resolution_ns).text
					       : "every hit");
	}
	table_print(&t, out);
}

/* Multiplier and units describe a counter's main series; its parts are plain counts. */
static double scale_of(const struct stream_series *s)
{
	return *s->series.part ? 1 : s->counter->multiplier;
}

static struct number show(const struct stream_series *s, struct wide value)
{
	if (s->series.kind == SERIES_TIMING)
		return number_duration(wide_to_u64(value));
	return scale_of(s) == 1 ? number_wide(value)
				: number_real(wide_to_double(value) * scale_of(s));
}

static struct number show_total(const struct stream_series *s, const struct total *total)
{
	if (s->series.kind != SERIES_LEVEL)
		return show(s, total->sum);
	return total->has_level ? show(s, total->last) : (struct number){ "-" };
}

/* The matrix of IPIs and the records of a log are for the analyses to show. */
static bool has_row(const struct rows *r, const struct stream_series *s)
{
	const struct total *total = totals_of(r->totals, s->series.id, NO_CPU);
	if (text_starts_with(s->series.part, PART_TO_PREFIX) || s->series.kind == SERIES_LOG)
		return false;
	if (*s->series.part || text_equal(s->counter->id, LOST_EVENTS_COUNTER))
		return !wide_is_zero(total->sum);
	return total->count || (!*s->series.group && s->series.kind != SERIES_LEVEL);
}

static bool is_on_page(const struct page *p, const struct stream_series *s)
{
	return s->series.kind == p->kind && (s->has_cpus || !p->first_cpu);
}

static void add_columns(struct page *p)
{
	static const char *const headings[][6] = {
		[SERIES_AMOUNT] = { "TOTAL", "PER SECOND" },
		[SERIES_LEVEL] = { "LAST", "MIN", "MEAN", "MAX" },
		[SERIES_TIMING] = { "COUNT", "TOTAL", "MIN", "MEAN", "MAX" },
	};
	table_column(&p->table, TABLE_LEFT, "COUNTER");
	for (const char *const *h = headings[p->kind]; !p->first_cpu && *h; h++)
		table_column(&p->table, TABLE_RIGHT, "%s", *h);
	for (uint32_t cpu = p->first_cpu; cpu < p->end_cpu; cpu++)
		table_column(&p->table, TABLE_RIGHT, "CPU%u", cpu);
}

static void add_label(struct page *p, const struct stream_series *s, const char *label)
{
	const char *units = *s->series.part || p->kind == SERIES_TIMING ? "" : s->counter->units;
	if (!p->table.columns.count)
		add_columns(p);
	table_cell(&p->table, "%s%s%s%s", label, *units ? " (" : "", units, *units ? ")" : "");
}

static void add_summary(struct page *p, const struct stream_series *s, const struct total *total)
{
	struct table *t = &p->table;
	double mean = total->count ? wide_to_double(total->sum) / (double)total->count : 0;
	if (p->kind == SERIES_AMOUNT) {
		table_cell(t, "%s", show(s, total->sum).text);
		table_cell(t, "%s", number_real(rows_rate(p->rows, total->sum) * scale_of(s)).text);
	} else if (p->kind == SERIES_LEVEL) {
		table_cell(t, "%s", show(s, total->last).text);
		table_cell(t, "%s", show(s, total->min).text);
		table_cell(t, "%s", number_real(mean * scale_of(s)).text);
		table_cell(t, "%s", show(s, total->max).text);
	} else {
		const struct distribution *d = total->durations;
		table_cell(t, "%s", number_u64(total->count).text);
		table_cell(t, "%s", show(s, total->sum).text);
		table_cell(t, "%s", d->count ? number_duration(d->min_ns).text : "-");
		table_cell(t, "%s", d->count ? number_duration(distribution_mean_ns(d)).text : "-");
		table_cell(t, "%s", d->count ? number_duration(d->max_ns).text : "-");
	}
}

static void add_series(struct page *p, const struct stream_series *s)
{
	const struct totals *totals = p->rows->totals;
	add_label(p, s, s->label);
	if (!p->first_cpu)
		add_summary(p, s, totals_of(totals, s->series.id, NO_CPU));
	for (uint32_t cpu = p->first_cpu; s->has_cpus && cpu < p->end_cpu; cpu++)
		table_cell(&p->table, "%s",
			   show_total(s, totals_of(totals, s->series.id, cpu)).text);
	table_end_row(&p->table);
}

static bool has_sum_row(const struct counter_rows *c)
{
	return rows_add_up(c) && *c->series[0]->series.group;
}

static void add_sum_of_groups(struct page *p, const struct counter_rows *c)
{
	const struct stream_series *first = c->series[0];
	struct distribution durations = { 0 };
	struct total sum = { .sum = rows_sum(p->rows, c, NO_CPU), .durations = &durations };
	for (size_t i = 0; i < c->main_count; i++) {
		const struct total *total =
			totals_of(p->rows->totals, c->series[i]->series.id, NO_CPU);
		sum.count += total->count;
		if (total->durations)
			distribution_merge(&durations, total->durations);
	}
	add_label(p, first, c->counter->id);
	if (!p->first_cpu)
		add_summary(p, first, &sum);
	for (uint32_t cpu = p->first_cpu; first->has_cpus && cpu < p->end_cpu; cpu++)
		table_cell(&p->table, "%s", show(first, rows_sum(p->rows, c, cpu)).text);
	table_end_row(&p->table);
}

static void print_page(FILE *out, struct page *p)
{
	for (size_t i = 0; i < p->rows->counters.count; i++) {
		const struct counter_rows *c = &p->rows->counters.items[i];
		if (has_sum_row(c) && is_on_page(p, c->series[0]))
			add_sum_of_groups(p, c);
		for (size_t j = 0; j < c->series_count; j++)
			if (is_on_page(p, c->series[j]) && has_row(p->rows, c->series[j]))
				add_series(p, c->series[j]);
	}
	if (p->table.columns.count)
		print_table(out, &p->table);
}

static void print_kind(FILE *out, const struct rows *r, enum series_kind kind)
{
	struct page p = { .rows = r, .kind = kind };
	uint32_t cpu_count = 0;
	for (size_t i = 0; i < r->series.count; i++) {
		const struct stream_series *s = r->series.items[i];
		if (s->has_cpus && is_on_page(&p, s) && has_row(r, s))
			cpu_count = stream_info(r->stream)->cpu_count;
	}
	do {
		p.end_cpu = cpu_count - p.first_cpu > CPUS_PER_TABLE ? p.first_cpu + CPUS_PER_TABLE
								     : cpu_count;
		print_page(out, &p);
		p.first_cpu = p.end_cpu;
	} while (p.first_cpu < cpu_count);
}

static void add_thread(struct table *t, const struct tasks *tasks, const struct stream_series *s,
		       const struct thread_total *thread)
{
	const char *name = tasks_name(tasks, thread->tid, TASKS_LATEST);
	int32_t pid = tasks_pid(tasks, thread->tid);
	bool is_rest = thread->tid == TOTALS_OTHER_THREADS;
	table_cell(t, "%s", s->label);
	table_cell(t, "%s", show_total(s, &thread->total).text);
	table_cell(t, pid ? "%d" : "-", pid);
	table_cell(t, is_rest ? "-" : "%d", thread->tid);
	table_cell(t, "%s", name ? name : is_rest ? "(other threads)" : "-");
}

static void print_threads(FILE *out, const struct rows *r, uint64_t shown)
{
	struct table t = { 0 };
	for (size_t i = 0; shown && i < r->series.count; i++) {
		const struct stream_series *s = r->series.items[i];
		size_t count = 0;
		struct thread_total *threads = has_row(r, s) ? rows_threads(r, s, &count) : NULL;
		if (count && !t.columns.count) {
			table_column(&t, TABLE_LEFT, "COUNTER");
			table_column(&t, TABLE_RIGHT, "VALUE");
			table_column(&t, TABLE_RIGHT, "PID");
			table_column(&t, TABLE_RIGHT, "TID");
			table_column(&t, TABLE_LEFT, "THREAD");
		}
		for (size_t j = 0; j < count && j < shown; j++)
			add_thread(&t, stream_tasks(r->stream), s, &threads[j]);
		if (count > shown) {
			table_cell(&t, "(%s more; see --threads)", number_u64(count - shown).text);
			table_end_row(&t);
		}
		free(threads);
	}
	if (t.columns.count)
		print_table(out, &t);
}

static void print_silent(FILE *out, const struct rows *r)
{
	struct table t = { 0 };
	for (size_t i = 0; i < r->counters.count; i++) {
		const struct counter_rows *c = &r->counters.items[i];
		bool is_shown = has_sum_row(c) || text_equal(c->counter->id, LOST_EVENTS_COUNTER);
		for (size_t j = 0; j < c->series_count && !is_shown; j++)
			is_shown = has_row(r, c->series[j]);
		if (is_shown)
			continue;
		if (!t.columns.count) {
			table_column(&t, TABLE_LEFT, "COUNTER");
			table_column(&t, TABLE_LEFT, "%s", "");
		}
		table_cell(&t, "%s", c->counter->id);
		table_cell(&t, "no values%s",
			   c->counter->derived ? ": Streamline derives it from scheduler data"
					       : "");
	}
	if (t.columns.count)
		print_table(out, &t);
}

void render_text(FILE *out, const struct rows *r, uint64_t threads_shown)
{
	print_heading(out, stream_info(r->stream));
	print_kind(out, r, SERIES_AMOUNT);
	print_kind(out, r, SERIES_LEVEL);
	print_kind(out, r, SERIES_TIMING);
	print_threads(out, r, threads_shown);
	print_silent(out, r);
}

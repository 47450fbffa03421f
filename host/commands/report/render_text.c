#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "host/commands/report/render.h"
#include "host/results/percentiles.h"
#include "host/stream/trigger_marks.h"
#include "host/text/number.h"
#include "host/text/table.h"
#include "support/clock.h"
#include "support/text.h"

#define CPUS_PER_TABLE 8

/* Tables beside those of enum series_kind. */
enum {
	PAGE_RESIDENCY = SERIES_LOG + 1,
	PAGE_FORMULA
};

/* One kind of series, and the CPUs that get a column. Totals stand beside the first CPUs only. */
struct page {
	const struct rows *rows;
	unsigned kind;
	uint32_t first_cpu;
	uint32_t end_cpu;
	struct table table;
};

static void print_table(FILE *out, struct table *table)
{
	fputc('\n', out);
	table_print(table, out);
}

static void add_command(struct table *t, const struct stream_info *info)
{
	table_cell(t, "Command");
	if (info->has_command_status)
		table_cell(t, "%s (exit status %s)", info->command,
			   number_u64(info->command_status).text);
	else
		table_cell(t, "%s (still running at the end)", info->command);
}

static void add_part(struct table *t, const struct stream *s)
{
	struct buffer part = { 0 };
	narrowing_describe(stream_narrowing(s), &part);
	if (stream_narrowing(s)->phase)
		buffer_printf(&part, ": %s in all", number_duration(stream_span_ns(s)).text);
	t->failed |= part.failed;
	table_cell(t, "Part");
	table_cell(t, "%s", buffer_text(&part));
	buffer_free(&part);
}

static void add_triggers(struct table *t, const struct stream *s)
{
	const struct trigger_mark *marks;
	for (size_t i = 0, count = stream_triggers(s, &marks); i < count; i++) {
		table_cell(t, "Trigger");
		table_cell(t, "at %s s: %s",
			   number_fixed((double)marks[i].time_ns / (double)NS_PER_S, 3).text,
			   marks[i].words);
	}
}

static void print_heading(FILE *out, const struct stream *s)
{
	const struct stream_info *info = stream_info(s);
	struct table t = { 0 };
	table_column(&t, TABLE_LEFT, "Capture");
	table_column(&t, TABLE_LEFT, "%s", info->source);
	table_cell(&t, "Target");
	table_cell(&t, "%s%s%u CPU%s", info->uname, *info->uname ? ", " : "", info->cpu_count,
		   text_plural(info->cpu_count));

	time_t seconds = (time_t)(info->origin_realtime_ns / NS_PER_S);
	struct tm parts;
	char started[64];
	if (seconds && localtime_r(&seconds, &parts) &&
	    strftime(started, sizeof(started), "%Y-%m-%d %H:%M:%S %Z", &parts)) {
		table_cell(&t, "Started");
		table_cell(&t, "%s", started);
	}
	if (*info->command)
		add_command(&t, info);
	table_cell(&t, "Duration");
	table_cell(&t, "%s s", number_fixed((double)info->duration_ns / (double)NS_PER_S, 3).text);
	if (info->has_resolution) {
		table_cell(&t, "Resolution");
		table_cell(&t, "%s",
			   info->resolution_ns ? number_duration(info->resolution_ns).text
					       : "every hit");
	}
	add_triggers(&t, s);
	if (narrowing_limits_anything(stream_narrowing(s)))
		add_part(&t, s);
	table_print(&t, out);
}

/* Multiplier and units describe a counter's main series; its parts are plain counts. */
static double scale_of(const struct stream_series *s)
{
	return *s->series.part ? 1 : s->counter->multiplier;
}

static struct number show_total(const struct stream_series *s, const struct total *total)
{
	if (s->series.kind != SERIES_LEVEL)
		return rows_show(s, total->sum);
	return total->has_level ? rows_show(s, total->last) : (struct number){ "-" };
}

/* The matrix of IPIs and the records of a log are for the analyses to show. */
static bool has_row(const struct rows *r, const struct stream_series *s)
{
	const struct total *total = totals_of(r->totals, s->series.id, NO_CPU);
	for (size_t i = 0; i < r->inexact.count; i++)
		if (r->inexact.items[i].counter == s->counter)
			return false;
	if (s->formula)
		return !*s->series.group || !isnan(formulas_value(&r->formulas, s, NO_CPU));
	if (text_starts_with(s->series.part, PART_TO_PREFIX) || s->series.kind == SERIES_LOG)
		return false;
	if (*s->series.part || text_equal(s->counter->id, LOST_EVENTS_COUNTER))
		return !wide_is_zero(total->sum);
	return total->count || (!*s->series.group && s->series.kind != SERIES_LEVEL);
}

static bool is_on_page(const struct page *p, const struct stream_series *s)
{
	unsigned kind = s->formula				    ? PAGE_FORMULA
			: s->counter->residency && !*s->series.part ? PAGE_RESIDENCY
								    : (unsigned)s->series.kind;
	return kind == p->kind && (s->has_cpus || !p->first_cpu);
}

/* The first CPU from here on that is inside the narrowing, or one that the capture lacks. */
static uint32_t cpu_from(const struct page *p, uint32_t cpu)
{
	const struct stream *s = p->rows->stream;
	while (cpu < stream_info(s)->cpu_count && !narrowing_has_cpu(stream_narrowing(s), cpu))
		cpu++;
	return cpu;
}

static void add_columns(struct page *p)
{
	static const char *const headings[][10] = {
		[SERIES_AMOUNT] = { "TOTAL", "PER SECOND" },
		[SERIES_LEVEL] = { "LAST", "MIN", "MEAN", "MAX" },
		[SERIES_TIMING] = { "COUNT", "TOTAL", "MIN", "MEAN", "MAX", "P50", "P90", "P99",
				    "P99.9" },
		[PAGE_RESIDENCY] = { "TIME", "SHARE" },
		[PAGE_FORMULA] = { "VALUE" },
	};
	table_column(&p->table, TABLE_LEFT, "COUNTER");
	for (const char *const *h = headings[p->kind]; !p->first_cpu && *h; h++)
		table_column(&p->table, TABLE_RIGHT, "%s", *h);
	for (uint32_t cpu = cpu_from(p, p->first_cpu); cpu < p->end_cpu; cpu = cpu_from(p, cpu + 1))
		table_column(&p->table, TABLE_RIGHT, "CPU%u", cpu);
}

static void add_label(struct page *p, const struct stream_series *s, const char *label)
{
	const char *units = *s->series.part || p->kind == SERIES_TIMING || p->kind == PAGE_RESIDENCY
				    ? ""
				    : s->counter->units;
	if (!p->table.columns.count)
		add_columns(p);
	table_cell(&p->table, "%s%s%s%s", label, *units ? " (" : "", units, *units ? ")" : "");
}

static void add_summary(struct page *p, const struct stream_series *s, const struct total *total)
{
	struct table *t = &p->table;
	if (p->kind == SERIES_AMOUNT) {
		table_cell(t, "%s", rows_show(s, total->sum).text);
		table_cell(t, "%s", number_real(rows_rate(p->rows, total->sum) * scale_of(s)).text);
	} else if (p->kind == SERIES_LEVEL) {
		bool is_flipped = scale_of(s) < 0;
		struct mean mean = totals_mean_over_time(p->rows->totals, s->series.id);
		table_cell(t, "%s", rows_show(s, total->last).text);
		table_cell(t, "%s", rows_show(s, is_flipped ? total->max : total->min).text);
		table_cell(t, "%s",
			   mean.is_large ? rows_show(s, mean.whole).text
					 : number_real(mean.value * scale_of(s)).text);
		table_cell(t, "%s", rows_show(s, is_flipped ? total->min : total->max).text);
	} else {
		const struct distribution *d = total->durations;
		table_cell(t, "%s", number_u64(total->count).text);
		table_cell(t, "%s", rows_show(s, total->sum).text);
		table_cell(t, "%s", d->count ? number_duration(d->min_ns).text : "-");
		table_cell(t, "%s", d->count ? number_duration(distribution_mean_ns(d)).text : "-");
		table_cell(t, "%s", d->count ? number_duration(d->max_ns).text : "-");
#define ADD(name, thousandths) table_cell(t, "%s", percentile_text(s, d, thousandths).text);
		DISTRIBUTION_PERCENTILES(ADD)
#undef ADD
	}
}

static void add_series(struct page *p, const struct stream_series *s)
{
	const struct totals *totals = p->rows->totals;
	add_label(p, s, s->label);
	if (!p->first_cpu)
		add_summary(p, s, totals_of(totals, s->series.id, NO_CPU));
	for (uint32_t cpu = cpu_from(p, p->first_cpu); s->has_cpus && cpu < p->end_cpu;
	     cpu = cpu_from(p, cpu + 1))
		table_cell(&p->table, "%s",
			   show_total(s, totals_of(totals, s->series.id, cpu)).text);
	table_end_row(&p->table);
}

static void add_formula(struct page *p, const struct stream_series *s)
{
	add_label(p, s, s->label);
	if (!p->first_cpu) {
		double value = formulas_value(&p->rows->formulas, s, NO_CPU);
		table_cell(&p->table, "%s%s",
			   formulas_is_estimate(p->rows->stream, s) ? "about " : "",
			   isnan(value) ? "no value" : number_real(value).text);
	}
	for (uint32_t cpu = cpu_from(p, p->first_cpu); s->has_cpus && cpu < p->end_cpu;
	     cpu = cpu_from(p, cpu + 1))
		table_cell(&p->table, "%s",
			   number_real(formulas_value(&p->rows->formulas, s, cpu)).text);
	table_end_row(&p->table);
}

static void add_share(struct page *p, struct wide time_ns, unsigned cpus)
{
	double share = rows_rate(p->rows, time_ns) / (double)NS_PER_S / cpus;
	table_cell(&p->table, "%s%s", number_fixed(100 * share, 1).text,
		   isfinite(share) ? "%" : "");
}

/* Shares are of the elapsed time, on the CPUs that were online. */
static void add_residencies(struct page *p, const struct counter_rows *c)
{
	const struct totals *totals = p->rows->totals;
	unsigned cpus = 0;
	for (uint32_t cpu = 0; cpu < stream_info(p->rows->stream)->cpu_count; cpu++)
		cpus += !wide_is_zero(rows_sum(p->rows, c, cpu));

	for (size_t i = 0; cpus && i < c->main_count; i++) {
		const struct stream_series *s = c->series[i];
		struct wide time_ns = totals_of(totals, s->series.id, NO_CPU)->sum;
		if (!is_on_page(p, s) || !has_row(p->rows, s))
			continue;
		add_label(p, s, s->label);
		if (!p->first_cpu) {
			table_cell(&p->table, "%s", number_duration(wide_to_u64(time_ns)).text);
			add_share(p, time_ns, cpus);
		}
		for (uint32_t cpu = cpu_from(p, p->first_cpu); s->has_cpus && cpu < p->end_cpu;
		     cpu = cpu_from(p, cpu + 1))
			add_share(p, totals_of(totals, s->series.id, cpu)->sum, 1);
		table_end_row(&p->table);
	}
}

static bool has_sum_row(const struct counter_rows *c)
{
	return rows_add_up(c) && *c->series[0]->series.group && !c->counter->residency;
}

static void add_sum_of_groups(struct page *p, const struct counter_rows *c)
{
	const struct stream_series *first = c->series[0];
	struct distribution durations = render_merge_groups(p->rows, c);
	struct total sum = { .count = durations.count,
			     .sum = rows_sum(p->rows, c, NO_CPU),
			     .durations = &durations };
	add_label(p, first, c->counter->id);
	if (!p->first_cpu)
		add_summary(p, first, &sum);
	distribution_free(&durations);
	for (uint32_t cpu = cpu_from(p, p->first_cpu); first->has_cpus && cpu < p->end_cpu;
	     cpu = cpu_from(p, cpu + 1))
		table_cell(&p->table, "%s", rows_show(first, rows_sum(p->rows, c, cpu)).text);
	table_end_row(&p->table);
}

static void print_page(FILE *out, struct page *p)
{
	for (size_t i = 0; i < p->rows->counters.count; i++) {
		const struct counter_rows *c = &p->rows->counters.items[i];
		if (p->kind == PAGE_RESIDENCY) {
			if (c->counter->residency)
				add_residencies(p, c);
			continue;
		}
		if (has_sum_row(c) && is_on_page(p, c->series[0]))
			add_sum_of_groups(p, c);
		for (size_t j = 0; j < c->series_count; j++)
			if (is_on_page(p, c->series[j]) && has_row(p->rows, c->series[j]))
				(p->kind == PAGE_FORMULA ? add_formula : add_series)(p,
										     c->series[j]);
	}
	if (p->table.columns.count)
		print_table(out, &p->table);
}

static void print_kind(FILE *out, const struct rows *r, unsigned kind)
{
	struct page p = { .rows = r, .kind = kind };
	uint32_t cpu_count = 0;
	for (size_t i = 0; i < r->series.count; i++) {
		const struct stream_series *s = r->series.items[i];
		if (s->has_cpus && is_on_page(&p, s) && has_row(r, s))
			cpu_count = stream_info(r->stream)->cpu_count;
	}
	do {
		p.end_cpu = cpu_from(&p, p.first_cpu);
		for (int i = 0; i < CPUS_PER_TABLE; i++)
			p.end_cpu = cpu_from(&p, p.end_cpu + 1);
		if (p.end_cpu > cpu_count)
			p.end_cpu = cpu_count;
		print_page(out, &p);
		p.first_cpu = p.end_cpu;
	} while (p.first_cpu < cpu_count);
}

static void add_thread(struct table *t, const struct tasks *tasks, const struct stream_series *s,
		       const struct thread_total *thread)
{
	struct thread_identity who = tasks_identify(tasks, thread->key);
	bool is_rest = who.tid == TASKS_OTHER_THREADS;
	table_cell(t, "%s", s->label);
	table_cell(t, "%s", show_total(s, &thread->total).text);
	table_cell(t, who.pid ? "%d" : "-", who.pid);
	table_cell(t, is_rest ? "-" : "%d", who.tid);
	table_cell(t, "%s", who.name ? who.name : is_rest ? "(other threads)" : "-");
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

static void note_coarse(FILE *out, const struct rows *r)
{
	for (size_t i = 0; i < r->series.count; i++) {
		const struct distribution *d =
			totals_of(r->totals, r->series.items[i]->series.id, NO_CPU)->durations;
		if (!d || !d->is_coarse)
			continue;
		fprintf(out,
			"~ Within %.0f%%: an older gatord made this capture, and kept only powers "
			"of two.\n",
			100 * distribution_error(d));
		return;
	}
}

void render_text(FILE *out, const struct rows *r, uint64_t threads_shown)
{
	print_heading(out, r->stream);
	print_kind(out, r, SERIES_AMOUNT);
	print_kind(out, r, SERIES_LEVEL);
	print_kind(out, r, PAGE_RESIDENCY);
	print_kind(out, r, PAGE_FORMULA);
	print_kind(out, r, SERIES_TIMING);
	note_coarse(out, r);
	render_values(out, r);
	print_threads(out, r, threads_shown);
	print_silent(out, r);
}

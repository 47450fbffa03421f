#include "host/commands/top/dashboard.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "host/results/formulas.h"
#include "host/results/percentiles.h"
#include "host/stream/series.h"
#include "support/clock.h"
#include "support/text.h"

static bool is_timing(const struct dashboard_row *row)
{
	return row->series->series.kind == SERIES_TIMING;
}

static bool is_time(const struct dashboard_row *row)
{
	return is_timing(row) || (row->series->counter->residency && !*row->series->series.part);
}

static bool is_level(const struct dashboard_row *row)
{
	return row->series->series.kind == SERIES_LEVEL;
}

static bool is_latency(const struct dashboard_row *row)
{
	return is_timing(row) && row->series->counter->measure == MEASURE_LATENCY;
}

static double scaled(const struct dashboard_row *row, struct wide value)
{
	return wide_to_double(value) *
	       (series_is_scaled(row->series) ? row->series->counter->multiplier : 1);
}

static double reading(const struct dashboard_row *row, const struct total *total, double seconds)
{
	if (is_level(row))
		return total->has_level ? scaled(row, total->last) : NAN;
	if (is_latency(row))
		return total->count ? scaled(row, total->sum) / (double)total->count : NAN;
	return scaled(row, total->sum) / seconds;
}

static bool adds_to_sum(const struct series *series)
{
	return series->group[0] && !series->part[0] && series->kind != SERIES_LEVEL;
}

/* The row's total for the interval. For all CPUs, a sum row also merges its groups' distributions.
 */
static struct total total_of(struct dashboard *b, struct dashboard_row *row, uint32_t cpu)
{
	if (!row->is_sum)
		return *totals_of(b->totals, row->series->series.id, cpu);

	struct total sum = { 0 };
	for (size_t i = 0; i < b->rows.count; i++) {
		const struct dashboard_row *member = &b->rows.items[i];
		if (member->is_sum || !member->is_active ||
		    member->series->counter != row->series->counter ||
		    !adds_to_sum(&member->series->series))
			continue;
		const struct total *total = totals_of(b->totals, member->series->series.id, cpu);
		sum.count += total->count;
		wide_add(&sum.sum, total->sum);
		if (cpu == NO_CPU)
			b->out_of_memory |=
				!distribution_merge(&row->distribution, &member->distribution);
	}
	return sum;
}

static void update_cpus(struct dashboard *b, struct dashboard_row *row,
			const struct formulas *formulas, double seconds)
{
	unsigned cpu_count = stream_info(b->stream)->cpu_count;
	if (!row->per_cpu)
		row->per_cpu = calloc(cpu_count, sizeof(*row->per_cpu));
	if (!row->per_cpu) {
		b->out_of_memory = true;
		return;
	}

	double sum = 0;
	unsigned known = 0;
	for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
		struct total total = total_of(b, row, cpu);
		double value = row->series->formula ? formulas_value(formulas, row->series, cpu)
						    : reading(row, &total, seconds);
		row->per_cpu[cpu] = value;
		if (!isnan(value)) {
			sum += value;
			known++;
		}
	}
	if (is_level(row) && !row->series->formula && known)
		row->now = sum / known;
}

static void update_row(struct dashboard *b, struct dashboard_row *row,
		       const struct formulas *formulas, double seconds)
{
	distribution_clear(&row->distribution);
	struct total total = total_of(b, row, NO_CPU);
	if (total_distribution(&total))
		b->out_of_memory |=
			!distribution_merge(&row->distribution, total_distribution(&total));
	row->is_active |= total.has_level || !wide_is_zero(total.sum) || row->distribution.count;
	wide_add(&row->sum, total.sum);
	row->now = reading(row, &total, seconds);
	if (row->series->formula) {
		row->now = formulas_value(formulas, row->series, NO_CPU);
		row->is_active |=
			!*row->series->series.group || (isfinite(row->now) && row->now != 0);
	}
	row->spans_per_second = (double)total.count / seconds;
	if (row->is_active && series_is_per_cpu(row->series))
		update_cpus(b, row, formulas, seconds);

	memmove(row->history, row->history + 1, sizeof(row->history) - sizeof(row->history[0]));
	row->history[DASHBOARD_HISTORY - 1] = row->now;
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct dashboard *b = context;
	/* Counted from the start, so that intervals which end a little late do not drift. */
	if (b->is_paused || time_ns / b->interval_ns == b->shown_ns / b->interval_ns)
		return;

	double seconds = (double)(time_ns - b->shown_ns) / NS_PER_S;
	struct formulas formulas;
	b->out_of_memory |= formulas_gather(&formulas, b->stream, b->totals, time_ns,
					    time_ns - b->shown_ns, NULL) < 0;
	/* Backwards, because a sum row stands before its groups and needs them done. */
	for (size_t i = b->rows.count; i-- > 0;)
		update_row(b, &b->rows.items[i], &formulas, seconds);
	formulas_free(&formulas);
	totals_reset(b->totals, time_ns);
	b->shown_ns = time_ns;
	b->intervals++;
}

static bool has_sum_row(const struct dashboard *b, const struct counter *counter)
{
	for (size_t i = 0; i < b->rows.count; i++)
		if (b->rows.items[i].is_sum && b->rows.items[i].series->counter == counter)
			return true;
	return false;
}

static void add_row(struct dashboard *b, const struct stream_series *series, bool is_sum)
{
	struct dashboard_row row = {
		.series = series,
		.label = is_sum ? series->counter->id : series->label,
		.is_sum = is_sum,
		.now = NAN,
	};
	for (size_t i = 0; i < DASHBOARD_HISTORY; i++)
		row.history[i] = NAN;
	b->out_of_memory |= !array_push(&b->rows, row);
}

static void on_series(void *context, const struct series *series)
{
	struct dashboard *b = context;
	/* A row for each pair of CPUs would bury the rest, and a log only repeats its counter. */
	if (text_starts_with(series->part, PART_TO_PREFIX) || series->kind == SERIES_LOG)
		return;

	const struct stream_series *known = stream_series(b->stream, series->id);
	if (adds_to_sum(series) && !has_sum_row(b, known->counter))
		add_row(b, known, true);
	add_row(b, known, false);
}

int dashboard_init(struct dashboard *b, struct stream *stream, uint64_t interval_ns,
		   struct error *err)
{
	static const struct sink_ops ops = { .series = on_series, .progress = on_progress };
	*b = (struct dashboard){ .stream = stream, .interval_ns = interval_ns };
	int rc = totals_open(&b->totals, stream, err);
	return rc < 0 ? rc : stream_add_sink(stream, (struct sink){ &ops, b }, err);
}

void dashboard_free(struct dashboard *b)
{
	for (size_t i = 0; i < b->rows.count; i++) {
		free(b->rows.items[i].per_cpu);
		distribution_free(&b->rows.items[i].distribution);
	}
	free(b->rows.items);
	totals_close(b->totals);
}

double dashboard_total(const struct dashboard_row *row)
{
	return is_level(row) ? NAN : scaled(row, row->sum);
}

static bool takes_prefix(const char *units)
{
	static const char *const symbols[] = { "B", "Hz", "V", "A", "W", "J" };
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		if (!strcmp(units, symbols[i]))
			return true;
	return false;
}

static struct number with_units(const struct dashboard_row *row, double value, const char *after)
{
	struct number out = { "-" };
	if (!isfinite(value))
		return out;
	if (is_time(row)) {
		uint64_t ns = value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
		text_format(out.text, sizeof(out.text), "%s%s", number_duration(ns).text, after);
		return out;
	}

	const char *units = series_is_scaled(row->series) ? row->series->counter->units : "";
	struct number digits = number_short(value);
	int length = (int)strlen(digits.text);
	/* "1.50M" and "B" make "1.50 MB". */
	if (takes_prefix(units) && isalpha((unsigned char)digits.text[length - 1]))
		length--;
	text_format(out.text, sizeof(out.text), "%.*s%s%s%.24s%s", length, digits.text,
		    *units ? " " : "", digits.text + length, units, after);
	return out;
}

struct number dashboard_reading_text(const struct dashboard_row *row, double value)
{
	if (is_level(row))
		return with_units(row, value, "");
	return with_units(row, value, is_latency(row) ? " avg" : "/s");
}

struct number dashboard_total_text(const struct dashboard_row *row)
{
	return is_level(row) ? (struct number){ "" } : with_units(row, dashboard_total(row), "");
}

struct number dashboard_short_text(const struct dashboard_row *row, double value)
{
	if (!isfinite(value))
		return (struct number){ "-" };
	if (!is_time(row) || value == 0)
		return number_short(value);

	struct number out = with_units(row, value, "");
	char *space = strchr(out.text, ' ');
	if (space)
		memmove(space, space + 1, strlen(space));
	return out;
}

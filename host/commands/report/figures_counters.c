/* The figures of counters and their groups. */
#include <math.h>

#include "events/catalogue/attributes.h"
#include "events/catalogue/catalogue.h"
#include "host/commands/report/figures.h"
#include "host/commands/report/render.h"
#include "host/results/verdict.h"
#include "host/stream/series.h"
#include "support/clock.h"
#include "support/text.h"

static void add_attribute(struct buffer *out, const char *name, const char *value)
{
	buffer_printf(out, "%s=\"", name);
	text_add_printable(out, value ? value : "", value ? strlen(value) : 0);
	buffer_add_text(out, "\"\n");
}

/* What bears on the meaning of its values. A system counter need not have come from a catalogue. */
static void describe(struct buffer *out, const struct counter *c)
{
	add_attribute(out, "units", c->units);
	buffer_printf(out, "multiplier=\"%.15g\"\n", c->multiplier);
	add_attribute(out, "class", attribute_find("class")->words[c->class]);
	add_attribute(out, "event", c->event);
	add_attribute(out, "pmu", c->pmu);
	add_attribute(out, "path", c->path);
	for (const struct attribute *a = event_attributes; a->name; a++)
		if (a->role == ROLE_EVALUATION)
			add_attribute(out, a->name,
				      c->source == COUNTER_SYSTEM || c->event
					      ? NULL
					      : catalogue_attribute(c, a->name));
}

static struct sheet_cell scaled(struct sheet_cell c, double scale)
{
	return (struct sheet_cell){ .value = c.value * scale,
				    .low = fmin(c.low * scale, c.high * scale),
				    .high = fmax(c.low * scale, c.high * scale),
				    .grain = c.grain * fabs(scale) };
}

/* The true value is in the bucket, or for a coarse distribution in the power of two. */
static struct sheet_cell percentile(const struct distribution *d, unsigned thousandths,
				    double scale)
{
	thousandths = scale < 0 ? 1000 - thousandths : thousandths;
	struct wide value = distribution_percentile(d, thousandths);
	struct sheet_cell c = figures_exact(wide_to_double(value), 1);
	if (thousandths % 1000 == 0)
		return scaled(c, scale);

	int32_t key = distribution_key(value.low, d->is_signed);
	unsigned octave = distribution_octave(value.low);
	c.low = d->is_coarse ? (double)distribution_octave_least(octave)
			     : wide_to_double(distribution_key_least(key));
	c.high = d->is_coarse ? (double)distribution_octave_greatest(octave)
			      : wide_to_double(distribution_key_greatest(key));
	c.low = fmax(c.low, wide_to_double(distribution_percentile(d, 0)));
	c.high = fmin(c.high, wide_to_double(distribution_percentile(d, 1000)));
	c.grain = c.high - c.low + 1;
	return scaled(c, scale);
}

struct member {
	char text[96];
};

static struct member member_of(const char *part, const char *name)
{
	struct member m;
	text_format(m.text, sizeof(m.text), "%s%s%s", part, *part ? "." : "", name);
	return m;
}

static void put_percentiles(struct sheet *sheet, struct subject *to, const char *part,
			    const struct distribution *d, const char *units, double scale,
			    bool with_ends)
{
	if (!d || !d->count)
		return;
#define PUT(name, thousandths)                                                     \
	sheet_add(sheet, to, member_of(part, name).text, units,                    \
		  (thousandths) == 500 || (thousandths) == 990 ? 0 : FIGURE_MINOR, \
		  percentile(d, thousandths, scale));
	DISTRIBUTION_PERCENTILES(PUT)
	if (with_ends) {
		PUT("min", 0)
		PUT("max", 1000)
	}
}

static void put_total(struct sheet *sheet, struct subject *to, const char *units,
		      struct sheet_cell total)
{
	double seconds = sheet->spans_ns.items[sheet->spans_ns.count - 1] / (double)NS_PER_S;
	sheet_add(sheet, to, "total", units, FIGURE_ADDS_UP | FIGURE_TOTAL, total);
	if (seconds > 0)
		sheet_add(sheet, to, "rate", units, FIGURE_ADDS_UP | FIGURE_RATE,
			  scaled(total, 1 / seconds));
}

static void put_spans(struct sheet *sheet, struct subject *to, const char *part,
		      const struct distribution *d)
{
	sheet_add(sheet, to, member_of(part, "count").text, "", FIGURE_ADDS_UP,
		  figures_exact((double)d->count, 1));
	if (d->count)
		sheet_add(sheet, to, member_of(part, "mean").text, "ns", 0,
			  figures_exact((double)d->sum_ns / (double)d->count, 0));
	put_percentiles(sheet, to, part, d, "ns", 1, true);
}

void figures_put_spans(struct sheet *sheet, struct subject *to, const struct distribution *d)
{
	put_spans(sheet, to, "", d);
}

static bool is_time(const struct counter *c)
{
	return counter_is_timed(c) || c->residency;
}

static void put_sum(struct sheet *sheet, struct subject *to, const struct stream_series *s,
		    struct wide sum)
{
	bool is_ns = s->series.kind == SERIES_TIMING || s->counter->residency;
	struct sheet_cell total = figures_exact(wide_to_double(sum), 1);
	if (s->narrowed.why_inexact) {
		total.low = wide_to_double(s->narrowed.least);
		total.high = wide_to_double(s->narrowed.most);
		total.grain = total.high - total.low;
	}
	put_total(sheet, to, is_ns ? "ns" : s->counter->units,
		  scaled(total, is_ns ? 1 : s->counter->multiplier));
}

static void put_distribution(struct sheet *sheet, struct subject *to, const struct stream_series *s,
			     const struct distribution *d, struct wide sum)
{
	const struct counter *c = s->counter;
	if (s->series.kind == SERIES_TIMING) {
		figures_put_spans(sheet, to, d);
	} else if (c->histogram) {
		sheet_add(sheet, to, "count", "", FIGURE_ADDS_UP,
			  figures_exact(d ? (double)d->count : 0, 1));
		if (d && d->count && s->series.kind != SERIES_LEVEL)
			sheet_add(sheet, to, "mean", c->units, 0,
				  figures_exact(wide_to_double(sum) / (double)d->count *
							c->multiplier,
						0));
		put_percentiles(sheet, to, "", d, c->units, c->multiplier,
				s->series.kind != SERIES_LEVEL);
	}
}

static void put_level(struct sheet *sheet, struct subject *to, const struct rows *rows,
		      const struct stream_series *s)
{
	const struct total *t = totals_of(rows->totals, s->series.id, NO_CPU);
	double scale = s->counter->multiplier;
	if (!t->has_level)
		return;
	const struct {
		const char *member;
		double value;
	} all[] = { { "mean", totals_mean_over_time(rows->totals, s->series.id).value },
		    { "min", wide_to_double(scale < 0 ? t->max : t->min) },
		    { "max", wide_to_double(scale < 0 ? t->min : t->max) },
		    { "last", wide_to_double(t->last) } };
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		struct sheet_cell cell = figures_exact(all[i].value, i > 0);
		if (!i && verdict_has_binned_levels(rows->stream)) {
			cell.low = wide_to_double(t->min);
			cell.high = wide_to_double(t->max);
		}
		sheet_add(sheet, to, all[i].member, s->counter->units, i ? FIGURE_MINOR : 0,
			  scaled(cell, scale));
	}
}

static void put_main(struct sheet *sheet, struct subject *to, const struct rows *rows,
		     const struct stream_series *s, bool is_exact)
{
	const struct total *t = totals_of(rows->totals, s->series.id, NO_CPU);
	if (s->formula) {
		sheet_add(sheet, to, "value", s->counter->units, 0,
			  figures_exact(formulas_value(&rows->formulas, s, NO_CPU), 0));
		return;
	}
	if (s->series.kind == SERIES_LEVEL)
		put_level(sheet, to, rows, s);
	else
		put_sum(sheet, to, s, t->sum);
	if (is_exact)
		put_distribution(sheet, to, s, t->durations ? t->durations : t->values, t->sum);
}

/* Groups go by their names, since an address or a system call's number may differ next time. */
static struct subject *group_of(struct sheet *sheet, struct subject *whole,
				const struct stream_series *s, struct string_map *owners)
{
	const char *group = s->series.group, *name = s->series.group_name;
	if (!name)
		return sheet_group(sheet, whole, group);

	const struct string_entry *owner = string_map_find(owners, name);
	if (!owner)
		owner = string_map_put(owners, name, (uintptr_t)group);
	sheet->arena.failed |= !owner;
	if (!owner || !text_equal((const char *)(uintptr_t)owner->value, group))
		return sheet_group(sheet, whole, group);

	struct subject *subject = sheet_group(sheet, whole, name);
	if (subject && !subject->other_group)
		subject->other_group = arena_copy(&sheet->arena, group);
	return subject;
}

static void put_part(struct sheet *sheet, struct subject *to, const struct stream_series *s,
		     const struct total *t)
{
	sheet_add(sheet, to, s->series.part, s->series.kind == SERIES_TIMING ? "ns" : "",
		  FIGURE_ADDS_UP | FIGURE_MINOR, figures_exact(wide_to_double(t->sum), 1));
}

static double magnitude(const struct rows *rows, const struct stream_series *s)
{
	return fabs(wide_to_double(totals_of(rows->totals, s->series.id, NO_CPU)->sum));
}

static void put_series(struct sheet *sheet, struct subject *whole, const struct rows *rows,
		       const struct counter_rows *c, bool is_exact)
{
	struct string_map owners = { 0 };
	double all = 0;
	for (size_t i = 0; i < c->main_count; i++)
		all += magnitude(rows, c->series[i]);

	for (size_t i = 0; i < (is_exact ? c->series_count : c->main_count); i++) {
		const struct stream_series *s = c->series[i];
		const struct total *t = totals_of(rows->totals, s->series.id, NO_CPU);
		if (s->series.kind == SERIES_LOG ||
		    text_starts_with(s->series.part, PART_TO_PREFIX))
			continue;
		struct subject *to = *s->series.group ? group_of(sheet, whole, s, &owners) : whole;
		if (i >= c->main_count) {
			put_part(sheet, to, s, t);
			if (s->series.kind == SERIES_TIMING && t->durations)
				put_spans(sheet, to, s->series.part, t->durations);
			if (to != whole)
				put_part(sheet, whole, s, t);
			continue;
		}
		put_main(sheet, to, rows, s, is_exact);
		if (to && to != whole && rows_add_up(c)) {
			put_sum(sheet, whole, s, t->sum);
			to->size = fmax(to->size, all > 0 ? magnitude(rows, s) / all : 0);
		} else if (to && to != whole) {
			to->size = fmax(to->size, 1 / (double)c->main_count);
		}
	}
	string_map_free(&owners);

	if (is_exact && rows_add_up(c) && *c->series[0]->series.group) {
		struct distribution merged = render_merge_groups(rows, c);
		put_distribution(sheet, whole, c->series[0], &merged, rows_sum(rows, c, NO_CPU));
		distribution_free(&merged);
	}
}

/* A tracepoint that never fired has counted 0. A file that was never read has not. */
static bool has_values(const struct rows *rows, const struct counter_rows *c)
{
	const struct counter *counter = c->counter;
	if (!c->main_count)
		return counter->source == COUNTER_TRACE && counter_is_grouped(counter) &&
		       counter->class != COUNTER_ABSOLUTE && !counter->residency;
	for (size_t i = 0; i < c->main_count; i++)
		if (!series_is_polled_delta(c->series[i]) ||
		    totals_of(rows->totals, c->series[i]->series.id, NO_CPU)->count)
			return true;
	return false;
}

static bool reads_a_level(const struct expression *formula)
{
	for (size_t i = 0; formula && i < formula->steps.count; i++) {
		const struct counter *input = formula_input(&formula->steps.items[i]);
		if (input && input->class == COUNTER_ABSOLUTE)
			return true;
	}
	return false;
}

static void put_counter(struct sheet *sheet, const struct rows *rows, const struct counter_rows *c)
{
	const struct counter *counter = c->counter;
	if (text_equal(counter->id, LOST_EVENTS_COUNTER) ||
	    text_equal(counter->id, MARKERS_COUNTER))
		return;

	struct presence p = { .has_values = has_values(rows, c) };
	for (size_t i = 0; i < c->series_count; i++) {
		const struct narrowed *n = &c->series[i]->narrowed;
		p.hides_groups |= text_equal(c->series[i]->series.group, OTHER_GROUP);
		p.why_inexact = p.why_inexact ? p.why_inexact : n->why_inexact;
		if (n->why_inexact && i < c->main_count && (!n->has_bounds || !rows_add_up(c)))
			p.has_values = false;
	}
	bool is_exact = !p.why_inexact;
	if (c->main_count && formulas_is_estimate(rows->stream, c->series[0]))
		p.why_inexact = "it is an estimate, since events took turns on a PMU";
	if (c->main_count && reads_a_level(c->series[0]->formula) &&
	    verdict_has_binned_levels(rows->stream))
		p.why_inexact = "it reads the mean of a level that was kept in bins";
	if (!p.why_inexact)
		p.why_inexact = figures_why_inexact(rows->stream, false);

	struct buffer definition = { 0 };
	describe(&definition, counter);
	p.definition = buffer_text(&definition);
	p.has_only_totals = !is_exact;
	sheet->arena.failed |= definition.failed;
	struct subject *whole = sheet_whole(sheet, counter->id, p);
	buffer_free(&definition);

	if (p.has_values && !c->main_count) {
		put_total(sheet, whole, is_time(counter) ? "ns" : counter->units,
			  figures_exact(0, 0));
		if (counter_is_timed(counter) || counter->histogram)
			figures_put_spans(sheet, whole, &(struct distribution){ 0 });
	}
	if (p.has_values)
		put_series(sheet, whole, rows, c, is_exact);
}

void figures_put_counters(struct sheet *sheet, const struct rows *rows)
{
	for (size_t i = 0; i < rows->counters.count; i++)
		put_counter(sheet, rows, &rows->counters.items[i]);
	for (size_t i = 0; i < rows->inexact.count; i++)
		put_counter(sheet, rows, &rows->inexact.items[i]);
}

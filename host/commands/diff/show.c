/* A comparison as tables, JSON or folded stacks. */
#include <math.h>
#include <stdlib.h>

#include "host/commands/diff/comparison.h"
#include "host/commands/diff/markdown.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/text.h"

#define ONLY_SHOWN 8

/* Below this, a rate would only repeat its total's row. */
#define RATES_DIFFER_PERCENT 1

static const char *const side_names[] = { "before", "after" };

static const char *const verdict_names[CHANGE_VERDICTS] = {
	[CHANGE_REAL] = "changed",
	[CHANGE_UNTESTED] = "untested",
	[CHANGE_NOISE] = "noise",
	[CHANGE_NONE] = "same",
};

static size_t run_count(const struct diff_comparison *c, enum diff_side side)
{
	return comparison_end(c, side) - comparison_first(c, side);
}

static void fill_sides(const struct diff_comparison *c, struct table *t)
{
	table_column(t, TABLE_RIGHT, "SIDE");
	table_column(t, TABLE_RIGHT, "RUNS");
	table_column(t, TABLE_RIGHT, "DURATION");
	table_column(t, TABLE_LEFT, "CAPTURES");
	if (*c->part)
		table_column(t, TABLE_LEFT, "PART");
	for (enum diff_side side = BEFORE; side <= AFTER; side++) {
		size_t count = run_count(c, side);
		const struct diff_run *runs = &c->runs.items[comparison_first(c, side)];
		table_cell(t, "%s", side_names[side]);
		table_cell(t, "%zu", count);
		table_cell(t, "%s", sheet_show(comparison_span_ns(c, side), "ns").text);
		table_cell(t, "%s%s%s", runs->folder,
			   count > 2   ? " ... "
			   : count > 1 ? ", "
				       : "",
			   count > 1 ? runs[count - 1].folder : "");
		if (*c->part)
			table_cell(t, "%s", c->part);
	}
}

static void add_side(struct table *t, const struct spread *s, const char *units, bool with_spread)
{
	table_cell(t, "%s", sheet_show(s->mean, units).text);
	if (with_spread && s->runs > 1 && s->mean != 0)
		table_cell(t, "%s%%",
			   number_fixed(100 * spread_deviation(s) / fabs(s->mean), 1).text);
	else if (with_spread)
		table_cell(t, "-");
}

static bool is_on(const struct diff_comparison *c, const struct change *change, enum diff_side side)
{
	return sheet_has(change->figure->subject, comparison_first(c, side),
			 comparison_end(c, side));
}

static void add_change(const struct diff_comparison *c, const struct change *change,
		       struct table *t)
{
	const struct figure *f = change->figure;
	bool has_runs = c->runs.count > 2;
	if (!t->columns.count) {
		table_column(t, TABLE_LEFT, "FIGURE");
		for (enum diff_side side = BEFORE; side <= AFTER; side++) {
			table_column(t, TABLE_RIGHT, side == BEFORE ? "BEFORE" : "AFTER");
			if (has_runs)
				table_column(t, TABLE_RIGHT, "+-");
		}
		table_column(t, TABLE_RIGHT, "CHANGE");
		table_column(t, TABLE_RIGHT, "%s", "");
	}

	const char *units = sheet_shows_units(f->units) ? "" : f->units;
	const char *per = *f->units && f->flags & FIGURE_RATE ? "/s" : "";
	if (*units || *per)
		table_cell(t, "%s.%s (%s%s)", f->subject->label, f->member, units, per);
	else
		table_cell(t, "%s.%s", f->subject->label, f->member);
	for (enum diff_side side = BEFORE; side <= AFTER; side++)
		add_side(t, &change->sides[side], f->units, has_runs);
	double percent = sheet_change(change->sides[BEFORE].mean, change->sides[AFTER].mean);
	table_cell(t, "%s",
		   !is_on(c, change, BEFORE)  ? "new"
		   : !is_on(c, change, AFTER) ? "gone"
					      : sheet_show_change(percent).text);
	const char *verdict =
		change->verdict == CHANGE_UNTESTED ? "" : verdict_names[change->verdict];
	table_cell(t, "%s%s%s", verdict, *verdict && change->is_inexact ? ", " : "",
		   change->is_inexact ? "inexact" : "");
}

/* A rate that says no more than its total and the durations do. */
static bool is_idle_rate(const struct diff_comparison *c, const struct figure *f)
{
	const struct figure *total = sheet_figure(f->subject, "total");
	if (!(f->flags & FIGURE_RATE) || !total)
		return false;
	struct spread totals = { 0 };
	for (size_t i = 0; i < c->runs.count; i++)
		spread_add(&totals, sheet_cell(total, i).value, 0);
	return totals.least == totals.most ||
	       fabs(sheet_change(comparison_span_ns(c, BEFORE), comparison_span_ns(c, AFTER))) <
		       RATES_DIFFER_PERCENT;
}

static bool is_worth_a_row(const struct diff_comparison *c, const struct change *change)
{
	return change->verdict != CHANGE_NONE && !(change->figure->flags & FIGURE_MINOR) &&
	       !is_idle_rate(c, change->figure);
}

/* Returns the number of rows. */
static size_t fill_changes(const struct diff_comparison *c, uint64_t max_rows, struct table *t)
{
	size_t rows = 0;
	for (size_t i = 0; i < c->changes.count && (!max_rows || rows < max_rows); i++) {
		const struct change *change = &c->changes.items[i];
		if (max_rows && !is_worth_a_row(c, change))
			continue;
		add_change(c, change, t);
		rows++;
	}
	return rows;
}

static void print_summary(const struct diff_comparison *c, size_t rows)
{
	size_t counts[CHANGE_VERDICTS] = { 0 };
	for (size_t i = 0; i < c->changes.count; i++)
		counts[c->changes.items[i].verdict]++;
	if (!c->changes.count) {
		puts("\nThe two sides have no figure in common.");
		return;
	}
	printf("\nFigures: %s %s, %s within noise, %s the same.%s\n",
	       number_u64(counts[CHANGE_REAL] + counts[CHANGE_UNTESTED]).text,
	       c->runs.count > 2 ? "changed" : "different", number_u64(counts[CHANGE_NOISE]).text,
	       number_u64(counts[CHANGE_NONE]).text,
	       rows < c->changes.count - counts[CHANGE_NONE] ? " --rows 0 shows all." : "");
	if (c->runs.count == 2 && counts[CHANGE_UNTESTED])
		puts("One run a side cannot tell a change from chance; give several.");
}

static void fill_only(const struct diff_comparison *c, uint64_t max_rows, struct table *t)
{
	size_t most = c->only[BEFORE].count > c->only[AFTER].count ? c->only[BEFORE].count
								   : c->only[AFTER].count;
	size_t shown = max_rows && most > ONLY_SHOWN + 1 ? ONLY_SHOWN : most;
	if (!most)
		return;
	table_column(t, TABLE_LEFT, "ONLY BEFORE");
	table_column(t, TABLE_LEFT, "ONLY AFTER");
	for (size_t i = 0; i < shown + (shown < most); i++) {
		for (enum diff_side side = BEFORE; side <= AFTER; side++) {
			size_t count = c->only[side].count;
			if (i == shown && count > shown)
				table_cell(t, "(%s more)", number_u64(count - shown).text);
			else
				table_cell(t, "%s", i < count ? c->only[side].items[i]->label : "");
		}
	}
}

/* Standard error is no part of a job's summary, so there it is said again. */
static void fill_warnings(const struct diff_comparison *c, struct table *t)
{
	size_t count = c->warnings.count;
	for (size_t i = 0; i < count + c->limits.all.count; i++) {
		const struct limit *l = i < count ? NULL : &c->limits.all.items[i - count];
		if (l && (l->outcome == LIMIT_EXCEEDED || !*l->remark.text))
			continue;
		if (!t->columns.count)
			table_column(t, TABLE_LEFT, "WARNING");
		if (l)
			table_cell(t, "%s: %s", l->text, l->remark.text);
		else
			table_cell(t, "%s", c->warnings.items[i]);
	}
}

static void print_table(struct table *t, bool as_markdown)
{
	if (t->columns.count)
		putchar('\n');
	(as_markdown ? markdown_print_table : table_print)(t, stdout);
}

void comparison_print(const struct diff_comparison *c, uint64_t max_rows, bool as_markdown)
{
	struct table t = { 0 };
	fill_sides(c, &t);
	if (as_markdown) {
		/* The empty line before it parts it from what a summary already holds. */
		print_table(&t, true);
		limits_fill_table(&c->limits, true, &t);
		print_table(&t, true);
		fill_warnings(c, &t);
		print_table(&t, true);
	} else {
		table_print(&t, stdout);
	}
	size_t rows = fill_changes(c, max_rows, &t);
	print_table(&t, as_markdown);
	print_summary(c, rows);
	fill_only(c, max_rows, &t);
	print_table(&t, as_markdown);
	if (!as_markdown) {
		limits_fill_table(&c->limits, true, &t);
		print_table(&t, false);
	}
}

/* A count is written as one. */
static json_t *json_figure(double value)
{
	return value == floor(value) && fabs(value) <= 0x1p53 ? json_integer((json_int_t)value)
							      : json_double(value);
}

static json_t *side_json(const struct diff_comparison *c, const struct change *change,
			 enum diff_side side)
{
	json_t *object = json_object(), *runs = json_array();
	for (size_t i = comparison_first(c, side); i < comparison_end(c, side); i++) {
		struct sheet_cell cell = sheet_cell(change->figure, i);
		json_array_append_new(runs, cell.is_known ? json_figure(cell.value) : json_null());
	}
	json_put(object, "mean", json_figure(change->sides[side].mean));
	json_put(object, "deviation", json_double(spread_deviation(&change->sides[side])));
	json_put(object, "runs", runs);
	return object;
}

static json_t *change_json(const struct diff_comparison *c, const struct change *change)
{
	const struct figure *f = change->figure;
	struct buffer label = { 0 };
	buffer_printf(&label, "%s.%s", f->subject->label, f->member);
	if (label.failed)
		terminal_out_of_memory();

	json_t *object = json_object();
	json_put(object, "figure", json_text(buffer_text(&label)));
	json_put(object, "name", json_text(f->subject->name));
	json_put(object, "group", json_text(*f->subject->group ? f->subject->group : NULL));
	json_put(object, "member", json_text(f->member));
	json_put(object, "units", json_text(f->units));
	for (enum diff_side side = BEFORE; side <= AFTER; side++)
		json_put(object, side_names[side], side_json(c, change, side));
	json_put(object, "change_percent",
		 json_double(sheet_change(change->sides[BEFORE].mean, change->sides[AFTER].mean)));
	json_put(object, "verdict", json_string(verdict_names[change->verdict]));
	json_put(object, "inexact", json_boolean(change->is_inexact));
	buffer_free(&label);
	return object;
}

json_t *comparison_json(const struct diff_comparison *c)
{
	json_t *root = json_object(), *changes = json_array(), *warnings = json_array();
	for (size_t i = 0; i < c->changes.count; i++)
		json_array_append_new(changes, change_json(c, &c->changes.items[i]));
	for (size_t i = 0; i < c->warnings.count; i++)
		json_array_append_new(warnings, json_text(c->warnings.items[i]));

	for (enum diff_side side = BEFORE; side <= AFTER; side++)
		json_put(root, side_names[side], json_incref(c->captures[side]));
	json_put(root, "changes", changes);
	for (enum diff_side side = BEFORE; side <= AFTER; side++) {
		json_t *only = json_array();
		for (size_t i = 0; i < c->only[side].count; i++)
			json_array_append_new(only, json_text(c->only[side].items[i]->label));
		json_put(root, side == BEFORE ? "only_before" : "only_after", only);
	}
	json_put(root, "warnings", warnings);
	json_put(root, "limits", limits_json(&c->limits));
	return root;
}

static int compare_stacks(const void *left, const void *right)
{
	return strcmp(((const struct folded_stack *)left)->frames,
		      ((const struct folded_stack *)right)->frames);
}

void comparison_print_folded(struct diff_comparison *c)
{
	qsort(c->stacks.items, c->stacks.count, sizeof(*c->stacks.items), compare_stacks);
	for (size_t i = 0; i < c->stacks.count; i++) {
		fputs(c->stacks.items[i].frames, stdout);
		for (enum diff_side side = BEFORE; side <= AFTER; side++) {
			double mean = c->stacks.items[i].samples[side] / (double)run_count(c, side);
			printf(" %.*f", mean == floor(mean) ? 0 : 3, mean);
		}
		putchar('\n');
	}
}

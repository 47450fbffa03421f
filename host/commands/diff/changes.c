/* Which figures changed, which of those by more than chance, and in what order they matter. */
#include <math.h>
#include <stdlib.h>

#include "host/commands/diff/comparison.h"
#include "support/text.h"

/* That any row at all of a comparison of like with like is called a change. */
#define CHANCE 0.01

#define LEAST_SHARE_LISTED 0.01

/* False unless each side has a value. A run in which nothing was timed has no percentiles. */
static bool gather(const struct diff_comparison *c, struct change *change, bool *is_blurred)
{
	const struct figure *f = change->figure;
	for (size_t i = 0; i < c->runs.count; i++) {
		struct sheet_cell cell = sheet_cell(f, i);
		if (!cell.is_known)
			continue;
		spread_add(&change->sides[i >= c->before_count], cell.value, cell.grain);
		change->is_inexact |= f->subject->whole->in[i].why_inexact != NULL;
		*is_blurred |= cell.low < cell.high;
	}
	return change->sides[BEFORE].runs && change->sides[AFTER].runs && !f->has_mixed_units;
}

static bool add_change(struct diff_comparison *c, const struct figure *f)
{
	struct change change = { .figure = f, .verdict = CHANGE_UNTESTED };
	bool is_blurred = false;
	if (!gather(c, &change, &is_blurred))
		return true;

	const struct spread *a = &change.sides[BEFORE], *b = &change.sides[AFTER];
	double distance = fabs(b->mean - a->mean);
	if (distance == 0 && a->least == b->least && a->most == b->most)
		change.verdict = CHANGE_NONE;
	else if (spreads_overlap(a, b) || (is_blurred && distance <= a->grain + b->grain))
		change.verdict = CHANGE_NOISE;
	if (distance > 0)
		change.weight = f->subject->size * distance / fmax(fabs(a->mean), fabs(b->mean));
	return array_push(&c->changes, change);
}

static int compare_chances(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	return (a->chance > b->chance) - (a->chance < b->chance);
}

/* Benjamini and Hochberg's procedure, so that more rows give no more false alarms. */
static void test_changes(struct diff_comparison *c)
{
	struct change *all = c->changes.items;
	size_t rows = 0, real = 0;
	for (size_t i = 0; i < c->changes.count; i++) {
		rows += all[i].verdict != CHANGE_NONE;
		all[i].chance = 1;
		if (all[i].verdict == CHANGE_UNTESTED)
			all[i].chance = fmin(
				1, spread_chance(&all[i].sides[BEFORE], &all[i].sides[AFTER], 0));
	}
	qsort(all, c->changes.count, sizeof(*all), compare_chances);
	for (size_t rank = 1; rank <= rows; rank++)
		if (all[rank - 1].chance * (double)rows <= CHANCE * (double)rank)
			real = rank;
	for (size_t i = 0; i < c->changes.count; i++)
		if (all[i].verdict == CHANGE_UNTESTED)
			all[i].verdict = i < real ? CHANGE_REAL : CHANGE_NOISE;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	if (a->verdict != b->verdict)
		return a->verdict < b->verdict ? -1 : 1;
	/* Weights that differ only by rounding keep the order of their names. */
	float x = (float)a->weight, y = (float)b->weight;
	if (x != y)
		return x > y ? -1 : 1;
	int order = strcmp(a->figure->subject->label, b->figure->subject->label);
	return order ? order : strcmp(a->figure->member, b->figure->member);
}

static int compare_subjects(const void *left, const void *right)
{
	const struct subject *a = *(const struct subject *const *)left;
	const struct subject *b = *(const struct subject *const *)right;
	return a->size != b->size ? (a->size > b->size ? -1 : 1) : strcmp(a->label, b->label);
}

static bool is_on(const struct diff_comparison *c, const struct subject *s, enum diff_side side)
{
	return sheet_has(s, comparison_first(c, side), comparison_end(c, side));
}

/* The groups of a counter that the other side lacks go without saying, and so do stray samples. */
static bool note_absence(struct diff_comparison *c, const struct subject *s, enum diff_side side)
{
	enum diff_side other = side == BEFORE ? AFTER : BEFORE;
	if (text_equal(s->name, SUBJECT_FUNCTION) && s->size < LEAST_SHARE_LISTED)
		return true;
	return is_on(c, s, other) || (s != s->whole && !is_on(c, s->whole, other)) ||
	       array_push(&c->only[side], s);
}

int comparison_find_changes(struct diff_comparison *c, struct error *err)
{
	for (size_t i = 0; i < c->sheet.subjects.count; i++) {
		const struct subject *s = c->sheet.subjects.items[i];
		if (!note_absence(c, s, BEFORE) || !note_absence(c, s, AFTER))
			return error_no_memory(err);
		for (const struct figure *f = s->figures; f; f = f->next)
			if (!add_change(c, f))
				return error_no_memory(err);
	}
	if (c->changes.count && c->runs.count > 2)
		test_changes(c);
	if (c->changes.count)
		qsort(c->changes.items, c->changes.count, sizeof(struct change), compare_changes);
	for (enum diff_side side = BEFORE; side <= AFTER; side++)
		if (c->only[side].count)
			qsort(c->only[side].items, c->only[side].count,
			      sizeof(const struct subject *), compare_subjects);
	return 0;
}

/* Whether a limit was kept. It is, only if every value that the figure could have keeps it. */
#include <math.h>

#include "host/commands/report/fail_if.h"
#include "host/results/spread.h"
#include "support/text.h"

/* A limit is one question that was asked beforehand, so it needs no allowance for many rows. */
#define CHANCE 0.05

/* So that 1.1 is not more than 10% above 1 merely because doubles round. */
#define ROUNDING 1e-14

struct range {
	double low;
	double high;
};

struct limit_trial {
	struct limit *limit;
	const struct sheet *sheet;
	size_t before_count;
	size_t column;
	double bound; /* in the figure's units */
	struct error *why;
};

/* The runs of one side, and the range of their mean. */
struct side {
	struct spread spread;
	struct range range;
};

static int refuse_subject(const struct limit_trial *t, const struct expression_step *step)
{
	const struct subject *whole = sheet_find(t->sheet, step->name, NULL);
	struct suggestion s = { .word = whole ? step->group : step->name };
	for (size_t i = 0; i < t->sheet->subjects.count; i++) {
		const struct subject *other = t->sheet->subjects.items[i];
		if (whole ? other->whole == whole && *other->group : !*other->group)
			suggestion_offer(&s, whole ? other->group : other->name);
	}
	error_format(t->why, 0, "there is no %s", step->name);
	if (whole)
		error_append(t->why, "[%s]", step->group);
	if (*s.best)
		error_append(t->why, "; did you mean %s?", s.best);
	return -ENOENT;
}

static int check_columns(const struct limit_trial *t, const struct subject *subject, size_t first,
			 size_t end)
{
	for (size_t i = first; i < end; i++) {
		const struct presence *p = &subject->whole->in[i];
		const char *source = t->sheet->sources.items[i];
		if (p->why_inexact)
			return error_set(t->why, EDOM, "%s is inexact in %s: %s", subject->name,
					 source, p->why_inexact);
		if (!p->has_values)
			return error_set(t->why, ENOENT, "%s has no %s%s", source,
					 p->is_there ? "values of " : "", subject->name);
		if (p->hides_groups && !subject->in[i].is_there)
			return error_set(t->why, ENOENT, "%s has no %s", source, subject->label);
	}
	if (!sheet_has(subject, first, end))
		return error_set(t->why, ENOENT, "%s%s has no %s", t->sheet->sources.items[first],
				 end - first > 1 ? ", like the rest of its side," : "",
				 subject->label);
	return 0;
}

static int check_subject(const struct limit_trial *t, const struct subject *subject)
{
	int rc = t->limit->is_change ? check_columns(t, subject, 0, t->before_count) : 0;
	return rc < 0 ? rc : check_columns(t, subject, t->before_count, t->sheet->column_count);
}

static int look_up(const struct limit_trial *t, struct expression_step *step)
{
	const struct subject *whole = sheet_find(t->sheet, step->name, NULL);
	const struct subject *subject = sheet_find(t->sheet, step->name, step->group);
	int rc = whole ? check_subject(t, whole) : 0;
	if (rc == 0)
		rc = subject ? check_subject(t, subject) : refuse_subject(t, step);
	if (rc < 0 || !subject)
		return rc;

	const struct figure *figure = sheet_figure(subject, step->member);
	step->meaning = figure;
	if (figure && figure->has_mixed_units)
		return error_set(t->why, EDOM, "the captures have %s in different units",
				 subject->label);
	if (figure)
		return 0;
	error_format(t->why, 0, "%s has no %s", subject->label,
		     step->member ? step->member : "value");
	for (figure = subject->figures; figure; figure = figure->next)
		error_append(t->why, "%s %s", figure == subject->figures ? "; it has" : ",",
			     figure->member);
	if (!subject->figures && subject == whole)
		error_append(t->why, " of its own; if it has groups, name one in [ ]");
	return -ENOENT;
}

/* 0 for what is no time. */
static double nanoseconds_in(const char *units)
{
	static const struct {
		const char *units;
		double ns;
	} times[] = {
		{ "ns", 1 }, { "us", 1e3 }, { "\xc2\xb5s", 1e3 }, { "ms", 1e6 }, { "s", 1e9 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(times); i++)
		if (text_equal(units, times[i].units))
			return times[i].ns;
	return 0;
}

int limits_power_of_time(const struct expression *e)
{
	int stack[EXPRESSION_LIMIT_STEPS + 2] = { 0 }, *top = stack + 1;
	for (size_t i = 0; i < e->steps.count; i++) {
		const struct expression_step *step = &e->steps.items[i];
		const struct figure *f = step->meaning;
		if (step->code <= EXPRESSION_ELAPSED) {
			*++top = step->is_time || step->code == EXPRESSION_ELAPSED ||
				 (f && nanoseconds_in(f->units) > 0);
		} else if (step->code != EXPRESSION_NEGATE) {
			int b = *top--;
			/* A bare number that is added to a time is one too. */
			*top = step->code == EXPRESSION_MULTIPLY ? *top + b
			       : step->code == EXPRESSION_DIVIDE ? *top - b
			       : *top				 ? *top
								 : b;
		}
	}
	return *top;
}

/* The units of arithmetic are the user's business, unless 2ms would plainly be misread. */
static int settle_units(struct limit_trial *t)
{
	struct limit *l = t->limit;
	const struct expression *e = &l->figure;
	const struct figure *only = e->steps.count == 1 ? e->steps.items[0].meaning : NULL;
	l->units = only ? only->units : l->is_time && limits_power_of_time(e) == 1 ? "ns" : "";
	if (l->is_percent && !l->is_change && !text_equal(l->units, "%"))
		return error_set(t->why, EDOM,
				 "it is no percentage; for a change, write a sign, as in +10%%");
	if (!l->is_time)
		return 0;
	if (nanoseconds_in(l->units) == 0)
		return error_set(t->why, EDOM, "the limit is a time, and the figure is not");
	t->bound /= nanoseconds_in(l->units);
	for (size_t i = 0; !only && i < e->steps.count; i++) {
		const struct figure *f = e->steps.items[i].meaning;
		if (f && nanoseconds_in(f->units) > 1)
			return error_set(t->why, EDOM, "%s is in %s; write the limit with no unit",
					 f->subject->label, f->units);
	}
	return 0;
}

static double read_value(void *context, const struct expression_step *name)
{
	struct sheet_cell cell = sheet_cell(name->meaning, ((struct limit_trial *)context)->column);
	return cell.is_known ? cell.value : NAN;
}

static struct range around(double a, double b, double c, double d)
{
	return (struct range){ fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d)) };
}

static struct range combine(enum expression_code code, struct range a, struct range b)
{
	switch (code) {
	case EXPRESSION_ADD:
		return (struct range){ a.low + b.low, a.high + b.high };
	case EXPRESSION_SUBTRACT:
		return (struct range){ a.low - b.high, a.high - b.low };
	case EXPRESSION_MULTIPLY:
		return around(a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high);
	case EXPRESSION_DIVIDE:
		if (b.low <= 0 && b.high >= 0)
			return (struct range){ -INFINITY, INFINITY };
		return around(a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high);
	case EXPRESSION_MIN:
		return (struct range){ fmin(a.low, b.low), fmin(a.high, b.high) };
	default:
		return (struct range){ fmax(a.low, b.low), fmax(a.high, b.high) };
	}
}

static struct range range_of(const struct limit_trial *t)
{
	struct range stack[EXPRESSION_LIMIT_STEPS + 2] = { 0 }, *top = stack + 1;
	for (size_t i = 0; i < t->limit->figure.steps.count; i++) {
		const struct expression_step *step = &t->limit->figure.steps.items[i];
		double span_ns = t->sheet->spans_ns.items[t->column];
		if (step->code == EXPRESSION_NAME) {
			struct sheet_cell cell = sheet_cell(step->meaning, t->column);
			*++top = (struct range){ cell.low, cell.high };
		} else if (step->code == EXPRESSION_NUMBER) {
			*++top = (struct range){ step->number, step->number };
		} else if (step->code == EXPRESSION_ELAPSED) {
			*++top = (struct range){ span_ns, span_ns };
		} else if (step->code == EXPRESSION_NEGATE) {
			*top = (struct range){ -top->high, -top->low };
		} else {
			top--;
			*top = combine(step->code, top[0], top[1]);
		}
	}
	return *top;
}

static int read_side(struct limit_trial *t, size_t first, size_t end, struct side *side)
{
	*side = (struct side){ 0 };
	for (t->column = first; t->column < end; t->column++) {
		double value = expression_value(&t->limit->figure,
						t->sheet->spans_ns.items[t->column], read_value, t);
		if (isnan(value))
			return error_set(t->why, EDOM,
					 "it has no value in %s: nothing was measured, or it "
					 "divides by zero",
					 t->sheet->sources.items[t->column]);
		struct range range = range_of(t);
		spread_add(&side->spread, value, 0);
		side->range.low += range.low;
		side->range.high += range.high;
	}
	side->range.low /= (double)(end - first);
	side->range.high /= (double)(end - first);
	return 0;
}

/* `scale` is the size of the numbers from which the value was worked out. */
static bool exceeds(const struct limit_trial *t, double value, double scale)
{
	if (fabs(value - t->bound) <= ROUNDING * (fabs(t->bound) + scale))
		return t->limit->or_equal;
	return (value > t->bound) == t->limit->is_upper;
}

static enum limit_outcome outcome_of(const struct limit_trial *t, struct range r, double scale)
{
	if (isnan(r.high - r.low) && r.low != r.high)
		return LIMIT_UNDECIDED;
	bool low = exceeds(t, r.low, scale), high = exceeds(t, r.high, scale);
	return low != high ? LIMIT_UNDECIDED : low ? LIMIT_EXCEEDED : LIMIT_KEPT;
}

static struct number show(const struct limit_trial *t, double value)
{
	const struct limit *l = t->limit;
	return l->is_change && l->is_percent ? sheet_show_change(value)
					     : sheet_show(value, l->units);
}

/* It holds for every run, and so is decided by the worst. */
static void judge_values(struct limit_trial *t)
{
	struct limit *l = t->limit;
	struct error doubt = { "" };
	bool is_exceeded = false;
	for (size_t i = t->before_count; i < t->sheet->column_count; i++) {
		const char *source = t->sheet->sources.items[i];
		struct side run;
		if (read_side(t, i, i + 1, &run) < 0)
			return;
		double value = run.spread.mean;
		l->after = l->is_upper ? fmax(l->after, value) : fmin(l->after, value);

		enum limit_outcome outcome = outcome_of(t, run.range, 0);
		if (outcome == LIMIT_UNDECIDED)
			error_format(&doubt, 0, "in %s it is only known to lie between %s and %s",
				     source, show(t, run.range.low).text,
				     show(t, run.range.high).text);
		if (outcome == LIMIT_EXCEEDED && (!is_exceeded || value == l->after))
			error_format(t->why, 0, "it is %s in %s", show(t, value).text, source);
		is_exceeded |= outcome == LIMIT_EXCEEDED;
	}
	l->outcome = is_exceeded ? LIMIT_EXCEEDED : *doubt.text ? LIMIT_UNDECIDED : LIMIT_KEPT;
	if (!is_exceeded)
		*t->why = doubt;
}

static struct range range_of_change(const struct limit *l, struct range a, struct range b)
{
	if (!l->is_percent)
		return combine(EXPRESSION_SUBTRACT, b, a);
	if (a.low < 0 && a.high >= 0)
		return (struct range){ -INFINITY, INFINITY };
	return around(sheet_change(a.low, b.low), sheet_change(a.low, b.high),
		      sheet_change(a.high, b.low), sheet_change(a.high, b.high));
}

static void judge_change(struct limit_trial *t)
{
	struct limit *l = t->limit;
	struct side a, b;
	if (read_side(t, 0, t->before_count, &a) < 0 ||
	    read_side(t, t->before_count, t->sheet->column_count, &b) < 0)
		return;
	l->before = a.spread.mean;
	l->after = b.spread.mean;

	struct range change = range_of_change(l, a.range, b.range);
	double allowed = l->is_percent ? fabs(l->before) * t->bound / 100 : t->bound;
	l->outcome = outcome_of(t, change, l->is_percent ? 100 : fabs(l->before));
	if (l->outcome == LIMIT_UNDECIDED) {
		error_format(t->why, 0, "the change is only known to lie between %s and %s",
			     show(t, change.low).text, show(t, change.high).text);
	} else if (l->outcome == LIMIT_KEPT) {
		if (spread_chance(&a.spread, &b.spread, allowed) > CHANCE &&
		    a.spread.squares + b.spread.squares > 0)
			error_format(t->why, 0,
				     "the means keep it, but the runs vary enough to hide a change "
				     "of that size");
	} else if (!exceeds(t, 0, 0) && spreads_overlap(&a.spread, &b.spread) &&
		   spread_chance(&a.spread, &b.spread, 0) > CHANCE) {
		l->outcome = LIMIT_UNDECIDED;
		error_format(t->why, 0,
			     "the means exceed it, but their change is within the runs' noise; "
			     "record more runs, or quieter ones");
	} else {
		error_format(t->why, 0, "it went from %s to %s",
			     sheet_show(l->before, l->units).text,
			     sheet_show(l->after, l->units).text);
	}
}

void limits_judge(struct limits *limits, const struct sheet *sheet, size_t before_count)
{
	for (size_t i = 0; i < limits->all.count; i++) {
		struct limit *l = &limits->all.items[i];
		struct limit_trial t = { l, sheet, before_count, 0, l->bound, &l->remark };
		l->before = l->after = NAN;
		int rc = 0;
		for (size_t j = 0; rc == 0 && j < l->figure.steps.count; j++)
			if (l->figure.steps.items[j].code == EXPRESSION_NAME)
				rc = look_up(&t, &l->figure.steps.items[j]);
		if (rc == 0 && settle_units(&t) == 0)
			(l->is_change ? judge_change : judge_values)(&t);
	}
}

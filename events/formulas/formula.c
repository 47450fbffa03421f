#include "events/formulas/formula.h"

#include <stdlib.h>
#include <strings.h>

#include "events/catalogue/group_by.h"
#include "support/sink.h"

struct compilation {
	struct expression *out;
	formula_finder *find;
	const void *context;
	const char *unknown;
	struct error *err;
	const struct counter *path[EXPRESSION_LIMIT_DEPTH]; /* the formulas being written out */
	size_t depth;
};

static int scale(struct compilation *c, double factor)
{
	if (factor == 1)
		return 0;
	int rc = expression_push(
		c->out, (struct expression_step){ .code = EXPRESSION_NUMBER, .number = factor },
		c->err);
	return rc < 0 ? rc
		      : expression_push(c->out,
					(struct expression_step){ .code = EXPRESSION_MULTIPLY },
					c->err);
}

static int check_use(const struct expression_step *step, const struct counter *input,
		     struct error *err)
{
	if (input->class == COUNTER_ACTIVITY || input->derived)
		return error_set(err, EINVAL, "%s has no values to use: Streamline derives it",
				 input->id);
	if (strcasecmp(input->id, LOST_EVENTS_COUNTER) == 0)
		return error_set(err, EINVAL, "%s is about the capture, and is no input",
				 input->id);
	if (input->formula && (step->group || step->member))
		return error_set(err, EINVAL, "%s is a formula, and can only be used whole",
				 input->id);
	if (step->group && !counter_is_grouped(input))
		return error_set(err, EINVAL, "%s has no groups; leave out [%.100s]", input->id,
				 step->group);
	if (step->member && strcasecmp(step->member, "count") != 0)
		return error_set(err, EINVAL,
				 "%s has no .%.100s; a name alone is the total, and .count is the "
				 "number of spans",
				 input->id, step->member);
	if (step->member && !counter_is_timed(input))
		return error_set(err, EINVAL, "%s has no spans to count; leave out .count",
				 input->id);
	return 0;
}

static int write_out(struct compilation *c, const struct counter *derived);

static int add_name(struct compilation *c, struct expression_step step)
{
	const struct counter *input = c->find(c->context, step.name);
	if (!input) {
		c->unknown = arena_copy(&c->out->texts, step.name);
		return error_set(c->err, ENOENT, "there is no counter called %.200s", step.name);
	}
	int rc = check_use(&step, input, c->err);
	if (rc < 0)
		return rc;
	if (input->formula)
		return write_out(c, input);

	step.meaning = input;
	step.name = input->id;
	step.group = arena_copy(&c->out->texts, step.group);
	step.member = step.member ? "count" : NULL;
	rc = expression_push(c->out, step, c->err);
	return rc < 0 || counter_is_timed(input) ? rc : scale(c, input->multiplier);
}

static int check_path(const struct compilation *c, const struct counter *derived)
{
	for (size_t i = 0; i < c->depth; i++) {
		if (c->path[i] != derived)
			continue;
		int rc = error_set(c->err, ELOOP, "it goes round in a cycle: ");
		for (; i < c->depth; i++)
			error_append(c->err, "%s needs ", c->path[i]->id);
		error_append(c->err, "%s", derived->id);
		return rc;
	}
	if (c->depth == ARRAY_SIZE(c->path))
		return error_set(c->err, E2BIG, "formulas use each other more than %zu deep",
				 c->depth);
	if (derived->fault)
		return error_set(c->err, EINVAL, "%s is faulty: %s", derived->id, derived->fault);
	return 0;
}

static int write_out(struct compilation *c, const struct counter *derived)
{
	int rc = check_path(c, derived);
	if (rc < 0)
		return rc;

	struct expression own = { 0 };
	c->path[c->depth++] = derived;
	rc = expression_parse(&own, derived->formula, NULL, c->err);
	for (size_t i = 0; rc == 0 && i < own.steps.count; i++)
		rc = own.steps.items[i].code == EXPRESSION_NAME
			     ? add_name(c, own.steps.items[i])
			     : expression_push(c->out, own.steps.items[i], c->err);
	c->depth--;
	expression_free(&own);
	return rc < 0 ? rc : scale(c, derived->multiplier);
}

int formula_compile(struct expression *out, const struct counter *derived, formula_finder *find,
		    const void *context, const char **unknown, struct error *err)
{
	struct compilation c = { .out = out, .find = find, .context = context, .err = err };
	int rc = write_out(&c, derived);
	if (unknown)
		*unknown = c.unknown;
	if (rc < 0)
		error_prefix(err, "formula");
	return rc;
}

/* The parts of a group's label. */
static size_t count_keys(const struct counter *c)
{
	struct group_by by;
	group_by_read(&by, c->group_by, NULL);
	return by.count + (c->meter != METER_FROM_ATTRIBUTES) + c->residency;
}

bool formula_follows_groups(const struct expression *e, const struct counter *input)
{
	bool follows = false;
	for (size_t i = 0; i < e->steps.count; i++) {
		const struct counter *other = formula_input(&e->steps.items[i]);
		if (!other || !counter_is_grouped(other))
			continue;
		/* A named group beside the whole is a share of it, and means nothing group by
		 * group. */
		if (e->steps.items[i].group)
			return false;
		/* Labels of unequal numbers of keys never meet. */
		if (count_keys(other) != count_keys(input))
			return false;
		follows |= other == input;
	}
	return follows;
}

bool formula_names_group(const char *word, const char *group, const char *group_name)
{
	return strcasecmp(word, group) == 0 || (group_name && strcasecmp(word, group_name) == 0);
}

static void free_formula(struct formula *f)
{
	expression_free(&f->expression);
	free(f);
}

int formula_set_add(struct formula_set *set, const struct counter *derived, formula_finder *find,
		    const void *context, struct error *err)
{
	struct formula *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(err);

	f->counter = derived;
	int rc = formula_compile(&f->expression, derived, find, context, NULL, err);
	for (size_t i = 0; rc == 0 && i < f->expression.steps.count; i++) {
		const struct counter *input = formula_input(&f->expression.steps.items[i]);
		if (input && !map_put(&set->inputs, (uintptr_t)input, 0))
			rc = error_no_memory(err);
	}
	if (rc == 0 && !array_push(&set->formulas, f))
		rc = error_no_memory(err);
	if (rc < 0) {
		free_formula(f);
		error_prefix(err, "%s", derived->id);
		return rc;
	}
	return map_put(&set->places, (uintptr_t)derived, set->formulas.count - 1)
		       ? 0
		       : error_no_memory(err);
}

void formula_set_free(struct formula_set *set)
{
	for (size_t i = 0; i < set->formulas.count; i++)
		free_formula(set->formulas.items[i]);
	free(set->formulas.items);
	map_free(&set->places);
	map_free(&set->inputs);
}

/* formula.h: the `formula` of a derived_ counter, with its names looked up. */
#pragma once

#include "events/catalogue/counter.h"
#include "support/expression.h"
#include "support/map.h"

/* What a plain client's integers are worth. */
#define FORMULA_PLAIN_MULTIPLIER "0.000001"
#define FORMULA_PLAIN_UNITS 1e6

/* In any letter case; NULL if there is none. */
typedef const struct counter *formula_finder(const void *context, const char *name);

/*
 * Other formulas are written out, and every multiplier is a step, so each name is a counter that is
 * collected, and stands for its raw values. -ENOENT if a name is unknown; *unknown, unless it is
 * NULL, then points into `out`. Call expression_free() whatever the result.
 */
int formula_compile(struct expression *out, const struct counter *derived, formula_finder *find,
		    const void *context, const char **unknown, struct error *err);

/* The counter that a step reads, or NULL. */
static inline const struct counter *formula_input(const struct expression_step *step)
{
	return step->meaning;
}

/* Whether the formula has a value for each group of this counter. */
bool formula_follows_groups(const struct expression *e, const struct counter *input);

/* Whether the GROUP of NAME[GROUP] is this label or this name, which may be NULL. */
bool formula_names_group(const char *word, const char *group, const char *group_name);

struct formula {
	const struct counter *counter;
	struct expression expression;
};

/* The formulas of one capture. All zero is empty. */
struct formula_set {
	ARRAY(struct formula *) formulas;
	struct map places; /* from a counter's address to its index in `formulas` */
	struct map inputs; /* by the counter's address */
};

int formula_set_add(struct formula_set *set, const struct counter *derived, formula_finder *find,
		    const void *context, struct error *err);
void formula_set_free(struct formula_set *set);

/* NULL if the counter is not in the set. */
static inline const struct expression *formula_set_find(const struct formula_set *set,
							const struct counter *counter)
{
	const uint64_t *place = map_find(&set->places, (uintptr_t)counter);
	return place ? &set->formulas.items[*place]->expression : NULL;
}

static inline bool formula_set_reads(const struct formula_set *set, const struct counter *counter)
{
	return map_find(&set->inputs, (uintptr_t)counter);
}

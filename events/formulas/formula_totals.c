#include "events/formulas/formula_totals.h"

#include <math.h>
#include <stdlib.h>

#include "support/buffer.h"
#include "support/text.h"

struct input_cell {
	struct wide sum; /* for a level, of each value times the nanoseconds that it held */
	uint64_t count;	 /* of spans; for a level, the nanoseconds in which it was known */
	bool has_level;
	struct wide level;
	uint64_t since_ns;
};

struct input_series {
	const struct counter *counter;
	const char *group;
	const char *group_name; /* "" if it has none */
	bool is_level;
	bool is_unsigned;
	unsigned cell_count;
	struct input_cell cells[]; /* one for each CPU, if it has CPUs */
};

void formula_totals_free(struct formula_totals *t)
{
	for (size_t i = 0; i < t->inputs.count; i++)
		free(t->inputs.items[i]);
	free(t->inputs.items);
	map_free(&t->by_id);
	string_map_free(&t->by_name);
}

static struct buffer name_of(const struct counter *counter, const char *group)
{
	struct buffer name = { 0 };
	buffer_printf(&name, "%s%c%s", counter->id, '\0', group);
	return name;
}

bool formula_totals_watch(struct formula_totals *t, const struct series *series,
			  const struct counter *counter)
{
	if (*series->part)
		return true;

	bool is_level = series->kind == SERIES_LEVEL;
	bool has_cpus = is_level ? counter->per_cpu : counter_has_cpus(counter);
	unsigned cell_count = has_cpus ? t->cpu_count : 1;
	struct buffer name = name_of(counter, series->group);
	const struct string_entry *named =
		name.failed ? NULL
			    : string_map_put_bytes(&t->by_name, name.data, name.length,
						   t->inputs.count);
	buffer_free(&name);

	const char *group_name = series->group_name ? series->group_name : "";
	size_t name_bytes = strlen(group_name) + 1;
	struct input_series *s =
		calloc(1, sizeof(*s) + cell_count * sizeof(s->cells[0]) + name_bytes);
	if (!named || !s || !array_push(&t->inputs, s)) {
		free(s);
		return false;
	}
	s->counter = counter;
	s->group = named->key + strlen(named->key) + 1;
	s->group_name = memcpy(&s->cells[cell_count], group_name, name_bytes);
	s->is_level = is_level;
	s->is_unsigned = series->is_unsigned;
	s->cell_count = cell_count;
	return map_put(&t->by_id, series->id, t->inputs.count - 1);
}

static size_t input_bytes(const struct input_series *s)
{
	return sizeof(*s) + s->cell_count * sizeof(s->cells[0]);
}

bool formula_totals_copy(struct formula_totals *copy, const struct formula_totals *t)
{
	while (copy->inputs.count < t->inputs.count) {
		struct input_series *s = malloc(input_bytes(t->inputs.items[copy->inputs.count]));
		if (!s || !array_push(&copy->inputs, s)) {
			free(s);
			return false;
		}
	}
	for (size_t i = 0; i < t->inputs.count; i++)
		memcpy(copy->inputs.items[i], t->inputs.items[i], input_bytes(t->inputs.items[i]));

	for (size_t i = 0; i < t->by_name.entries.count; i++) {
		const struct string_entry *e = t->by_name.entries.items[i];
		if (i < copy->by_name.entries.count)
			copy->by_name.entries.items[i]->value = e->value;
		else if (!string_map_put_bytes(&copy->by_name, e->key, e->length, e->value))
			return false;
	}
	copy->from_ns = t->from_ns;
	return true;
}

const struct counter *formula_totals_input(const struct formula_totals *t, size_t index,
					   const char **group, const char **group_name)
{
	*group_name = t->inputs.items[index]->group_name;
	*group = t->inputs.items[index]->group;
	return t->inputs.items[index]->counter;
}

static struct input_series *find_series(const struct formula_totals *t, uint32_t id)
{
	const uint64_t *index = map_find(&t->by_id, id);
	return index ? t->inputs.items[*index] : NULL;
}

uint64_t formula_totals_place_ns(const struct formula_totals *t, const struct sample *sample)
{
	const struct input_series *s = find_series(t, sample->series);
	if (!s)
		return UINT64_MAX;
	return sample->time_ns - (s->counter->class == COUNTER_DELTA && sample->time_ns);
}

static void hold(const struct formula_totals *t, struct input_cell *cell, uint64_t until_ns)
{
	uint64_t since_ns = cell->since_ns > t->from_ns ? cell->since_ns : t->from_ns;
	if (cell->has_level && until_ns > since_ns) {
		wide_add(&cell->sum, wide_multiply(cell->level, until_ns - since_ns));
		cell->count += until_ns - since_ns;
	}
}

void formula_totals_put(struct formula_totals *t, uint32_t series, uint32_t cpu, struct wide sum,
			uint64_t count)
{
	struct input_series *s = find_series(t, series);
	if (!s)
		return;
	struct input_cell *cell = &s->cells[cpu < s->cell_count ? cpu : 0];
	wide_add(&cell->sum, sum);
	cell->count += count;
}

void formula_totals_add(struct formula_totals *t, const struct sample *sample, uint64_t count)
{
	struct input_series *s = find_series(t, sample->series);
	if (!s)
		return;

	struct input_cell *cell = &s->cells[sample->cpu < s->cell_count ? sample->cpu : 0];
	struct wide value = wide_from(sample->value, s->is_unsigned);
	if (!s->is_level) {
		if (formula_totals_place_ns(t, sample) >= t->earliest_ns)
			formula_totals_put(t, sample->series, sample->cpu, value, count);
	} else if (sample->time_ns >= cell->since_ns) {
		hold(t, cell, sample->time_ns);
		cell->has_level = true;
		cell->level = value;
		cell->since_ns = sample->time_ns;
	}
}

void formula_totals_restart(struct formula_totals *t, uint64_t from_ns)
{
	t->from_ns = from_ns;
	for (size_t i = 0; i < t->inputs.count; i++) {
		for (unsigned cpu = 0; cpu < t->inputs.items[i]->cell_count; cpu++) {
			t->inputs.items[i]->cells[cpu].sum = wide_from_u64(0);
			t->inputs.items[i]->cells[cpu].count = 0;
		}
	}
}

struct formula_question {
	const struct formula_totals *totals;
	const struct expression *formula;
	const char *group;
	uint32_t cpu;
	uint64_t to_ns;
	double elapsed_ns;
};

static void add_cells(const struct formula_question *q, const struct input_series *s,
		      struct input_cell *all)
{
	bool is_one = q->cpu < s->cell_count && s->cell_count > 1;
	for (unsigned cpu = is_one ? q->cpu : 0; cpu < (is_one ? q->cpu + 1 : s->cell_count);
	     cpu++) {
		struct input_cell cell = s->cells[cpu];
		hold(q->totals, &cell, q->to_ns);
		wide_add(&all->sum, cell.sum);
		all->count += cell.count;
	}
}

/* NULL if there is none. Sets *failed if memory runs out. */
static const struct input_series *find_group(const struct formula_totals *t,
					     const struct counter *counter, const char *group,
					     bool *failed)
{
	struct buffer name = name_of(counter, group);
	const struct string_entry *exact =
		name.failed ? NULL : string_map_find_bytes(&t->by_name, name.data, name.length);
	*failed |= name.failed;
	buffer_free(&name);
	return exact && exact->value < t->inputs.count ? t->inputs.items[exact->value] : NULL;
}

/* Whether a group that the counter lacks may be in its `other`. */
static bool has_overflowed(const struct formula_question *q, const struct counter *counter)
{
	bool failed = false;
	struct input_cell all = { 0 };
	const struct input_series *rest = find_group(q->totals, counter, OTHER_GROUP, &failed);
	if (rest)
		add_cells(q, rest, &all);
	return failed || all.sum.low || all.sum.high;
}

static bool lacks_a_group_of_another_input(const struct formula_question *q,
					   const struct counter *counter)
{
	bool lacks = false;
	for (size_t i = 0; !lacks && i < q->totals->inputs.count; i++) {
		const struct input_series *s = q->totals->inputs.items[i];
		if (!find_group(q->totals, counter, s->group, &lacks))
			lacks |= formula_follows_groups(q->formula, s->counter);
	}
	return lacks;
}

/* False if the input has no value. */
static bool add_input(const struct formula_question *q, const struct counter *counter,
		      const char *named_group, struct input_cell *all)
{
	const struct formula_totals *t = q->totals;
	bool is_grouped = counter_is_grouped(counter), failed = false, found = false;
	const char *group = named_group ? named_group : is_grouped ? q->group : "";
	const struct input_series *exact = find_group(t, counter, group, &failed);
	if (exact) {
		add_cells(q, exact, all);
		/* Each input fills its groups as values come, so their rests can differ. */
		return named_group || !text_equal(group, OTHER_GROUP) ||
		       !has_overflowed(q, counter) || !lacks_a_group_of_another_input(q, counter);
	}

	for (size_t i = 0; is_grouped && (named_group || !*group) && i < t->inputs.count; i++) {
		const struct input_series *s = t->inputs.items[i];
		if (s->counter == counter &&
		    (!*group || formula_names_group(group, s->group, s->group_name))) {
			add_cells(q, s, all);
			found = true;
		}
	}
	return is_grouped && !failed && (found || !has_overflowed(q, counter));
}

static double read_input(void *context, const struct expression_step *step)
{
	const struct formula_question *q = context;
	const struct counter *counter = formula_input(step);
	struct input_cell all = { 0 };
	if (!add_input(q, counter, step->group, &all))
		return NAN;
	if (step->member)
		return (double)all.count;
	if (counter->class != COUNTER_ABSOLUTE)
		return wide_to_double(all.sum);

	double known_ns = counter_is_in_flight(counter) ? q->elapsed_ns : (double)all.count;
	return known_ns > 0 ? wide_to_double(all.sum) / known_ns : NAN;
}

double formula_totals_value(const struct formula_totals *t, const struct expression *formula,
			    const char *group, uint32_t cpu, uint64_t to_ns)
{
	struct formula_question q = {
		t, formula, group, cpu, to_ns, to_ns > t->from_ns ? (double)(to_ns - t->from_ns) : 0
	};
	return expression_value(formula, q.elapsed_ns, read_input, &q);
}

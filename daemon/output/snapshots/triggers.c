#include "daemon/output/snapshots/triggers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/output/selected_formulas.h"
#include "events/catalogue/bound.h"
#include "events/formulas/formula_windows.h"
#include "support/arena.h"
#include "support/text.h"

/* A counter's triggers stand together. */
struct watched_series {
	size_t first;
	size_t end;
	bool is_unsigned;
	const char *group;
};

struct triggers {
	struct triggers_config config;
	ARRAY(struct trigger) list;
	struct string_map selected; /* a counter's name, to its index in the selection */
	struct map firsts;	    /* a counter's address, to its first trigger */
	ARRAY(struct watched_series) series;
	struct formula_set formulas;
	struct formula_windows windows;
	bool has_formulas;  /* that have triggers */
	struct arena arena; /* `failed` stands for all the above */
};

static bool on_passed(void *context, const struct passing *passing)
{
	const struct trigger *trigger = context;
	const struct triggers_config *config = &trigger->owner->config;
	return config->fired(config->context, trigger, passing);
}

static void on_series(void *context, const struct series *series)
{
	struct triggers *t = context;
	const struct string_entry *place = string_map_find(&t->selected, series->counter);
	const struct counter *counter =
		place && !*series->part ? t->config.selection->items[place->value].counter : NULL;
	if (text_equal(series->counter, LOST_EVENTS_COUNTER))
		counter = t->config.lost_events;
	if (t->has_formulas && formula_set_reads(&t->formulas, counter))
		t->arena.failed |= !formula_totals_watch(&t->windows.totals, series, counter);

	struct watched_series s = { .is_unsigned = series->is_unsigned, .group = "" };
	const uint64_t *first = map_find(&t->firsts, (uintptr_t)counter);
	if (first) {
		s.first = s.end = (size_t)*first;
		while (s.end < t->list.count && t->list.items[s.end].counter == counter)
			s.end++;
		s.group = arena_copy(&t->arena,
				     series->group_name ? series->group_name : series->group);
	}
	t->arena.failed |= series->id != t->series.count || !array_push(&t->series, s);
}

static struct watched_series series_at(const struct triggers *t, uint32_t id)
{
	return id < t->series.count ? t->series.items[id] : (struct watched_series){ .group = "" };
}

static void on_sample(void *context, const struct sample *sample)
{
	struct triggers *t = context;
	struct watched_series s = series_at(t, sample->series);
	for (size_t i = s.first; i < s.end; i++)
		threshold_sample(&t->list.items[i].threshold, t->list.items[i].counter,
				 s.is_unsigned, sample);
	if (t->has_formulas)
		formula_windows_add(&t->windows, sample, 1);
}

static void on_timing(void *context, const struct timing *timing)
{
	struct triggers *t = context;
	struct watched_series s = series_at(t, timing->series);
	struct sample sum = formula_sample_of(timing);
	for (size_t i = s.first; i < s.end; i++)
		threshold_timing(&t->list.items[i].threshold, timing);
	if (t->has_formulas)
		formula_windows_add(&t->windows, &sum, timing->durations->count);
}

/* A formula is a level that is read once in each window, for the whole. */
static void read_formulas(void *context, const struct formula_totals *totals, uint64_t to_ns)
{
	struct triggers *t = context;
	for (size_t i = 0; i < t->list.count; i++) {
		struct trigger *trigger = &t->list.items[i];
		const struct expression *formula = formula_set_find(&t->formulas, trigger->counter);
		bool per_cpu = trigger->counter->per_cpu;
		for (uint32_t cpu = 0; formula && cpu < (per_cpu ? totals->cpu_count : 1); cpu++) {
			double value = formula_totals_value(totals, formula, "",
							    per_cpu ? cpu : NO_CPU, to_ns);
			threshold_level(&trigger->threshold,
					&(struct passing){ to_ns, cpu, 0, value });
		}
	}
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct triggers *t = context;
	for (size_t i = 0; i < t->list.count; i++)
		if (threshold_kind_of(t->list.items[i].counter) == SERIES_AMOUNT &&
		    !t->list.items[i].counter->formula)
			threshold_advance(&t->list.items[i].threshold, time_ns);
	if (t->has_formulas)
		formula_windows_advance(&t->windows, time_ns);
}

struct sink triggers_sink(struct triggers *t)
{
	static const struct sink_ops ops = { .series = on_series,
					     .sample = on_sample,
					     .timing = on_timing,
					     .progress = on_progress };
	return (struct sink){ &ops, t };
}

static void add_triggers_of(struct triggers *t, const struct counter *counter)
{
	size_t first = t->list.count;
	for (int below = 0; below <= 1; below++) {
		struct trigger trigger = {
			.index = t->list.count,
			.counter = counter,
			.threshold = { .below = below,
				       .window_ns = THRESHOLD_WINDOW_NS,
				       .passed = on_passed },
			.owner = t,
		};
		if (trigger_bound(counter, below, &trigger.threshold.bound))
			t->arena.failed |= !array_push(&t->list, trigger);
	}
	if (t->list.count == first)
		return;
	t->arena.failed |= !map_put(&t->firsts, (uintptr_t)counter, first);
	t->has_formulas |= counter->formula != NULL;
}

int triggers_open(struct triggers **out, const struct triggers_config *config, struct error *err)
{
	struct triggers *t = calloc(1, sizeof(*t));
	if (!t)
		return error_no_memory(err);
	t->config = *config;
	t->windows = (struct formula_windows){ .totals.cpu_count = config->cpu_count,
					       .width_ns = THRESHOLD_WINDOW_NS,
					       .end_ns = UINT64_MAX,
					       .ended = read_formulas,
					       .context = t };
	for (size_t i = 0; i < config->selection->count; i++) {
		const struct counter *counter = config->selection->items[i].counter;
		t->arena.failed |= !string_map_put(&t->selected, counter->id, i);
		add_triggers_of(t, counter);
	}
	if (config->lost_events)
		add_triggers_of(t, config->lost_events);
	for (size_t i = 0; i < t->list.count; i++)
		t->list.items[i].threshold.context = &t->list.items[i];

	int rc = t->arena.failed ? error_no_memory(err)
				 : selected_formulas(&t->formulas, config->selection, err);
	if (rc < 0) {
		triggers_close(t);
		return rc;
	}
	*out = t;
	return 0;
}

void triggers_close(struct triggers *t)
{
	if (!t)
		return;
	for (size_t i = 0; i < t->list.count; i++)
		threshold_free(&t->list.items[i].threshold);
	free(t->list.items);
	string_map_free(&t->selected);
	map_free(&t->firsts);
	free(t->series.items);
	formula_set_free(&t->formulas);
	formula_windows_free(&t->windows);
	arena_free(&t->arena);
	free(t);
}

size_t triggers_count(const struct triggers *t)
{
	return t->list.count;
}

const struct trigger *triggers_at(const struct triggers *t, size_t index)
{
	return &t->list.items[index];
}

bool triggers_failed(const struct triggers *t)
{
	return t->arena.failed || t->windows.failed;
}

static void add_figure(struct buffer *out, const struct counter *counter, double value)
{
	if (counter_is_timed(counter) || text_equal(counter->units, "ns"))
		buffer_printf(out, "%.9g ms", value / (double)NS_PER_MS);
	else
		buffer_printf(out, "%.15g%s%s", value, *counter->units ? " " : "", counter->units);
}

void trigger_describe(const struct trigger *trigger, const struct passing *passing,
		      struct buffer *out)
{
	const struct counter *counter = trigger->counter;
	bool is_sum = passing && passing->cpu == NO_CPU;
	const char *group = passing && !is_sum && !counter->formula
				    ? series_at(trigger->owner, passing->series).group
				    : "";
	buffer_printf(out, *group ? "%s[%s]" : "%s%s", counter->id, group);
	if (passing) {
		buffer_add_text(out, " is ");
		add_figure(out, counter, passing->value);
		if (is_sum)
			buffer_add_text(out, " within 1 s");
		else if (counter->per_cpu)
			buffer_printf(out, " on CPU %" PRIu32, passing->cpu);
		buffer_add_byte(out, ',');
	}
	buffer_add_text(out, trigger->threshold.below ? " below " : " above ");
	add_figure(out, counter, trigger->threshold.bound);
}

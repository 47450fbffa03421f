#include <stdlib.h>

#include "events/catalogue/group_by.h"
#include "host/commands/report/render.h"
#include "host/text/json.h"
#include "host/text/terminal.h"

static const char *const kind_names[] = {
	[SERIES_AMOUNT] = "amount",
	[SERIES_LEVEL] = "level",
	[SERIES_TIMING] = "timing",
	[SERIES_LOG] = "log",
};

static json_t *value_json(const struct stream_series *s, const struct total *total)
{
	if (s->series.kind != SERIES_LEVEL)
		return json_wide(total->sum);
	return total->has_level ? json_wide(total->last) : json_null();
}

static json_t *threads_json(const struct rows *r, const struct stream_series *s)
{
	const struct tasks *tasks = stream_tasks(r->stream);
	size_t count;
	struct thread_total *threads = rows_threads(r, s, &count);
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++) {
		struct thread_identity who = tasks_identify(tasks, threads[i].key);
		json_t *thread = json_object();
		json_put(thread, "tid", json_integer(who.tid));
		json_put(thread, "pid", who.pid ? json_integer(who.pid) : json_null());
		json_put(thread, "name", json_text(who.name));
		json_put(thread, s->series.kind == SERIES_LEVEL ? "last" : "total",
			 value_json(s, &threads[i].total));
		json_array_append_new(list, thread);
	}
	free(threads);
	return list;
}

static json_t *mean_json(struct mean mean)
{
	return mean.is_large ? json_wide(mean.whole) : json_double(mean.value);
}

static void put_level(json_t *object, const struct totals *totals, uint32_t series)
{
	const struct total *total = totals_of(totals, series, NO_CPU);
	bool known = total->has_level;
	json_put(object, "samples", json_u64(total->count));
	json_put(object, "last", known ? json_wide(total->last) : json_null());
	json_put(object, "min", known ? json_wide(total->min) : json_null());
	json_put(object, "max", known ? json_wide(total->max) : json_null());
	json_put(object, "mean", mean_json(totals_mean_of_samples(total)));
	json_put(object, "mean_over_time", mean_json(totals_mean_over_time(totals, series)));
}

/* Takes the value's reference. A CPU outside the narrowing has none. */
static void add_cpu(const struct rows *r, json_t *per_cpu, json_t *value)
{
	uint32_t cpu = (uint32_t)json_array_size(per_cpu);
	json_array_append(
		per_cpu, narrowing_has_cpu(stream_narrowing(r->stream), cpu) ? value : json_null());
	json_decref(value);
}

static void put_formula(json_t *object, const struct rows *r, const struct stream_series *s)
{
	json_t *per_cpu = s->has_cpus ? json_array() : json_null();
	for (uint32_t cpu = 0; s->has_cpus && cpu < stream_info(r->stream)->cpu_count; cpu++)
		add_cpu(r, per_cpu, json_double(formulas_value(&r->formulas, s, cpu)));
	json_put(object, "estimate", json_boolean(formulas_is_estimate(r->stream, s)));
	json_put(object, "value", json_double(formulas_value(&r->formulas, s, NO_CPU)));
	json_put(object, "per_cpu", per_cpu);
}

/* Takes a label apart again. OTHER_GROUP has no keys. */
static json_t *keys_json(const struct stream_series *s)
{
	struct group_by by;
	const char *at = s->series.group;
	if (group_by_read(&by, s->counter->group_by, NULL) < 0 || by.count < 2 || !strchr(at, ','))
		return json_null();

	json_t *keys = json_object();
	struct buffer text = { 0 };
	for (size_t i = 0; i < by.count; i++, at += *at == ',') {
		buffer_clear(&text);
		for (; *at && *at != ','; at++) {
			at += *at == '\\' && at[1];
			buffer_add_byte(&text, (uint8_t)*at);
		}
		json_t *name = json_text(by.keys[i].name);
		json_put(keys, json_string_value(name), json_text(buffer_text(&text)));
		json_decref(name);
		if (text.failed)
			terminal_out_of_memory();
	}
	buffer_free(&text);
	return keys;
}

static json_t *series_json(const struct rows *r, const struct stream_series *s)
{
	const struct total *total = totals_of(r->totals, s->series.id, NO_CPU);
	json_t *object = json_object();
	json_put(object, "group", json_text(*s->series.group ? s->series.group : NULL));
	json_put(object, "group_name", json_text(s->series.group_name));
	if (s->counter->group_by && strpbrk(s->counter->group_by, ", "))
		json_put(object, "keys", keys_json(s));
	json_put(object, "part", json_text(*s->series.part ? s->series.part : NULL));
	json_put(object, "kind", json_string(s->formula ? "formula" : kind_names[s->series.kind]));
	if (s->formula) {
		put_formula(object, r, s);
		json_put(object, "threads", json_array());
		return object;
	}
	if (s->series.kind == SERIES_LEVEL) {
		put_level(object, r->totals, s->series.id);
	} else {
		json_put(object, "total", json_wide(total->sum));
		json_put(object, "rate", json_double(rows_rate(r, total->sum)));
	}
	if (s->series.kind == SERIES_TIMING)
		json_put(object, "durations", json_distribution(total->durations));
	if (s->counter->histogram && !*s->series.part)
		json_put(object, "values", json_values(total->values));

	json_t *per_cpu = s->has_cpus ? json_array() : json_null();
	for (uint32_t cpu = 0; s->has_cpus && cpu < stream_info(r->stream)->cpu_count; cpu++)
		add_cpu(r, per_cpu, value_json(s, totals_of(r->totals, s->series.id, cpu)));
	json_put(object, "per_cpu", per_cpu);
	json_put(object, "threads", threads_json(r, s));
	return object;
}

static void put_sums(json_t *object, const struct rows *r, const struct counter_rows *c)
{
	bool adds_up = rows_add_up(c);
	bool has_cpus = adds_up && c->series[0]->has_cpus;
	struct wide sum = rows_sum(r, c, NO_CPU);
	json_put(object, "total", adds_up ? json_wide(sum) : json_null());
	json_put(object, "rate", adds_up ? json_double(rows_rate(r, sum)) : json_null());

	json_t *per_cpu = has_cpus ? json_array() : json_null();
	for (uint32_t cpu = 0; has_cpus && cpu < stream_info(r->stream)->cpu_count; cpu++)
		add_cpu(r, per_cpu, json_wide(rows_sum(r, c, cpu)));
	json_put(object, "per_cpu", per_cpu);
}

/* Percentiles do not add up, so a reader could not work these out from the groups'. */
static void put_distribution(json_t *object, const struct rows *r, const struct counter_rows *c)
{
	struct distribution all = render_merge_groups(r, c);
	if (c->counter->histogram)
		json_put(object, "values", json_values(&all));
	else if (c->main_count && c->series[0]->series.kind == SERIES_TIMING)
		json_put(object, "durations", json_distribution(&all));
	distribution_free(&all);
}

json_t *render_json(const struct rows *r)
{
	json_t *counters = json_object();
	for (size_t i = 0; i < r->counters.count; i++) {
		const struct counter_rows *c = &r->counters.items[i];
		json_t *object = json_counter(c->counter);
		put_sums(object, r, c);
		put_distribution(object, r, c);
		if (c->main_count && c->series[0]->formula)
			put_formula(object, r, c->series[0]);
		json_t *series = json_array();
		for (size_t j = 0; j < c->series_count; j++)
			json_array_append_new(series, series_json(r, c->series[j]));
		json_put(object, "series", series);

		json_t *key = json_text(c->counter->id);
		json_put(counters, json_string_value(key), object);
		json_decref(key);
	}
	return counters;
}

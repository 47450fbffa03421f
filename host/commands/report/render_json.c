#include <stdlib.h>

#include "host/common/json.h"
#include "host/report/render.h"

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
		int32_t tid = threads[i].tid;
		int32_t pid = tasks_pid(tasks, tid);
		json_t *thread = json_object();
		json_put(thread, "tid", json_integer(tid));
		json_put(thread, "pid", pid ? json_integer(pid) : json_null());
		json_put(thread, "name", json_text(tasks_name(tasks, tid, TASKS_LATEST)));
		json_put(thread, s->series.kind == SERIES_LEVEL ? "last" : "total",
			 value_json(s, &threads[i].total));
		json_array_append_new(list, thread);
	}
	free(threads);
	return list;
}

static void put_level(json_t *object, const struct total *total)
{
	bool known = total->has_level;
	json_put(object, "samples", json_u64(total->count));
	json_put(object, "last", known ? json_wide(total->last) : json_null());
	json_put(object, "min", known ? json_wide(total->min) : json_null());
	json_put(object, "max", known ? json_wide(total->max) : json_null());
	json_put(object, "mean",
		 known ? json_double(wide_to_double(total->sum) / (double)total->count)
		       : json_null());
}

static json_t *series_json(const struct rows *r, const struct stream_series *s)
{
	const struct total *total = totals_of(r->totals, s->series.id, NO_CPU);
	json_t *object = json_object();
	json_put(object, "group", json_text(*s->series.group ? s->series.group : NULL));
	json_put(object, "part", json_text(*s->series.part ? s->series.part : NULL));
	json_put(object, "kind", json_string(kind_names[s->series.kind]));
	if (s->series.kind == SERIES_LEVEL) {
		put_level(object, total);
	} else {
		json_put(object, "total", json_wide(total->sum));
		json_put(object, "rate", json_double(rows_rate(r, total->sum)));
	}
	if (s->series.kind == SERIES_TIMING)
		json_put(object, "durations", json_distribution(total->durations));

	json_t *per_cpu = s->has_cpus ? json_array() : json_null();
	for (uint32_t cpu = 0; s->has_cpus && cpu < stream_info(r->stream)->cpu_count; cpu++)
		json_array_append_new(per_cpu,
				      value_json(s, totals_of(r->totals, s->series.id, cpu)));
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
		json_array_append_new(per_cpu, json_wide(rows_sum(r, c, cpu)));
	json_put(object, "per_cpu", per_cpu);
}

json_t *render_json(const struct rows *r)
{
	json_t *counters = json_object();
	for (size_t i = 0; i < r->counters.count; i++) {
		const struct counter_rows *c = &r->counters.items[i];
		json_t *object = json_counter(c->counter);
		put_sums(object, r, c);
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

#include "host/results/counter_figures.h"

#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "host/results/formulas.h"
#include "host/results/percentiles.h"
#include "host/stream/series.h"
#include "host/text/json.h"
#include "host/text/terminal.h"

#define UNIT_COLUMNS 4

struct figure_writer {
	const struct results *results;
	struct formulas formulas;
	bool per_cpu;
	const char *time;
	json_t *list;
};

int counter_figures_add(struct counter_figures *f, const char *names, struct error *err)
{
	for (const char *at = names;; at++) {
		at += strspn(at, " ");
		size_t length = strcspn(at, ",");
		if (!length)
			return error_set(err, EINVAL,
					 "-C takes a comma list of counters, not \"%s\"", names);
		if (!array_push(&f->names, arena_copy_part(&f->texts, at, length)) ||
		    f->texts.failed)
			return error_no_memory(err);
		at += length;
		if (!*at)
			return 0;
	}
}

void counter_figures_free(struct counter_figures *f)
{
	free(f->names.items);
	arena_free(&f->texts);
}

static double figure_of(const struct figure_writer *w, const struct stream_series *s, uint32_t cpu)
{
	if (s->formula)
		return formulas_value(&w->formulas, s, cpu);

	const struct results *r = w->results;
	double scale = series_is_scaled(s) ? s->counter->multiplier : 1;
	if (s->series.kind != SERIES_LEVEL)
		return scale * wide_to_double(totals_of(r->totals, s->series.id, cpu)->sum);
	return scale * totals_mean_until(r->totals, s->series.id, cpu, r->to_ns).value;
}

/* A group in which nothing happened would only fill the screen. */
static bool is_shown(const struct figure_writer *w, const struct stream_series *s)
{
	double figure = figure_of(w, s, NO_CPU);
	return !*s->series.group || (isfinite(figure) && figure != 0) ||
	       total_distribution(totals_of(w->results->totals, s->series.id, NO_CPU));
}

static void visit_all(const struct counter_figures *f, struct figure_writer *w,
		      void (*visit)(const struct figure_writer *w, const struct stream_series *s))
{
	const struct results *r = w->results;
	if (formulas_gather(&w->formulas, r->stream, r->totals, r->to_ns, r->to_ns - r->from_ns,
			    NULL) < 0)
		terminal_out_of_memory();
	for (size_t i = 0; i < f->names.count; i++) {
		for (uint32_t id = 0; id < stream_series_count(r->stream); id++) {
			const struct stream_series *s = stream_series(r->stream, id);
			if (!*s->series.part &&
			    strcasecmp(s->counter->id, f->names.items[i]) == 0 && is_shown(w, s))
				visit(w, s);
		}
	}
	formulas_free(&w->formulas);
}

static void print_line(const struct figure_writer *w, const struct stream_series *s, uint32_t cpu)
{
	double figure = figure_of(w, s, cpu);
	size_t width = terminal_text_width(s->counter->units);
	if (w->time)
		printf("%16s ", w->time);
	if (w->per_cpu)
		printf(cpu == NO_CPU ? "all    " : "CPU%-4u", cpu);
	printf("%18s ", isnan(figure)		  ? "no value"
			: figure == floor(figure) ? number_fixed(figure, 0).text
						  : number_real(figure).text);
	terminal_put(stdout, s->counter->units);
	printf("%*s ", width < UNIT_COLUMNS ? (int)(UNIT_COLUMNS - width) : 0, "");
	terminal_put(stdout, s->label);
	printf("%s%s", s->series.kind == SERIES_LEVEL && !s->formula ? "  (mean)" : "",
	       formulas_is_estimate(w->results->stream, s) ? "  (estimate)" : "");

	const struct distribution *d =
		total_distribution(totals_of(w->results->totals, s->series.id, cpu));
	struct buffer text = { 0 };
	if (d) {
		buffer_printf(&text, "  # of %s: ", number_u64(d->count).text);
		percentiles_describe(&text, s, d);
	}
	puts(buffer_text(&text));
	buffer_free(&text);
}

static void print_series(const struct figure_writer *w, const struct stream_series *s)
{
	if (!w->per_cpu || !series_is_per_cpu(s))
		print_line(w, s, NO_CPU);
	for (uint32_t cpu = 0; w->per_cpu && series_is_per_cpu(s) && cpu < results_cpus(w->results);
	     cpu++)
		print_line(w, s, cpu);
}

void counter_figures_print(const struct counter_figures *f, const struct results *r, bool per_cpu,
			   const char *time)
{
	struct figure_writer w = { .results = r, .per_cpu = per_cpu, .time = time };
	visit_all(f, &w, print_series);
}

static void add_json(const struct figure_writer *w, const struct stream_series *s)
{
	json_t *object = json_object();
	json_t *cpus = series_is_per_cpu(s) ? json_array() : json_null();
	for (uint32_t cpu = 0; series_is_per_cpu(s) && cpu < results_cpus(w->results); cpu++)
		json_array_append_new(cpus, json_double(figure_of(w, s, cpu)));
	json_put(object, "name", json_text(s->counter->id));
	json_put(object, "group", json_text(*s->series.group ? s->series.group : NULL));
	json_put(object, "group_name", json_text(s->series.group_name));
	json_put(object, "units", json_text(s->counter->units));
	json_put(object, "value", json_double(figure_of(w, s, NO_CPU)));
	json_put(object, "estimate", json_boolean(formulas_is_estimate(w->results->stream, s)));
	json_put(object, "per_cpu", cpus);

	const struct total *total = totals_of(w->results->totals, s->series.id, NO_CPU);
	if (s->series.kind == SERIES_TIMING)
		json_put(object, "durations", json_distribution(total->durations));
	else if (s->counter->histogram)
		json_put(object, "values", json_values(total->values));
	json_array_append_new(w->list, object);
}

json_t *counter_figures_json(const struct counter_figures *f, const struct results *r)
{
	struct figure_writer w = { .results = r, .list = json_array() };
	visit_all(f, &w, add_json);
	return w.list;
}

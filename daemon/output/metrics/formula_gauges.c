#include "daemon/output/metrics/formula_gauges.h"

#include <math.h>

#include "daemon/output/metrics/naming.h"
#include "daemon/output/selected_formulas.h"

struct gauge_writer {
	const struct formula_gauges *gauges;
	const struct formula *formula;
	const char *name;
	double factor;
	struct buffer *out;
};

int formula_gauges_init(struct formula_gauges *g, const struct selection *selection,
			const struct machine *machine, struct error *err)
{
	*g = (struct formula_gauges){ .machine = machine, .totals.cpu_count = machine->cpu_count };
	return selected_formulas(&g->set, selection, err);
}

void formula_gauges_free(struct formula_gauges *g)
{
	formula_set_free(&g->set);
	formula_totals_free(&g->totals);
}

static void write_line(const struct gauge_writer *w, const char *labels, const char *group,
		       uint32_t cpu)
{
	double value = w->factor * formula_totals_value(&w->gauges->totals, &w->formula->expression,
							group, cpu, w->gauges->until_ns);
	if (!isfinite(value))
		return;

	buffer_add_text(w->out, w->name);
	if (cpu != NO_CPU)
		buffer_printf(w->out, "{cpu=\"%u\"%s", cpu, *labels ? "," : "}");
	if (*labels)
		buffer_printf(w->out, "%s%s}", cpu == NO_CPU ? "{" : "", labels);
	buffer_printf(w->out, " %.15g\n", value);
}

static void add_label(struct buffer *labels, const char *key, const char *value)
{
	if (!*value)
		return;
	buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", key);
	naming_add_label(labels, value);
	buffer_add_byte(labels, '"');
}

static void write_group(const struct gauge_writer *w, const char *group, const char *group_name,
			struct string_map *written)
{
	struct buffer labels = { 0 };
	add_label(&labels, "group", group);
	if (!string_map_find(written, buffer_text(&labels))) {
		w->out->failed |= !string_map_put(written, buffer_text(&labels), 0);
		add_label(&labels, "group_name", group_name);
		const char *text = buffer_text(&labels);
		w->out->failed |= labels.failed;
		if (!w->formula->counter->per_cpu)
			write_line(w, text, group, NO_CPU);
		for (unsigned cpu = 0;
		     w->formula->counter->per_cpu && cpu < w->gauges->machine->cpu_count; cpu++)
			if (w->gauges->machine->cpus[cpu].present)
				write_line(w, text, group, cpu);
	}
	buffer_free(&labels);
}

static void write_gauge(const struct gauge_writer *w)
{
	const struct counter *counter = w->formula->counter;
	buffer_printf(w->out, "# HELP %s ", w->name);
	naming_add_help(w->out, counter->id);
	buffer_add_text(w->out, ", since the start: ");
	naming_add_help(w->out, *counter->description ? counter->description : counter->formula);
	buffer_printf(w->out, "\n# TYPE %s gauge\n", w->name);

	struct string_map written = { 0 };
	const struct formula_totals *totals = &w->gauges->totals;
	write_group(w, "", "", &written);
	for (size_t i = 0; i < totals->inputs.count; i++) {
		const char *group, *group_name;
		if (formula_follows_groups(&w->formula->expression,
					   formula_totals_input(totals, i, &group, &group_name)))
			write_group(w, group, group_name, &written);
	}
	string_map_free(&written);
}

void formula_gauges_write(const struct formula_gauges *g, struct buffer *out)
{
	struct string_map names = { 0 };
	for (size_t i = 0; i < g->set.formulas.count; i++) {
		const struct formula *formula = g->set.formulas.items[i];
		struct buffer name = { 0 };
		struct gauge_writer w = { .gauges = g, .formula = formula, .out = out };
		/* The formula has the multiplier in it already. */
		w.factor = naming_add_metric(&name, formula->counter, "", SERIES_LEVEL) /
			   formula->counter->multiplier;
		w.name = buffer_text(&name);
		/* Prometheus would refuse the whole page for a name that is used twice. */
		if (string_map_find(&names, w.name))
			buffer_printf(out, "# A second counter named %s is left out.\n", w.name);
		else
			write_gauge(&w);
		out->failed |= name.failed || !string_map_put(&names, w.name, 0);
		buffer_free(&name);
	}
	string_map_free(&names);
}

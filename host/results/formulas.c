#include "host/results/formulas.h"

#include "host/results/verdict.h"

static void copy_total(struct formulas *f, const struct totals *totals, const struct series *series,
		       uint32_t cpu, uint64_t until_ns)
{
	struct total total = *totals_of(totals, series->id, cpu);
	if (series->kind != SERIES_LEVEL) {
		formula_totals_put(&f->inputs, series->id, cpu, total.sum, total.count);
		return;
	}
	total = totals_held_until(totals, series->id, cpu, until_ns);
	formula_totals_put(&f->inputs, series->id, cpu, total.area, total.held_ns);
}

int formulas_gather(struct formulas *f, const struct stream *stream, const struct totals *totals,
		    uint64_t until_ns, uint64_t elapsed_ns, struct error *err)
{
	unsigned cpu_count = stream_info(stream)->cpu_count;
	*f = (struct formulas){ .inputs.cpu_count = cpu_count, .elapsed_ns = elapsed_ns };
	for (uint32_t id = 0; id < stream_series_count(stream); id++) {
		const struct stream_series *s = stream_series(stream, id);
		if (!s->is_formula_input)
			continue;
		if (!formula_totals_watch(&f->inputs, &s->series, s->counter))
			return error_no_memory(err);

		bool is_one = s->series.kind == SERIES_LEVEL && !s->counter->per_cpu;
		for (uint32_t cpu = 0; cpu < (is_one ? 1 : cpu_count); cpu++)
			copy_total(f, totals, &s->series, is_one ? NO_CPU : cpu, until_ns);
	}
	return 0;
}

void formulas_free(struct formulas *f)
{
	formula_totals_free(&f->inputs);
}

double formulas_value(const struct formulas *f, const struct stream_series *s, uint32_t cpu)
{
	return formula_totals_value(&f->inputs, s->formula, s->series.group, cpu, f->elapsed_ns);
}

bool formulas_is_estimate(const struct stream *stream, const struct stream_series *s)
{
	for (size_t i = 0; s->formula && i < s->formula->steps.count; i++) {
		const struct counter *input = formula_input(&s->formula->steps.items[i]);
		if (input && verdict_is_estimate(stream, input->id))
			return true;
	}
	return !s->formula && verdict_is_estimate(stream, s->counter->id);
}

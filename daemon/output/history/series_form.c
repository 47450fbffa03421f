#include "daemon/output/history/series_form.h"

struct series_form series_form_of(const struct series *series, const struct selection *selection)
{
	struct series_form form = { .kind = series->kind };
	bool is_summed = series->kind == SERIES_AMOUNT || series->kind == SERIES_TIMING;

	for (size_t i = 0; !*series->part && i < selection->count; i++) {
		const struct counter *c = selection->items[i].counter;
		if (strcmp(c->id, series->counter) != 0)
			continue;
		form.per_cpu = c->per_cpu;
		form.histogram = c->histogram && series->kind != SERIES_TIMING;
		form.stamp_at_end = is_summed && c->class == COUNTER_DELTA;
		form.follows_records = c->source == COUNTER_TRACE &&
				       (series->kind == SERIES_LEVEL ||
					series->kind == SERIES_TIMING || c->residency);
		form.is_read = is_summed && c->source != COUNTER_TRACE && !c->residency;
	}
	return form;
}

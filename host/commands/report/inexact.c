#include "host/commands/report/inexact.h"

#include "host/text/json.h"
#include "host/text/number.h"
#include "host/text/table.h"
#include "support/text.h"

/* The bounds are of the sum of its groups. */
static struct narrowed sum_up(const struct counter_rows *c)
{
	struct narrowed sum = { .has_bounds = rows_add_up(c) };
	for (size_t i = 0; i < c->series_count; i++) {
		const struct narrowed *n = &c->series[i]->narrowed;
		if (!sum.why_inexact)
			sum.why_inexact = n->why_inexact;
		if (i >= c->main_count)
			continue;
		sum.has_bounds &= n->has_bounds || !n->why_inexact;
		wide_add(&sum.least, n->least);
		wide_add(&sum.most, n->most);
	}
	return sum;
}

void inexact_print(FILE *out, const struct rows *r)
{
	struct table t = { 0 };
	for (size_t i = 0; i < r->inexact.count; i++) {
		const struct counter_rows *c = &r->inexact.items[i];
		if (text_equal(c->counter->id, LOST_EVENTS_COUNTER))
			continue;
		if (!t.columns.count) {
			table_column(&t, TABLE_LEFT, "NOT NARROWED EXACTLY");
			table_column(&t, TABLE_RIGHT, "AT LEAST");
			table_column(&t, TABLE_RIGHT, "AT MOST");
			table_column(&t, TABLE_LEFT, "WHY");
		}
		struct narrowed sum = sum_up(c);
		bool is_flipped = c->counter->multiplier < 0;
		const struct wide bounds[] = { is_flipped ? sum.most : sum.least,
					       is_flipped ? sum.least : sum.most };
		table_cell(&t, "%s", c->counter->id);
		for (size_t k = 0; k < ARRAY_SIZE(bounds); k++)
			table_cell(&t, "%s",
				   sum.has_bounds ? rows_show(c->series[0], bounds[k]).text : "-");
		table_cell(&t, "%s", sum.why_inexact);
	}
	if (t.columns.count) {
		fputc('\n', out);
		table_print(&t, out);
	}
}

void inexact_put(json_t *counters, const struct rows *r)
{
	for (size_t i = 0; i < r->inexact.count; i++) {
		const struct counter_rows *c = &r->inexact.items[i];
		struct narrowed sum = sum_up(c);
		json_t *inexact = json_object();
		json_put(inexact, "why", json_string(sum.why_inexact));
		json_put(inexact, "at_least", sum.has_bounds ? json_wide(sum.least) : json_null());
		json_put(inexact, "at_most", sum.has_bounds ? json_wide(sum.most) : json_null());

		json_t *object = json_counter(c->counter);
		json_put(object, "total", json_null());
		json_put(object, "rate", json_null());
		json_put(object, "per_cpu", json_null());
		json_put(object, "series", json_array());
		json_put(object, "inexact", inexact);
		json_t *key = json_text(c->counter->id);
		json_put(counters, json_string_value(key), object);
		json_decref(key);
	}
}

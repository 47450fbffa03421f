/* A static probe whose arguments differ in type from site to site has several tracepoints. */
#include "events/meters/meter.h"

/* The one that decides whether the series is signed: any that is, or else the widest. */
static int choose_first(struct meter *m, const struct engine_route *route, size_t *first,
			struct error *err)
{
	uint32_t best = 0;
	*first = 0;
	for (size_t i = 0; m->counter->arg && i < route->variant_count; i++) {
		const struct format *format;
		const struct field *field;
		int rc = meter_find(m, route->variants[i], &format, err);
		if (rc < 0 || (rc = meter_number_field(format, m->counter->arg, &field, err)) < 0)
			return rc;
		uint32_t rank = field->is_signed ? UINT32_MAX : field->size;
		*first = rank > best ? i : *first;
		best = rank > best ? rank : best;
	}
	return 0;
}

static int add_variant(struct meter *m, const char *tracepoint, struct error *err)
{
	const struct counter *counter = m->counter;
	struct subscription subscription = m->subscriptions.items[0];

	int rc = meter_find(m, tracepoint, &subscription.format, err);
	if (rc == 0 && counter->arg)
		rc = meter_number_field(subscription.format, counter->arg, &subscription.fields[0],
					err);
	if (rc == 0)
		rc = meter_group_by(m, &subscription, counter->group_by, err);
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}

int variants_meter_open(struct meter *m, const struct engine_route *route, struct error *err)
{
	size_t first;
	int rc = choose_first(m, route, &first, err);
	if (rc == 0)
		rc = value_meter_open(m, route->variants[first], err);
	for (size_t i = 0; rc == 0 && i < route->variant_count; i++)
		if (i != first)
			rc = add_variant(m, route->variants[i], err);
	return rc;
}

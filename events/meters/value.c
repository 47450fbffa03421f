/* The plain meters: 1 for each hit of a tracepoint, or the value of one of its fields. */
#include "events/meters/levels.h"

void count_hit(const struct subscription *subscription, struct cpu_bins *cpu,
	       const struct record *record)
{
	bins_add(cpu, group_track(subscription_group(subscription, record), MAIN_PART),
		 record->time_ns, record->tid, 1);
}

void field_hit(const struct subscription *subscription, struct cpu_bins *cpu,
	       const struct record *record)
{
	int64_t value;
	if (field_integer(subscription->fields[0], record, &value))
		bins_add(cpu, group_track(subscription_group(subscription, record), MAIN_PART),
			 record->time_ns, record->tid, value);
	else
		meter_bad_record(subscription->meter, cpu, record->time_ns);
}

void residency_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		   const struct record *record)
{
	int64_t value = 1;
	if (!subscription->fields[0] || field_integer(subscription->fields[0], record, &value))
		residency_set(subscription->meter->residency,
			      subscription_group(subscription, record), cpu->cpu, record->time_ns,
			      value);
	else
		meter_bad_record(subscription->meter, cpu, record->time_ns);
}

int value_meter_open(struct meter *m, const char *tracepoint, struct error *err)
{
	const struct counter *counter = m->counter;
	struct subscription subscription = { .hit = counter->arg ? field_hit : count_hit,
					     .filter = counter->filter };

	if (counter->residency)
		subscription.hit = residency_hit;
	int rc = meter_find(m, tracepoint, &subscription.format, err);
	if (rc == 0 && counter->arg)
		rc = meter_number_field(subscription.format, counter->arg, &subscription.fields[0],
					err);
	if (rc < 0)
		return rc;

	subscription.summable = meter_value_kind(counter) == SERIES_AMOUNT && !counter->filter &&
				!counter->histogram && !counter->needs_hits;

	const struct field *field = subscription.fields[0];
	bool is_unsigned = field && field->size == sizeof(uint64_t) && !field->is_signed;
	rc = meter_make_groups(m, meter_value_kind(counter), is_unsigned, err);
	if (rc == 0)
		rc = meter_group_by(m, &subscription, counter->group_by, err);
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}

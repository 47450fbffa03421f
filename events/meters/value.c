/* The plain meters: 1 for each hit of a tracepoint, or the value of one of its fields. */
#include "events/meters/meter.h"

void count_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	bins_add(cpu, group_track(tap_group(tap, record), MAIN_PART), record->time_ns, record->tid,
		 1);
}

static void field_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	int64_t value;
	if (field_integer(tap->fields[0], record, &value))
		bins_add(cpu, group_track(tap_group(tap, record), MAIN_PART), record->time_ns,
			 record->tid, value);
	else
		meter_bad_record(tap->meter, cpu, record->time_ns);
}

int value_meter_open(struct meter *m, const char *tracepoint, struct error *err)
{
	const struct counter *counter = m->counter;
	struct tap tap = { .hit = counter->arg ? field_hit : count_hit, .filter = counter->filter };

	int rc = meter_find(m, tracepoint, &tap.format, err);
	if (rc == 0 && counter->arg)
		rc = meter_number_field(tap.format, counter->arg, &tap.fields[0], err);
	if (rc < 0)
		return rc;

	tap.summable = meter_value_kind(counter) == SERIES_AMOUNT && !counter->per_thread &&
		       !counter->group_by && !counter->filter;

	const struct field *field = tap.fields[0];
	bool is_unsigned = field && field->size == sizeof(uint64_t) && !field->is_signed;
	rc = meter_make_groups(m, meter_value_kind(counter), is_unsigned, err);
	if (rc == 0)
		rc = meter_group_by(m, &tap, counter->group_by, err);
	return rc < 0 ? rc : meter_add_tap(m, tap, err);
}

/* The records of a counter that has `log`, and the target's names for the values in them. */
#include <stdatomic.h>

#include "events/decode/value_names.h"
#include "events/meters/meter.h"
#include "support/text.h"

/* Values beyond about this many go unnamed. */
#define NAMED_VALUES 16384
#define PROBES 32

/* Marks the value as seen. Each slot holds a value with its kind, or 0. */
static bool is_new(_Atomic(uint64_t) *seen, enum value_kind kind, uint64_t value)
{
	uint64_t key = value ^ (uint64_t)kind << 60;
	for (size_t i = 0; i < PROBES; i++) {
		_Atomic(uint64_t) *slot = &seen[(map_scatter(key) + i) % NAMED_VALUES];
		uint64_t held = atomic_load_explicit(slot, memory_order_relaxed);
		if (!held && atomic_compare_exchange_strong(slot, &held, key))
			return true;
		if (held == key)
			break;
	}
	return false;
}

static void name_values(const struct meter *m, const struct format *format,
			const struct record *record)
{
	for (size_t i = format->common_count; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		uint64_t value;
		if (!value_is_targets(field, record, &value) ||
		    !is_new(m->named_values, field->kind, value))
			continue;
		struct buffer fact = { 0 };
		if (value_name_fact(m->config->names, field->kind, value, &fact) && !fact.failed)
			series_store_add_name(m->store, buffer_text(&fact));
		buffer_free(&fact);
	}
}

static void log_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		    const struct record *record)
{
	if (subscription->meter->named_values)
		name_values(subscription->meter, subscription->format, record);
	bins_add_hit(cpu, group_track(subscription->group, LOG_PART), record);
}

static bool prepare_names(struct meter *m, const struct format *format)
{
	for (size_t i = 0; m->config->names && i < format->field_count; i++) {
		if (format->fields[i].kind < VALUE_SYSTEM_CALL)
			continue;
		if (!m->named_values)
			m->named_values =
				arena_alloc(&m->texts, NAMED_VALUES, sizeof(*m->named_values));
		if (!m->named_values || !value_names_prepare(m->config->names, &format->fields[i]))
			return false;
	}
	return true;
}

static bool is_logged(const struct meter *m, const struct subscription *subscription)
{
	for (size_t i = 0; i < m->subscriptions.count; i++) {
		const struct subscription *other = &m->subscriptions.items[i];
		if (other->logs && other->format == subscription->format &&
		    text_equal(other->filter, subscription->filter))
			return true;
	}
	return false;
}

int meter_add_log(struct meter *m, struct error *err)
{
	if (m->counter->log == LOG_RECORDS_STACKS)
		m->form = CHANNEL_STACKS;
	group_track(groups_rest(m->groups), LOG_PART);
	formats_strings(m->config->formats);

	int rc = 0;
	for (size_t i = 0, count = m->subscriptions.count; rc == 0 && i < count; i++) {
		const struct subscription *subscription = &m->subscriptions.items[i];
		if (subscription->incidental || is_logged(m, subscription))
			continue;
		if (subscription->format && !prepare_names(m, subscription->format))
			return error_no_memory(err);
		rc = meter_subscribe(m,
				     (struct subscription){ .hit = log_hit,
							    .format = subscription->format,
							    .filter = subscription->filter,
							    .needs_fields = true,
							    .logs = true },
				     err);
	}
	return rc;
}

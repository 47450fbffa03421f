#include "events/meters/meter.h"

#include <stdlib.h>

#include "support/text.h"

enum series_kind meter_value_kind(const struct counter *counter)
{
	return counter->class == COUNTER_ABSOLUTE ? SERIES_LEVEL : SERIES_AMOUNT;
}

int meter_make_groups(struct meter *m, enum series_kind kind, bool is_unsigned, struct error *err)
{
	const struct counter *counter = m->counter;
	bool pairs_ipis = counter->meter == METER_IPI && counter->measure == MEASURE_LATENCY;

	m->groups = groups_new(&(struct groups_config){
		.ledger = m->ledger,
		.counter = counter,
		.formats = m->config->formats,
		.kind = kind,
		.is_unsigned = is_unsigned,
		.grouped = counter_is_grouped(counter),
		.to_cpu_parts = pairs_ipis ? m->config->cpu_count : 0,
	});
	if (!m->groups)
		return error_no_memory(err);
	if (!counter_is_grouped(counter))
		group_track(groups_rest(m->groups), MAIN_PART);
	return 0;
}

static void offer(void *argument, const char *tracepoint)
{
	suggestion_offer(argument, tracepoint);
}

int meter_find(struct meter *m, const char *tracepoint, const struct format **out,
	       struct error *err)
{
	int rc = formats_find(m->config->formats, tracepoint, out, err);
	if (rc == -ENOENT && err && !m->counter->builtin) {
		struct suggestion suggestion = { .word = tracepoint };
		formats_list(m->config->formats, NULL, offer, &suggestion);
		if (suggestion.best[0])
			error_append(err, "; did you mean %s?", suggestion.best);
		else
			error_append(err, "; `gavial list` shows the ones that this kernel has");
	}
	return rc;
}

int meter_number_field(const struct format *format, const char *name, const struct field **out,
		       struct error *err)
{
	*out = format_field(format, name, err);
	if (!*out)
		return -EINVAL;
	if ((*out)->type != FIELD_INTEGER && (*out)->type != FIELD_TEXT_POINTER)
		return error_set(err, EINVAL,
				 "field \"%s\" of %s is not a number, but text or an array", name,
				 format->tracepoint);
	return 0;
}

int meter_group_by(struct meter *m, struct tap *tap, const char *name, struct error *err)
{
	if (!name)
		return 0;

	const struct field *field = format_field(tap->format, name, err);
	if (!field)
		return -EINVAL;
	if (field->type == FIELD_ARRAY || field->type == FIELD_DYNAMIC_ARRAY)
		return error_set(err, EINVAL,
				 "field \"%s\" of %s is an array; group by a number or a text",
				 name, tap->format->tracepoint);
	if (field->type == FIELD_TEXT_POINTER)
		formats_strings(m->config->formats);
	groups_declare_symbols(m->groups, tap->format, field);
	tap->group_field = field;
	return 0;
}

int meter_add_tap(struct meter *m, struct tap tap, struct error *err)
{
	tap.meter = m;
	if (!tap.group)
		tap.group = groups_rest(m->groups);
	if (tap.group_field || tap.fields[0])
		tap.needs_fields = true;
	return array_push(&m->taps, tap) ? 0 : error_no_memory(err);
}

void meter_bad_record(const struct meter *m, const struct cpu_bins *cpu, uint64_t time_ns)
{
	ledger_add_notice(m->ledger, &(struct notice){ .kind = NOTICE_BAD_RECORDS,
						       .cpu = cpu->cpu,
						       .from_ns = time_ns,
						       .to_ns = time_ns,
						       .count = 1,
						       .text = m->counter->id });
}

void meter_remark(const struct meter *m, const char *text)
{
	ledger_add_notice(m->ledger,
			  &(struct notice){ .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = text });
}

static void log_hit(const struct tap *tap, struct cpu_bins *cpu, const struct record *record)
{
	bins_add_hit(cpu, group_track(tap->group, LOG_PART), record);
}

static bool is_logged(const struct meter *m, const struct tap *tap)
{
	for (size_t i = 0; i < m->taps.count; i++) {
		const struct tap *other = &m->taps.items[i];
		if (other->logs && other->format == tap->format &&
		    text_equal(other->filter, tap->filter))
			return true;
	}
	return false;
}

static int add_log_taps(struct meter *m, struct error *err)
{
	if (m->counter->log == LOG_RECORDS_STACKS)
		m->form = CHANNEL_STACKS;
	group_track(groups_rest(m->groups), LOG_PART);
	formats_strings(m->config->formats);

	int rc = 0;
	for (size_t i = 0, count = m->taps.count; rc == 0 && i < count; i++) {
		const struct tap *tap = &m->taps.items[i];
		if (!tap->incidental && !is_logged(m, tap))
			rc = meter_add_tap(m,
					   (struct tap){ .hit = log_hit,
							 .format = tap->format,
							 .filter = tap->filter,
							 .needs_fields = true,
							 .logs = true },
					   err);
	}
	return rc;
}

static int open_for_records(struct meter *m, const struct engine_route *route, struct error *err)
{
	const struct counter *c = m->counter;
	const char *tracepoint = c->tracepoint ? c->tracepoint : c->enable;

	if (c->meter == METER_HARDIRQ)
		return hardirq_meter_open(m, err);
	if (c->meter == METER_IPI)
		return ipi_meter_open(m, err);
	if (c->function && !route->entry)
		return error_set(err, EINVAL, "there is no probe on %s", c->function);
	if (c->function && route->exit)
		return span_meter_open(m, route->entry, route->exit, err);
	if (c->function)
		return value_meter_open(m, route->entry, err);
	if (!tracepoint)
		return error_set(err, EINVAL,
				 "it needs a tracepoint, a regex, a function or a meter");
	if (c->span_end)
		return span_meter_open(m, tracepoint, c->span_end, err);
	return value_meter_open(m, tracepoint, err);
}

int meter_open(struct meter *m, const struct engine_route *route, struct error *err)
{
	const struct counter *c = m->counter;
	if (c->regex && counter_is_classic(c) && (route->prefer_text || !c->tracepoint))
		return regex_meter_open(m, route, err);

	int rc = open_for_records(m, route, err);
	return rc == 0 && c->log != LOG_RECORDS_NO ? add_log_taps(m, err) : rc;
}

void meter_close(struct meter *m)
{
	if (m->ops && m->ops->close)
		m->ops->close(m);
	groups_free(m->groups);
	free(m->taps.items);
}

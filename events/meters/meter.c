#include "events/meters/meter.h"

#include <stdlib.h>

#include "events/decode/probe_fields.h"
#include "events/decode/syscall.h"
#include "events/meters/levels.h"
#include "support/text.h"

#define MARKER_TRACEPOINT "ftrace/print"

enum series_kind meter_value_kind(const struct counter *counter)
{
	return counter->class == COUNTER_ABSOLUTE ? SERIES_LEVEL : SERIES_AMOUNT;
}

int meter_make_groups(struct meter *m, enum series_kind kind, bool is_unsigned, struct error *err)
{
	const struct counter *counter = m->counter;
	bool pairs_ipis = counter->meter == METER_IPI && counter->measure == MEASURE_LATENCY;

	m->is_unsigned = is_unsigned;
	m->groups = groups_new(&(struct groups_config){
		.store = m->store,
		.counter = counter,
		.formats = m->config->formats,
		.kind = counter->in_flight ? SERIES_LEVEL : kind,
		.has_no_main_part = counter->residency,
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
	/* Of the tracers' own records, perf gets these alone, and an instance can enable none. */
	if (text_starts_with(tracepoint, "ftrace/") && !text_equal(tracepoint, "ftrace/function"))
		return error_set(
			err, EINVAL, "%s is a tracer's own record, not a tracepoint; %s",
			tracepoint,
			text_equal(tracepoint, MARKER_TRACEPOINT)
				? "it can be counted whole, as gavial stat does, or matched "
				  "with a regex such as \"^tracing_mark_write: frame\""
				: "read it with that tracer, or choose from `gavial list`");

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

int meter_subscribe(struct meter *m, struct subscription subscription, struct error *err)
{
	subscription.meter = m;
	if (!subscription.group)
		subscription.group = groups_rest(m->groups);
	if (m->counter->cpu_field && !subscription.incidental && !subscription.logs) {
		int rc = meter_number_field(subscription.format, m->counter->cpu_field,
					    &subscription.cpu_field, err);
		if (rc < 0)
			return rc;
	}
	if (subscription.keys || subscription.fields[0] || subscription.cpu_field)
		subscription.needs_fields = true;
	if (subscription.filter && !subscription.logs) {
		int rc = syscall_filter(subscription.format, &subscription.filter, &m->texts, err);
		if (rc < 0)
			return rc;
	}
	return array_push(&m->subscriptions, subscription) ? 0 : error_no_memory(err);
}

void meter_bad_record(const struct meter *m, const struct cpu_bins *cpu, uint64_t time_ns)
{
	series_store_add_notice(m->store, &(struct notice){ .kind = NOTICE_BAD_RECORDS,
							    .cpu = cpu->cpu,
							    .from_ns = time_ns,
							    .to_ns = time_ns,
							    .count = 1,
							    .text = m->counter->id });
}

void meter_remark(const struct meter *m, const char *text)
{
	series_store_add_notice(
		m->store, &(struct notice){ .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = text });
}

#define METER_OPENER(NAME, name) [METER_##NAME] = name##_meter_open,
static int (*const named_meters[])(struct meter *m,
				   struct error *err) = { NAMED_METERS(METER_OPENER) };

static int open_for_records(struct meter *m, const struct engine_route *route, struct error *err)
{
	const struct counter *c = m->counter;
	const char *tracepoint = c->tracepoint ? c->tracepoint : c->enable;

	if (c->meter != METER_FROM_ATTRIBUTES)
		return named_meters[c->meter](m, err);
	if (c->function && !route->entry)
		return error_set(err, EINVAL, "there is no probe on %s", c->function);
	if (c->function && route->exit)
		return span_meter_open(m, route->entry, route->exit, err);
	if (c->function && (c->measure == MEASURE_TIME || route->roles > PROBE_ENTRY))
		return calls_meter_open(m, route, err);
	if (route->variant_count > 1)
		return variants_meter_open(m, route, err);
	if (c->function)
		return value_meter_open(m, route->entry, err);
	if (!tracepoint)
		return error_set(err, EINVAL,
				 "it needs a tracepoint, a regex, a function or a meter");
	if (c->level_down)
		return flight_meter_open(m, err);
	if (c->span_end)
		return span_meter_open(m, tracepoint, c->span_end, err);
	return value_meter_open(m, tracepoint, err);
}

bool meter_reads_markers(const struct counter *c)
{
	struct counter unlogged = *c;
	unlogged.log = c->log == LOG_RECORDS_FIELDS && !c->regex ? LOG_RECORDS_NO : c->log;
	return text_equal(c->tracepoint ? c->tracepoint : c->enable, MARKER_TRACEPOINT) &&
	       (counter_is_classic(&unlogged) || counter_groups_lines(c)) && (c->regex || !c->arg);
}

static int open_kind(struct meter *m, const struct engine_route *route, struct error *err)
{
	const struct counter *c = m->counter;
	bool reads_text =
		meter_reads_markers(c) || counter_groups_lines(c) ||
		(c->regex && counter_is_classic(c) && (route->prefer_text || !c->tracepoint));

	int rc = reads_text ? regex_meter_open(m, route, err) : open_for_records(m, route, err);
	if (rc == 0 && route->watch)
		rc = left_out_watch(m, route, err);
	return rc == 0 && c->log != LOG_RECORDS_NO ? meter_add_log(m, err) : rc;
}

/* Any CPU's record may change such a level, or belong to another CPU, so all come in order. */
static int open_levels(struct meter *m, struct error *err)
{
	const struct counter *c = m->counter;
	if (!counter_is_in_flight(c) && !c->residency && !c->cpu_field)
		return 0;

	m->ordered = true;
	for (size_t i = 0; i < m->subscriptions.count; i++)
		m->subscriptions.items[i].summable = false;
	int rc = counter_is_in_flight(c) ? flight_open(m, err) : 0;
	if (rc < 0 || !c->residency)
		return rc;

	const struct subscription *first = m->subscriptions.items;
	bool is_field = c->arg && !c->level_down && m->subscriptions.count;
	return residency_open(m, is_field ? first->format : NULL,
			      is_field ? first->fields[0] : NULL, err);
}

int meter_open(struct meter *m, const struct engine_route *route, struct error *err)
{
	int rc = open_kind(m, route, err);
	return rc < 0 ? rc : open_levels(m, err);
}

int meter_open_direct(struct meter *m, bool is_unsigned, struct error *err)
{
	int rc = meter_make_groups(m, SERIES_LEVEL, is_unsigned, err);
	return rc < 0 ? rc : open_levels(m, err);
}

void meter_hit_in_order(const struct subscription *subscription, struct cpu_bins *cpu,
			struct record *record)
{
	const struct meter *m = subscription->meter;
	int64_t number;
	if (!subscription->cpu_field) {
		subscription->hit(subscription, cpu, record);
	} else if (field_integer(subscription->cpu_field, record, &number) &&
		   (uint64_t)number < m->config->cpu_count) {
		record->cpu = (uint16_t)number;
		subscription->hit(subscription, bins_of_cpu(m->bins, record->cpu), record);
	} else {
		series_store_report(m->store, NOTICE_BAD_RECORDS, record->time_ns, 1,
				    "%s: field %s names no CPU of this machine; leave those hits "
				    "out with filter",
				    m->counter->id, m->counter->cpu_field);
	}
}

/* With `cpu_field`, the records may have been about any CPU. */
void meter_lost(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	unsigned first = m->counter->cpu_field ? 0 : cpu->cpu;
	unsigned end = m->counter->cpu_field ? m->config->cpu_count : first + 1;
	for (unsigned i = first; i < end; i++) {
		if (m->ops && m->ops->lost)
			m->ops->lost(m, bins_of_cpu(m->bins, i), time_ns);
		if (m->residency && !m->flight)
			residency_forget(m->residency, i, time_ns);
	}
	if (m->flight)
		flight_show(m, time_ns);
}

void meter_finish(struct meter *m, uint64_t time_ns)
{
	if (m->ops && m->ops->finish)
		m->ops->finish(m, time_ns);
	left_out_finish(m, time_ns);
}

void meter_close(struct meter *m)
{
	if (m->ops && m->ops->close)
		m->ops->close(m);
	flight_free(m->flight);
	residency_free(m->residency);
	groups_free(m->groups);
	free(m->subscriptions.items);
	arena_free(&m->texts);
	map_free(&m->watched);
}

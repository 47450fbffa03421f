/* Makes the span meter's subscriptions from a counter's attributes. */
#include <string.h>

#include "events/catalogue/span_events.h"
#include "events/meters/span_state.h"
#include "support/text.h"

static bool is_number(const struct field *field)
{
	return field->type <= FIELD_TEXT_POINTER;
}

/* The thread's id as the kernel writes it in fields, whatever the pid namespace. */
static const struct field *matched_field(const struct format *format, const char *name,
					 struct error *err)
{
	return format_field(format, text_equal(name, "@tid") ? "common_pid" : name, err);
}

static bool holds_thread(const struct field *field)
{
	return text_equal(field->name, "common_pid") || text_equal(field->declared_type, "pid_t");
}

static int match_fields(struct span_state *state, const struct span_match *match, size_t i,
			struct subscription *begin, struct subscription *end, struct error *err)
{
	const char *first = match->fields[i].begin, *second = match->fields[i].end;
	begin->fields[i] = matched_field(begin->format, first, err);
	end->fields[i] = begin->fields[i] ? matched_field(end->format, second, err) : NULL;
	if (!end->fields[i] && begin->fields[i] && text_equal(first, second))
		error_append(err, "; to match two names, write %s=OTHER", first);
	if (!end->fields[i])
		return -EINVAL;
	if (text_equal(first, second))
		return 0;

	if (is_number(begin->fields[i]) != is_number(end->fields[i]))
		return error_set(err, EINVAL,
				 "span_match has %s=%s, but only one of them is a number, so they "
				 "are never equal",
				 first, second);
	if (holds_thread(begin->fields[i]) || holds_thread(end->fields[i]))
		state->thread_fields |= 1U << i;
	return 0;
}

static int read_match(struct span_state *state, const char *text, struct subscription *begin,
		      struct subscription *end, struct error *err)
{
	struct span_match match;
	int rc = span_match_read(&match, text, err);
	state->by_cpu = match.by_cpu;
	state->by_thread = match.by_thread;
	for (size_t i = 0; rc == 0 && i < match.field_count; i++)
		rc = match_fields(state, &match, i, begin, end, err);
	return rc;
}

/* An end with no beginning is counted in a group only if it has the keys that that would have. */
static bool end_has_same_keys(const struct span_state *state, const struct counter *counter)
{
	struct group_by by;
	return group_by_read(&by, counter->group_by, NULL) == 0 &&
	       (state->by_cpu || !group_by_has(&by, KEY_CPU)) &&
	       (state->by_thread || !(group_by_has(&by, KEY_TID) || group_by_follows_threads(&by)));
}

static int group_like_beginning(struct meter *m, const struct span_event *event,
				struct subscription *subscription, struct error *err)
{
	struct group_by by;
	const char *list = NULL;
	int rc = group_by_read(&by, m->counter->group_by, err);
	for (size_t i = 0; rc == 0 && i < by.count; i++)
		list = arena_printf(&m->texts, "%s%s%s", list ? list : "", list ? "," : "",
				    span_event_field(event, by.keys[i].name));
	if (m->texts.failed)
		return error_no_memory(err);
	return rc < 0 ? rc : meter_group_by(m, subscription, list, err);
}

/* Subscribes to an event that stands in for the beginning, perhaps with other names for fields. */
static int add_event(struct meter *m, const struct subscription *begin,
		     const struct span_event *event, subscription_function *hit, struct error *err)
{
	struct subscription added = { .hit = hit, .needs_fields = begin->needs_fields };
	if (event->filter)
		added.filter = arena_copy_part(&m->texts, event->filter, event->filter_length);
	int rc = meter_find(m, event->tracepoint, &added.format, err);
	if (rc < 0)
		return rc;

	for (size_t i = 0; i < event->alias_count; i++)
		if (!format_field(begin->format, event->aliases[i].field, err))
			return -EINVAL;
	for (size_t i = 0; i < MAX_MATCH_FIELDS && begin->fields[i]; i++) {
		const char *name = span_event_field(event, begin->fields[i]->name);
		added.fields[i] = matched_field(added.format, name, err);
		if (!added.fields[i])
			return -EINVAL;
		if (is_number(added.fields[i]) != is_number(begin->fields[i]))
			return error_set(err, EINVAL,
					 "only one of %s and %s of %s is a number, so they are "
					 "never equal",
					 begin->fields[i]->name, name, event->tracepoint);
	}
	if (hit == span_begin_hit)
		rc = group_like_beginning(m, event, &added, err);
	if (m->texts.failed)
		return error_no_memory(err);
	return rc < 0 ? rc : meter_subscribe(m, added, err);
}

static int add_events(struct meter *m, const struct subscription *begin, const char *list,
		      subscription_function *hit, struct error *err)
{
	struct span_event event;
	int rc = 0;
	while (rc == 0 && (rc = span_event_read(&event, &list, err)) > 0)
		rc = add_event(m, begin, &event, hit, err);
	return rc;
}

/*
 * With PREEMPT_RT these run in a thread, which stays on its CPU but can be preempted, also by
 * another thread that runs the same softirq.
 */
static bool is_preemptible_softirq(const struct meter *m, const char *begin, const char *end)
{
	static const char *const spans[][2] = {
		{ "irq/softirq_entry", "irq/softirq_exit" },
		{ "irq/tasklet_entry", "irq/tasklet_exit" },
		{ "timer/timer_expire_entry", "timer/timer_expire_exit" },
		{ "timer/hrtimer_expire_entry", "timer/hrtimer_expire_exit" },
		{ "rcu/rcu_batch_start", "rcu/rcu_batch_end" },
	};
	for (size_t i = 0; m->config->preempt_rt && i < ARRAY_SIZE(spans); i++)
		if (strcmp(begin, spans[i][0]) == 0 && strcmp(end, spans[i][1]) == 0)
			return true;
	return false;
}

int span_meter_open(struct meter *m, const char *begin_name, const char *end_name,
		    struct error *err)
{
	const struct counter *counter = m->counter;
	struct subscription begin = { .hit = span_begin_hit, .filter = counter->filter };
	struct subscription end = { .hit = span_end_hit, .filter = counter->span_end_filter };

	int rc = meter_find(m, begin_name, &begin.format, err);
	if (rc == 0)
		rc = meter_find(m, end_name, &end.format, err);
	if (rc == 0)
		rc = span_meter_init(m, err);
	if (rc < 0)
		return rc;

	struct span_state *state = m->state;
	state->repeat = counter->span_repeat;
	if (counter->function) {
		rc = read_match(state, "thread", &begin, &end, err);
		begin.fields[STACK_FIELD] = format_field(begin.format, PROBE_STACK_FIELD, NULL);
		end.fields[STACK_FIELD] = format_field(end.format, PROBE_STACK_FIELD, NULL);
		begin.needs_fields = end.needs_fields = true;
	} else if (counter->span_match) {
		rc = read_match(state, counter->span_match, &begin, &end, err);
	}
	m->ordered = !state->by_cpu;

	/* With fields, all three events have their thread from the same place. */
	bool preemptible = is_preemptible_softirq(m, begin_name, end_name);
	if (preemptible)
		state->by_thread = begin.needs_fields = end.needs_fields = true;
	if (preemptible && !counter->exclude_irqs && !counter->in_flight)
		meter_remark(m, "with PREEMPT_RT a softirq's time includes that for which it was "
				"preempted; net time (--net, exclude_irqs) leaves that out");

	if (rc == 0)
		rc = meter_group_by(m, &begin, counter->group_by, err);
	if (rc == 0 && begin.format != end.format && !counter->function &&
	    end_has_same_keys(state, counter))
		meter_group_by(m, &end, counter->group_by, NULL);
	/* The end comes first, so that one event may both end a span and begin the next. */
	if (rc == 0)
		rc = meter_subscribe(m, end, err);
	if (rc == 0)
		rc = add_events(m, &begin, counter->span_cancel, span_cancel_hit, err);
	if (rc == 0)
		rc = meter_subscribe(m, begin, err);
	if (rc == 0)
		rc = add_events(m, &begin, counter->span_also, span_begin_hit, err);
	if (rc < 0 || !counter->exclude_irqs)
		return rc;
	if (!state->by_cpu)
		return error_set(err, EINVAL, "exclude_irqs needs spans that are matched by cpu");
	return span_exclude_interrupts(m, preemptible, err);
}

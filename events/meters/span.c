/* The meter that pairs beginnings with ends. */
#include "events/meters/span.h"

#include <stdlib.h>

#include "events/meters/interrupts.h"
#include "events/meters/levels.h"
#include "events/meters/span_state.h"

/*
 * A counter's open spans, on all CPUs together. One more, and its table is emptied: most are then
 * spans whose end will never come. A CPU with few is spared, whatever the others hold.
 */
#define MAX_OPEN (1U << 20)
#define FEW_OPEN 1024

/* How far from the innermost call a return looks for its own. */
#define MAX_MISSED_DEPTH 4096

static struct open_spans *spans_of(struct span_state *state, const struct cpu_bins *cpu)
{
	return &state->cpus[state->by_cpu ? cpu->cpu : 0].open;
}

static void count(struct cpu_bins *cpu, struct group *group, enum part part, uint64_t time_ns)
{
	bins_add(cpu, group_track(group, part), time_ns, 0, 1);
}

/* Thread 0 is a different idle task on each CPU. */
static uint64_t thread_key(uint64_t tid, const struct record *record)
{
	return tid ? tid : (uint64_t)(record->cpu + 1) << 32;
}

/* With one thing to match, the key is that thing; with more, it is a 64-bit hash of them. */
static bool mix_fields(const struct subscription *subscription, const struct record *record,
		       uint64_t *key)
{
	const struct span_state *state = subscription->meter->state;
	for (size_t i = 0; i < MAX_MATCH_FIELDS && subscription->fields[i]; i++) {
		const uint8_t *bytes;
		size_t length;
		int64_t value;
		if (subscription->fields[i]->type <= FIELD_TEXT_POINTER &&
		    field_integer(subscription->fields[i], record, &value))
			*key = map_mix(*key, state->thread_fields >> i & 1
						     ? thread_key((uint64_t)value, record)
						     : (uint64_t)value);
		else if (field_bytes(subscription->fields[i], record, &bytes, &length))
			*key = map_mix(*key, map_hash(bytes, length));
		else
			return false;
	}
	return true;
}

static inline bool key_of(const struct subscription *subscription, const struct record *record,
			  uint64_t *key)
{
	const struct span_state *state = subscription->meter->state;
	*key = state->by_thread ? thread_key((uint32_t)record->tid, record) : 0;
	return !subscription->fields[0] || mix_fields(subscription, record, key);
}

static inline uint64_t stack_pointer_of(const struct subscription *subscription,
					const struct record *record)
{
	int64_t value = 0;
	if (subscription->fields[STACK_FIELD])
		field_integer(subscription->fields[STACK_FIELD], record, &value);
	return (uint64_t)value;
}

static void give_up(struct meter *m, struct open_spans *open, enum part part, uint64_t time_ns)
{
	for (size_t i = 0; i < open->entries.count; i++) {
		const struct open_span *span = &open->entries.items[i];
		if (!span->group)
			continue;
		count(bins_of_cpu(m->bins, span->cpu), span->group, part, time_ns);
		flight_end(m, span);
	}
	atomic_fetch_sub(&((struct span_state *)m->state)->entries, open->entries.count);
	open_spans_free(open);
}

/* For a table that is about to grow. */
static void keep_within_limit(struct meter *m, struct open_spans *open, uint64_t time_ns)
{
	struct span_state *state = m->state;
	if (atomic_fetch_add(&state->entries, 1) < MAX_OPEN || open->count < FEW_OPEN)
		return;

	series_store_report(
		m->store, NOTICE_LIMIT, time_ns, open->count,
		"%s: more than %u spans were open at once, and were given up; leave out "
		"those that never end with filter or span_repeat",
		m->counter->id, MAX_OPEN);
	give_up(m, open, DROPPED_PART, time_ns);
}

/*
 * A clock that runs while the record's thread, which is the current one, is off this CPU. Only the
 * difference of two readings within a span means anything.
 */
static uint64_t preempted_ns(const struct meter *m, struct span_cpu *here,
			     const struct record *record)
{
	const uint64_t *ran_ns = map_find(&here->ran_ns, (uint32_t)record->tid);
	if (!ran_ns && !map_put(&here->ran_ns, (uint32_t)record->tid, 0))
		series_store_out_of_memory(m->store);
	return here->switch_ns - (ran_ns ? *ran_ns : 0);
}

static void switch_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		       const struct record *record)
{
	struct span_cpu *here = &((struct span_state *)subscription->meter->state)->cpus[cpu->cpu];
	uint64_t now_ns = record->time_ns - here->irq_total_ns;
	if (!here->open.count)
		map_clear(&here->ran_ns);

	uint64_t *ran_ns = map_find(&here->ran_ns, (uint32_t)record->tid);
	if (ran_ns)
		*ran_ns += now_ns - here->switch_ns;
	here->switch_ns = now_ns;
	here->switched_out = ran_ns ? record->tid : 0;
}

/* Following a task, perf shows the switch away from it, but not the one back. */
static void check_switched_in(const struct meter *m, const struct span_cpu *here,
			      const struct record *record)
{
	if (record->tid && record->tid == here->switched_out)
		series_store_report(
			m->store, NOTICE_HIDDEN, record->time_ns, 1,
			"%s: the kernel did not show when a preempted softirq ran again, so "
			"its net time is too high; use -S yes or --collector ftrace",
			m->counter->id);
}

static bool set_aside_at_edge(const struct subscription *subscription, struct cpu_bins *cpu,
			      const struct record *record, enum part part)
{
	bool is_at_edge = meter_is_at_edge(subscription->meter, record);
	if (is_at_edge)
		count(cpu, subscription_group(subscription, record), part, record->time_ns);
	return is_at_edge;
}

void span_begin_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		    const struct record *record)
{
	struct span_state *state = subscription->meter->state;
	struct open_spans *open = spans_of(state, cpu);
	uint64_t key;
	if (!key_of(subscription, record, &key)) {
		meter_bad_record(subscription->meter, cpu, record->time_ns);
		return;
	}

	if (set_aside_at_edge(subscription, cpu, record, UNMATCHED_BEGINS_PART))
		return;

	struct open_span earlier;
	if (state->repeat == REPEAT_FIRST && open_spans_top(open, key))
		return;
	if (state->repeat == REPEAT_LAST && open_spans_pop(open, key, &earlier)) {
		count(cpu, earlier.group, UNMATCHED_BEGINS_PART, record->time_ns);
		flight_end(subscription->meter, &earlier);
	}
	if (!open->first_free)
		keep_within_limit(subscription->meter, open, record->time_ns);

	struct span_cpu *here = &state->cpus[cpu->cpu];
	struct open_span span = {
		.begin_ns = record->time_ns,
		.irq_ns = here->irq_total_ns +
			  (here->irq_depth ? record->time_ns - here->irq_since_ns : 0),
		.stack_pointer = stack_pointer_of(subscription, record),
		.group = subscription_group(subscription, record),
		.tid = record->tid,
		.cpu = cpu->cpu,
	};
	if (state->excludes_preemption) {
		span.begin_ns -= preempted_ns(subscription->meter, here, record);
		here->switched_out = 0;
	}
	if (!open_spans_push(open, key, &span))
		series_store_out_of_memory(subscription->meter->store);
	if (subscription->meter->flight) {
		flight_begin(subscription->meter, &span);
		flight_show(subscription->meter, record->time_ns);
	}
}

/*
 * The kernel drops the returns of the innermost calls when it is out of return probes, and longjmp
 * skips some. The stack pointer tells which call a return belongs to: it is back where it was at
 * the entry, or one word higher where a call pushes the return address.
 */
static void skip_missed_returns(const struct subscription *subscription, struct cpu_bins *cpu,
				const struct record *record, uint64_t key)
{
	struct meter *m = subscription->meter;
	struct open_spans *open = spans_of(m->state, cpu);
	uint64_t stack_pointer = stack_pointer_of(subscription, record);
	uint64_t missed = 0;

	const struct open_span *span = open_spans_top(open, key);
	while (span && stack_pointer - span->stack_pointer > sizeof(uint64_t))
		span = ++missed < MAX_MISSED_DEPTH ? open_spans_outer(open, span) : NULL;
	if (!span || !missed)
		return;

	struct open_span inner;
	for (uint64_t i = 0; i < missed && open_spans_pop(open, key, &inner); i++) {
		count(cpu, inner.group, UNMATCHED_BEGINS_PART, record->time_ns);
		flight_end(m, &inner);
	}

	/* The kernel counts its own functions' misses, and the daemon reports those. */
	if (counter_probes_user_code(m->counter))
		series_store_add_notice(m->store, &(struct notice){ .kind = NOTICE_MISSED_PROBES,
								    .cpu = NO_CPU,
								    .from_ns = record->time_ns,
								    .to_ns = record->time_ns,
								    .count = missed,
								    .text = m->counter->id });
}

void span_end_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		  const struct record *record)
{
	struct span_state *state = subscription->meter->state;
	uint64_t key;
	if (!key_of(subscription, record, &key)) {
		meter_bad_record(subscription->meter, cpu, record->time_ns);
		return;
	}
	if (set_aside_at_edge(subscription, cpu, record, UNMATCHED_ENDS_PART))
		return;
	if (subscription->fields[STACK_FIELD])
		skip_missed_returns(subscription, cpu, record, key);

	struct open_span span;
	if (!open_spans_pop(spans_of(state, cpu), key, &span)) {
		count(cpu, subscription_group(subscription, record), UNMATCHED_ENDS_PART,
		      record->time_ns);
		flight_remark_on_end(subscription->meter);
		return;
	}
	if (subscription->meter->flight) {
		flight_end(subscription->meter, &span);
		flight_show(subscription->meter, record->time_ns);
		return;
	}

	struct span_cpu *here = &state->cpus[cpu->cpu];
	uint64_t begin_ns = span.begin_ns;
	if (here->irq_total_ns > span.irq_ns)
		begin_ns += here->irq_total_ns - span.irq_ns;
	if (state->excludes_preemption) {
		begin_ns += preempted_ns(subscription->meter, here, record);
		check_switched_in(subscription->meter, here, record);
	}
	bins_add_span(cpu, group_track(span.group, MAIN_PART), record->time_ns, span.tid, span.cpu,
		      record->time_ns > begin_ns ? record->time_ns - begin_ns : 0);
}

void span_cancel_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		     const struct record *record)
{
	struct meter *m = subscription->meter;
	struct open_span span;
	uint64_t key;
	if (!key_of(subscription, record, &key)) {
		meter_bad_record(m, cpu, record->time_ns);
	} else if (open_spans_pop(spans_of(m->state, cpu), key, &span)) {
		count(cpu, span.group, UNMATCHED_BEGINS_PART, record->time_ns);
		flight_end(m, &span);
		if (m->flight)
			flight_show(m, record->time_ns);
	}
}

static void irq_entry_hit(const struct subscription *subscription, struct cpu_bins *cpu,
			  const struct record *record)
{
	struct span_cpu *here = &((struct span_state *)subscription->meter->state)->cpus[cpu->cpu];
	if (!meter_is_at_edge(subscription->meter, record) && here->irq_depth++ == 0)
		here->irq_since_ns = record->time_ns;
}

static void irq_exit_hit(const struct subscription *subscription, struct cpu_bins *cpu,
			 const struct record *record)
{
	struct span_cpu *here = &((struct span_state *)subscription->meter->state)->cpus[cpu->cpu];
	if (here->irq_depth && --here->irq_depth == 0 && record->time_ns > here->irq_since_ns)
		here->irq_total_ns += record->time_ns - here->irq_since_ns;
}

static void lose_spans(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	struct span_state *state = m->state;
	state->cpus[cpu->cpu].irq_depth = 0;
	give_up(m, spans_of(state, cpu), DROPPED_PART, time_ns);
}

static void finish_spans(struct meter *m, uint64_t time_ns)
{
	struct span_state *state = m->state;
	for (unsigned cpu = 0; cpu < m->config->cpu_count; cpu++)
		give_up(m, &state->cpus[cpu].open, UNMATCHED_BEGINS_PART, time_ns);
}

static void close_spans(struct meter *m)
{
	struct span_state *state = m->state;
	for (unsigned cpu = 0; cpu < m->config->cpu_count; cpu++) {
		open_spans_free(&state->cpus[cpu].open);
		map_free(&state->cpus[cpu].ran_ns);
	}
	free(state);
}

int span_meter_init(struct meter *m, struct error *err)
{
	static const struct meter_ops ops = { .lost = lose_spans,
					      .finish = finish_spans,
					      .close = close_spans };
	struct span_state *state =
		calloc(1, sizeof(*state) + m->config->cpu_count * sizeof(state->cpus[0]));
	if (!state)
		return error_no_memory(err);

	state->by_cpu = true;
	m->state = state;
	m->ops = &ops;
	return meter_make_groups(m, SERIES_TIMING, false, err);
}

static int add_irq_subscriptions(struct meter *m, const struct interrupt *interrupt,
				 struct error *err)
{
	struct subscription subscription = { .hit = irq_entry_hit,
					     .format = interrupt->entry,
					     .incidental = true };
	int rc = meter_subscribe(m, subscription, err);

	subscription.hit = irq_exit_hit;
	subscription.format = interrupt->exit;
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}

static int exclude_preemption(struct meter *m, struct error *err)
{
	struct subscription subscription = { .hit = switch_hit,
					     .needs_fields = true,
					     .incidental = true };
	((struct span_state *)m->state)->excludes_preemption = true;

	int rc = meter_find(m, "sched/sched_switch", &subscription.format, err);
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}

int span_exclude_interrupts(struct meter *m, bool preemptible, struct error *err)
{
	int rc = interrupts_each(m, true, add_irq_subscriptions, err);
	return rc == 0 && preemptible ? exclude_preemption(m, err) : rc;
}

/*
 * The meter for a user's function whose instructions are probed (events/decode/probe_fields.h).
 *
 * A call is known by its frame: the stack pointer at its entry, which is the same at its return and
 * at any jump to the entry. So calls need not nest, and one that was left by an exception is
 * displaced by the next in its frame. Go moves stacks, so there a frame is a goroutine and a depth.
 */
#include <stdlib.h>

#include "events/decode/probe_fields.h"
#include "events/meters/levels.h"

#define MAX_OPEN (1U << 20)

/* In a value of `newest`, above the thread: another thread had a call open in the same frame. */
#define CONTESTED (UINT64_C(1) << 32)

enum {
	ROLE,
	STACK,
	CALLER,
	FLAGS,
	GOROUTINE,
	STACK_TOP,
	FIELD_COUNT
};

struct call_meter {
	const struct field *fields[FIELD_COUNT]; /* NULL for one that the probes lack */
	bool sees_returns;
	const char *untimed_cause;
	bool told_cause;
	bool told_threads;
	struct open_spans open;
	struct map
		jumps; /* from a call's key to the jump that it has just reached: state and role */

	/*
	 * ftrace does not give the process, so its calls are kept by thread, though a fibre or a
	 * goroutine may return in another. This has the thread of each frame's newest open call.
	 */
	struct map newest;
};

struct probe_hit {
	struct meter *meter;
	struct cpu_bins *cpu;
	const struct record *record;
	unsigned roles;
	uint32_t caller;
	uint8_t flags;
	uint64_t frame;
	uint64_t key;
};

static uint64_t key_in(uint64_t frame, int32_t task)
{
	const uint64_t words[] = { frame, (uint32_t)task };
	return map_hash(words, sizeof(words));
}

static bool read_hit(const struct call_meter *c, struct probe_hit *hit)
{
	int64_t values[FIELD_COUNT] = { [ROLE] = PROBE_ENTRY };
	for (size_t i = 0; i < FIELD_COUNT; i++)
		if (c->fields[i] && !field_integer(c->fields[i], hit->record, &values[i]))
			return false;

	const uint64_t place[] = { (uint64_t)values[GOROUTINE],
				   (uint64_t)values[STACK_TOP] - (uint64_t)values[STACK] };
	hit->roles = (unsigned)values[ROLE];
	hit->caller = (uint32_t)values[CALLER];
	hit->flags = (uint8_t)values[FLAGS];
	hit->frame = place[0] ? map_hash(place, sizeof(place)) : place[1];
	hit->key = key_in(hit->frame, hit->record->pid ? hit->record->pid : hit->record->tid);
	return true;
}

static void put(struct meter *m, struct map *map, uint64_t key, uint64_t value)
{
	if (!map_put(map, key, value))
		series_store_out_of_memory(m->store);
}

/*
 * The role of the jump that led to this hit, or 0. A signal's handler may have left the call just
 * after the jump's probe. A jump changes neither caller nor flags, so those tell the next call.
 */
static unsigned take_jump(struct call_meter *c, const struct probe_hit *hit)
{
	/* A goroutine can be preempted between the jump and the entry, and go on in any thread. */
	uint64_t key = c->fields[GOROUTINE] && !hit->record->pid ? hit->frame : hit->key;
	const uint64_t *found = map_find(&c->jumps, key);
	uint64_t state = (uint64_t)hit->caller << 16 | (uint64_t)hit->flags << 8;
	unsigned jump = found && *found >> 8 == state >> 8 ? (uint8_t)*found : 0;
	if (found)
		map_remove(&c->jumps, key);
	if (hit->roles & (PROBE_LOOP | PROBE_TAIL_CALL))
		put(hit->meter, &c->jumps, key,
		    state | (hit->roles & (PROBE_LOOP | PROBE_TAIL_CALL)));
	return jump;
}

/* Counts a call that will get no time. One that may well have returned is also `untimed`. */
static void count_unended(struct meter *m, const struct open_span *call, bool untimed,
			  uint64_t time_ns)
{
	struct call_meter *c = m->state;
	struct cpu_bins *cpu = bins_of_cpu(m->bins, call->cpu);
	bins_add(cpu, group_track(call->group, UNMATCHED_BEGINS_PART), time_ns, 0, 1);
	if (untimed || c->untimed_cause)
		bins_add(cpu, group_track(call->group, UNTIMED_PART), time_ns, 0, 1);
	if (c->untimed_cause && !c->told_cause)
		series_store_report(m->store, NOTICE_REMARK, time_ns, 0,
				    "%s calls of %s are counted, but have no times: %s",
				    c->sees_returns ? "some" : "the", m->counter->function,
				    c->untimed_cause);
	c->told_cause = true;
}

static void begin_call(struct call_meter *c, const struct probe_hit *hit, struct group *group)
{
	struct meter *m = hit->meter;
	const struct record *record = hit->record;
	struct open_span call = { .begin_ns = record->time_ns,
				  .group = group,
				  .tid = record->tid,
				  .caller = hit->caller,
				  .cpu = hit->cpu->cpu };
	if (!c->sees_returns || meter_is_at_edge(m, record)) {
		count_unended(m, &call, false, record->time_ns);
		return;
	}

	if (c->open.count >= MAX_OPEN) {
		series_store_report(
			m->store, NOTICE_LIMIT, record->time_ns, c->open.count,
			"%s: more than %u calls had not returned, and were given up; count "
			"the function instead of timing it",
			m->counter->id, MAX_OPEN);
		m->ops->lost(m, hit->cpu, record->time_ns);
	}
	if (!open_spans_push(&c->open, hit->key, &call))
		series_store_out_of_memory(m->store);
	flight_begin(m, &call);
	if (record->pid)
		return;

	const uint64_t *newest = map_find(&c->newest, hit->frame);
	bool contested = newest && *newest != (uint32_t)record->tid;
	put(m, &c->newest, hit->frame, (uint32_t)record->tid | (contested ? CONTESTED : 0));
}

/*
 * Without the process, sets *key to the call that a return most likely ends, and says whether that
 * is certain. Goroutines change threads all the time. Elsewhere, a call in the same frame of
 * another thread is as likely to belong to another process that was forked from the same parent.
 */
static bool find_across_threads(struct call_meter *c, const struct probe_hit *hit, uint64_t *key)
{
	const uint64_t *newest = map_find(&c->newest, hit->frame);
	if (newest && (int32_t)*newest == hit->record->tid)
		return true;
	if (open_spans_top(&c->open, hit->key) || !newest)
		return !c->fields[GOROUTINE];
	*key = key_in(hit->frame, (int32_t)*newest);
	return c->fields[GOROUTINE] && !(*newest & CONTESTED);
}

/* False if the return belongs to no call that was seen. */
static bool end_call(struct call_meter *c, const struct probe_hit *hit)
{
	struct meter *m = hit->meter;
	uint64_t now_ns = hit->record->time_ns, key = hit->key;
	bool certain = hit->record->pid || find_across_threads(c, hit, &key);
	bool shared = hit->roles & PROBE_SHARED_RETURN;

	const struct open_span *top = open_spans_top(&c->open, key);
	if (!top && !shared)
		bins_add(hit->cpu, group_track(groups_rest(m->groups), UNMATCHED_ENDS_PART), now_ns,
			 0, 1);
	if (!top || (shared && top->caller != hit->caller))
		return false;

	const uint64_t *newest = map_find(&c->newest, hit->frame);
	if (newest && (int32_t)*newest == top->tid)
		map_remove(&c->newest, hit->frame);
	if (!certain && !c->told_threads)
		series_store_report(
			m->store, NOTICE_REMARK, now_ns, 0,
			"some calls of %s are counted, but have no times: they may have changed "
			"threads, which only --collector perf can follow",
			m->counter->function);
	c->told_threads |= !certain;

	for (struct open_span call; open_spans_pop(&c->open, key, &call);) {
		flight_end(m, &call);
		if (certain && !m->flight)
			bins_add_span(hit->cpu, group_track(call.group, MAIN_PART), now_ns,
				      call.tid, call.cpu,
				      now_ns > call.begin_ns ? now_ns - call.begin_ns : 0);
		else if (!certain)
			count_unended(m, &call, true, now_ns);
	}
	return true;
}

static void probe_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		      const struct record *record)
{
	struct meter *m = subscription->meter;
	struct call_meter *c = m->state;
	struct probe_hit hit = { .meter = m, .cpu = cpu, .record = record };
	if (!read_hit(c, &hit)) {
		meter_bad_record(m, cpu, record->time_ns);
		return;
	}

	unsigned jump = take_jump(c, &hit);
	bool is_call = (hit.roles & PROBE_ENTRY) && jump != PROBE_LOOP;
	bool displaces = (is_call || (hit.roles & PROBE_SHARED_ENTRY)) && jump != PROBE_TAIL_CALL;
	for (struct open_span left; displaces && open_spans_pop(&c->open, hit.key, &left);) {
		count_unended(m, &left, false, record->time_ns);
		if (m->flight)
			series_store_report(
				m->store, NOTICE_HIDDEN, record->time_ns, 1,
				"%s: calls were left by an exception or longjmp, which no "
				"probe shows, so the level stayed too high; time them instead",
				m->counter->id);
		flight_end(m, &left);
	}

	if (is_call && m->counter->measure == MEASURE_TIME)
		begin_call(c, &hit, subscription_group(subscription, record));
	else if (is_call)
		(m->residency		   ? residency_hit
		 : subscription->fields[0] ? field_hit
					   : count_hit)(subscription, cpu, record);
	bool returns = (hit.roles & (PROBE_RETURN | PROBE_SHARED_RETURN)) && end_call(c, &hit);
	if (m->flight)
		flight_show(m, record->time_ns);
	if (subscription->logs && (is_call || returns))
		bins_add_hit(cpu, group_track(groups_rest(m->groups), LOG_PART), record);
}

static void forget_calls(struct call_meter *c)
{
	open_spans_free(&c->open);
	map_free(&c->jumps);
	map_free(&c->newest);
}

static void drop_calls(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	struct call_meter *c = m->state;
	for (size_t i = 0; i < c->open.entries.count; i++) {
		const struct open_span *call = &c->open.entries.items[i];
		if (!call->group)
			continue;
		bins_add(cpu, group_track(call->group, DROPPED_PART), time_ns, 0, 1);
		flight_end(m, call);
	}
	forget_calls(c);
}

static void finish_calls(struct meter *m, uint64_t time_ns)
{
	struct call_meter *c = m->state;
	if (m->flight && c->open.count)
		series_store_report(
			m->store, NOTICE_REMARK, time_ns, 0,
			"%s: some calls had not returned by the end; one that was left by "
			"an exception, longjmp or exit has stayed in the level",
			m->counter->id);
	for (size_t i = 0; i < c->open.entries.count; i++)
		if (c->open.entries.items[i].group)
			count_unended(m, &c->open.entries.items[i], false, time_ns);
	forget_calls(c);
}

static void close_calls(struct meter *m)
{
	forget_calls(m->state);
	free(m->state);
}

int calls_meter_open(struct meter *m, const struct engine_route *route, struct error *err)
{
	static const struct meter_ops ops = { .lost = drop_calls,
					      .finish = finish_calls,
					      .close = close_calls };
	static const char *const names[FIELD_COUNT] = {
		[ROLE] = PROBE_ROLE_FIELD,	     [STACK] = PROBE_STACK_FIELD,
		[CALLER] = PROBE_CALLER_FIELD,	     [GOROUTINE] = PROBE_GOROUTINE_FIELD,
		[STACK_TOP] = PROBE_STACK_TOP_FIELD, [FLAGS] = PROBE_FLAGS_FIELD,
	};
	const struct counter *counter = m->counter;
	struct call_meter *c = calloc(1, sizeof(*c));
	if (!c)
		return error_no_memory(err);
	c->sees_returns = route->roles & (PROBE_RETURN | PROBE_SHARED_RETURN);
	c->untimed_cause = route->untimed_cause;
	m->state = c;
	m->ops = &ops;
	m->ordered = true;
	if (counter->in_flight && (!c->sees_returns || c->untimed_cause))
		return error_set(err, EINVAL, "in_flight needs every return of %s, but %s",
				 counter->function,
				 c->untimed_cause ? c->untimed_cause : "it has none");

	struct subscription subscription = { .hit = probe_hit,
					     .filter = counter->filter,
					     .needs_fields = true,
					     .logs = counter->log != LOG_RECORDS_NO };
	int rc = meter_find(m, route->entry, &subscription.format, err);
	if (rc == 0 && counter->arg)
		rc = meter_number_field(subscription.format, counter->arg, &subscription.fields[0],
					err);
	if (rc < 0)
		return rc;
	for (size_t i = 0; i < FIELD_COUNT; i++)
		c->fields[i] = format_field(subscription.format, names[i], NULL);

	/* A filter chooses calls. Whatever else they reach must pass. */
	if (subscription.filter && route->roles != PROBE_ENTRY) {
		subscription.filter =
			arena_printf(&m->texts, "(%s) || !(" PROBE_ROLE_FIELD " & %d)",
				     subscription.filter, PROBE_ENTRY);
		if (m->texts.failed)
			return error_no_memory(err);
	}

	bool timed = counter->measure == MEASURE_TIME;
	rc = meter_make_groups(m, timed ? SERIES_TIMING : meter_value_kind(counter),
			       subscription.fields[0] && !subscription.fields[0]->is_signed, err);
	if (rc == 0)
		rc = meter_group_by(m, &subscription, counter->group_by, err);
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}

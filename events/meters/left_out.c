/* Reports the calls that a function's count misses, by the entries that it leaves out. */
#include "events/decode/probe_fields.h"
#include "events/meters/meter.h"

static void report(const struct meter *m, uint64_t time_ns, uint64_t calls)
{
	series_store_report(m->store, NOTICE_LIMIT, time_ns, calls, "%s is miscounted: %s",
			    m->counter->function, m->left_out);
}

static void watch_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		      const struct record *record)
{
	struct meter *m = subscription->meter;
	int64_t role = WATCH_ENTRY;
	if (subscription->fields[0] && !field_integer(subscription->fields[0], record, &role)) {
		meter_bad_record(m, cpu, record->time_ns);
		return;
	}
	if (role == (WATCH_ENTRY | WATCH_PASS))
		return;

	uint64_t thread = (uint32_t)record->tid;
	const uint64_t *waiting = map_find(&m->watched, thread);
	if (waiting && *waiting == (uint64_t)role)
		report(m, record->time_ns, 1);
	else if (waiting)
		map_remove(&m->watched, thread);
	else if (!map_put(&m->watched, thread, (uint64_t)role))
		series_store_out_of_memory(m->store);
}

int left_out_watch(struct meter *m, const struct engine_route *route, struct error *err)
{
	struct subscription subscription = { .hit = watch_hit,
					     .needs_fields = true,
					     .incidental = true };
	int rc = meter_find(m, route->watch, &subscription.format, err);
	if (rc < 0)
		return rc;

	subscription.fields[0] = format_field(subscription.format, PROBE_ROLE_FIELD, NULL);
	m->ordered = true;
	m->left_out = arena_copy(&m->texts, route->left_out);
	return m->texts.failed ? error_no_memory(err) : meter_subscribe(m, subscription, err);
}

void left_out_finish(struct meter *m, uint64_t time_ns)
{
	if (m->watched.count)
		report(m, time_ns, m->watched.count);
	map_free(&m->watched);
}

/* Counts of what is in flight, and the meter that goes up at one tracepoint and down at others. */
#include <stdlib.h>

#include "events/meters/levels.h"
#include "support/text.h"

struct flight_count {
	struct group *group;
	unsigned cpu;
	int64_t count;
	int64_t shown; /* -1 before the first value */
	bool has_changed;
};

struct flight {
	ARRAY(struct flight_count) counts;
	struct map places;     /* group and CPU to an index in `counts` */
	ARRAY(size_t) changed; /* since flight_show() */
	bool has_remarked;
};

int flight_open(struct meter *m, struct error *err)
{
	m->flight = calloc(1, sizeof(*m->flight));
	return m->flight ? 0 : error_no_memory(err);
}

void flight_free(struct flight *f)
{
	if (!f)
		return;
	free(f->counts.items);
	map_free(&f->places);
	free(f->changed.items);
	free(f);
}

static struct flight_count *count_of(struct meter *m, struct group *group, unsigned cpu)
{
	struct flight *f = m->flight;
	uint64_t key = (uint64_t)group->index << 32 | cpu;
	const uint64_t *place = map_find(&f->places, key);
	if (place)
		return &f->counts.items[*place];
	if (array_push(&f->counts,
		       (struct flight_count){ .group = group, .cpu = cpu, .shown = -1 }) &&
	    map_put(&f->places, key, f->counts.count - 1))
		return &f->counts.items[f->counts.count - 1];
	series_store_out_of_memory(m->store);
	return NULL;
}

int64_t flight_change(struct meter *m, struct group *group, unsigned cpu, int64_t change)
{
	struct flight *f = m->flight;
	struct flight_count *c = count_of(m, group, m->counter->per_cpu ? cpu : 0);
	if (!c)
		return 0;
	if (!c->has_changed && !array_push(&f->changed, (size_t)(c - f->counts.items)))
		series_store_out_of_memory(m->store);
	c->has_changed = true;

	int64_t sum;
	if (__builtin_add_overflow(c->count, change, &sum)) {
		series_store_report(m->store, NOTICE_LIMIT, 0, 0,
				    "%s: the level passed 2^63; choose another arg",
				    m->counter->id);
		sum = INT64_MAX;
	}
	c->count = sum < 0 ? 0 : sum;
	return sum < 0 ? -sum : 0;
}

void flight_show(struct meter *m, uint64_t time_ns)
{
	struct flight *f = m->flight;
	for (size_t i = 0; i < f->changed.count; i++) {
		struct flight_count *c = &f->counts.items[f->changed.items[i]];
		/* A group that appears later has been 0 so far. */
		if (c->shown < 0 && c->count)
			meter_set_level(m, c->group, c->cpu, time_ns, 0);
		if (c->count != c->shown)
			meter_set_level(m, c->group, c->cpu, time_ns, c->count);
		c->shown = c->count;
		c->has_changed = false;
	}
	f->changed.count = 0;
}

void flight_start(struct meter *m)
{
	unsigned cpu_count = m->counter->per_cpu ? m->config->cpu_count : 1;
	for (unsigned cpu = 0; !m->counter->group_by && cpu < cpu_count; cpu++)
		flight_change(m, groups_rest(m->groups), cpu, 0);
	flight_show(m, 0);
}

void flight_remark_on_end(struct meter *m)
{
	char text[400];
	if (!m->flight || m->flight->has_remarked)
		return;
	m->flight->has_remarked = true;
	text_format(text, sizeof(text),
		    "%s: some ends had no beginning; what began before the capture is not in the "
		    "level",
		    m->counter->id);
	meter_remark(m, text);
}

static void step(const struct subscription *subscription, struct cpu_bins *cpu,
		 const struct record *record, int64_t sign)
{
	struct meter *m = subscription->meter;
	const struct field *field = subscription->fields[0];
	int64_t size = 1;
	if (meter_is_at_edge(m, record))
		return;
	if (field && (!field_integer(field, record, &size) || size == INT64_MIN ||
		      (size < 0 && !field->is_signed))) {
		meter_bad_record(m, cpu, record->time_ns);
		return;
	}

	struct group *group = subscription_group(subscription, record);
	if (flight_change(m, group, cpu->cpu, sign * size)) {
		bins_add(cpu, group_track(group, UNMATCHED_ENDS_PART), record->time_ns, 0, 1);
		flight_remark_on_end(m);
	}
	flight_show(m, record->time_ns);
}

static void up_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		   const struct record *record)
{
	step(subscription, cpu, record, 1);
}

static void down_hit(const struct subscription *subscription, struct cpu_bins *cpu,
		     const struct record *record)
{
	step(subscription, cpu, record, -1);
}

/* Lost ends would keep the level too high for good. From 0 it is right again once all have ended.
 */
static void start_again(struct meter *m, struct cpu_bins *cpu, uint64_t time_ns)
{
	for (size_t i = 0; i < m->flight->counts.count; i++) {
		const struct flight_count *c = &m->flight->counts.items[i];
		if (!c->count || (m->counter->per_cpu && c->cpu != cpu->cpu))
			continue;
		bins_add(bins_of_cpu(m->bins, c->cpu), group_track(c->group, DROPPED_PART), time_ns,
			 0, c->count);
		flight_change(m, c->group, c->cpu, -c->count);
	}
}

static int subscribe(struct meter *m, const char *tracepoint, struct subscription subscription,
		     struct error *err)
{
	const struct counter *counter = m->counter;
	int rc = meter_find(m, tracepoint, &subscription.format, err);
	if (rc == 0 && counter->arg)
		rc = meter_number_field(subscription.format, counter->arg, &subscription.fields[0],
					err);
	if (rc == 0)
		rc = meter_group_by(m, &subscription, counter->group_by, err);
	return rc < 0 ? rc : meter_subscribe(m, subscription, err);
}

int flight_meter_open(struct meter *m, struct error *err)
{
	static const struct meter_ops ops = { .lost = start_again };
	const struct counter *counter = m->counter;
	const struct subscription up = { .hit = up_hit, .filter = counter->filter };
	const struct subscription down = { .hit = down_hit, .filter = counter->level_down_filter };
	m->ops = &ops;

	int rc = meter_make_groups(m, SERIES_LEVEL, false, err);
	if (rc == 0)
		rc = subscribe(m, counter->tracepoint, up, err);
	for (const char *at = counter->level_down; rc == 0 && *at; at += *at == ',') {
		size_t length = strcspn(at, ",");
		rc = subscribe(m, arena_copy_part(&m->texts, at, length), down, err);
		at += length;
	}
	return rc;
}

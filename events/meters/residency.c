/* The time for which a level has each value, as an amount with a group for each. */
#include <inttypes.h>
#include <stdlib.h>

#include "events/meters/levels.h"
#include "support/text.h"

/* A stretch of more bins than this, as after a stall, is counted in fewer and longer pieces. */
#define MAX_PIECES 4096

/* One level: of a group of the meter's, on one CPU or on the whole machine. */
struct stay {
	const struct group *owner;
	unsigned cpu;
	struct group *group; /* of its value; NULL for the skipped one */
	uint64_t set_ns;
	uint64_t counted_ns;
	bool was_set;
};

/* A CPU's latest absence. */
struct absence {
	uint64_t from_ns;
	uint64_t to_ns;
};

struct residency {
	struct meter *meter;
	struct groups *groups;
	struct map known; /* from the hash of an owner and a value, to its group's address */
	struct map names; /* from a value to the address of its name in the print format */
	struct group *unknown;
	bool is_unsigned;
	bool skips;
	int64_t skipped;
	bool has_overflowed;
	ARRAY(struct stay) stays;
	struct map places; /* owner and CPU to an index in `stays` */
	uint64_t end_ns;
	struct absence absences[];
};

static struct group *group_called(struct residency *r, const struct group *owner, const char *value)
{
	struct meter *m = r->meter;
	struct buffer name = { 0 }, named = { 0 };
	if (owner->value_name)
		buffer_printf(&named, "%s,%s", owner->value_name, value);
	if (m->counter->group_by)
		buffer_printf(&name, "%s,", owner->name);
	buffer_add_text(&name, value);
	if (name.failed || named.failed)
		series_store_out_of_memory(m->store);
	struct group *group = groups_declare_named(r->groups, buffer_text(&name),
						   named.length ? buffer_text(&named) : NULL);
	buffer_free(&named);
	buffer_free(&name);

	if (group == groups_rest(r->groups) && !r->has_overflowed) {
		r->has_overflowed = true;
		series_store_report(m->store, NOTICE_REMARK, 0, 0,
				    "%s: the time at further values is in the group \"" OTHER_GROUP
				    "\"; raise max_groups to tell them apart",
				    m->counter->id);
	}
	return group;
}

static struct group *group_of(struct residency *r, const struct group *owner, int64_t value)
{
	const uint64_t words[] = { owner->index, (uint64_t)value };
	uint64_t key = owner->index ? map_hash(words, sizeof(words)) : words[1];
	const uint64_t *known = map_find(&r->known, key);
	if (known)
		return (struct group *)(uintptr_t)*known; // NOLINT(performance-no-int-to-ptr)

	char digits[24];
	const uint64_t *name = map_find(&r->names, words[1]);
	text_format(digits, sizeof(digits), r->is_unsigned ? "%" PRIu64 : "%" PRId64, value);
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	struct group *group =
		group_called(r, owner, name ? (const char *)(uintptr_t)*name : digits);
	if (group != groups_rest(r->groups) && !map_put(&r->known, key, (uintptr_t)group))
		series_store_out_of_memory(r->meter->store);
	return group;
}

/* Each bin gets its own share, so that any range of bins has its true time. */
static void count_time(const struct residency *r, const struct stay *s, uint64_t until_ns)
{
	if (!s->group || until_ns <= s->counted_ns)
		return;

	struct cpu_bins *cpu = bins_of_cpu(r->meter->bins, s->cpu);
	const struct track *track = group_track(s->group, MAIN_PART);
	uint64_t width_ns = bins_width_ns(r->meter->bins);
	if (width_ns)
		width_ns *= (until_ns - s->counted_ns) / width_ns / MAX_PIECES + 1;
	for (uint64_t from_ns = s->counted_ns, to_ns; from_ns < until_ns; from_ns = to_ns) {
		to_ns = width_ns ? from_ns - from_ns % width_ns + width_ns : until_ns;
		if (to_ns > until_ns)
			to_ns = until_ns;
		bins_add(cpu, track, from_ns, 0, (int64_t)(to_ns - from_ns));
	}
}

static struct group *unknown_of(struct residency *r, const struct group *owner)
{
	return r->unknown ? r->unknown : group_called(r, owner, UNKNOWN_GROUP);
}

static void advance(struct residency *r, struct stay *s, uint64_t until_ns)
{
	const struct absence *away = &r->absences[s->cpu];
	if (until_ns > r->end_ns)
		until_ns = r->end_ns;
	if (until_ns > away->from_ns && away->to_ns > away->from_ns) {
		count_time(r, s, away->from_ns);
		if (s->set_ns < away->from_ns) {
			s->group = unknown_of(r, s->owner);
			s->set_ns = away->from_ns;
		}
		if (s->counted_ns < away->to_ns)
			s->counted_ns = s->counted_ns > until_ns ? s->counted_ns
					: away->to_ns < until_ns ? away->to_ns
								 : until_ns;
	}
	count_time(r, s, until_ns);
	if (until_ns > s->counted_ns)
		s->counted_ns = until_ns;
}

static struct stay *stay_of(struct residency *r, const struct group *owner, unsigned cpu)
{
	uint64_t key = (uint64_t)owner->index << 32 | cpu;
	const uint64_t *place = map_find(&r->places, key);
	if (place)
		return &r->stays.items[*place];
	if (array_push(&r->stays,
		       (struct stay){ .owner = owner, .cpu = cpu, .group = r->unknown }) &&
	    map_put(&r->places, key, r->stays.count - 1))
		return &r->stays.items[r->stays.count - 1];
	series_store_out_of_memory(r->meter->store);
	return NULL;
}

void residency_set(struct residency *r, const struct group *group, unsigned cpu, uint64_t time_ns,
		   int64_t value)
{
	const struct counter *counter = r->meter->counter;
	if (counter->group_by && group == groups_rest(r->meter->groups)) {
		series_store_report(r->meter->store, NOTICE_LIMIT, time_ns, 1,
				    "%s: the levels beyond max_groups have no time; raise it",
				    counter->id);
		return;
	}

	struct stay *s = stay_of(r, group, counter->per_cpu ? cpu : 0);
	if (!s)
		return;
	advance(r, s, time_ns);
	s->group = r->skips && value == r->skipped ? NULL : group_of(r, group, value);
	s->set_ns = time_ns;
	s->was_set = true;
}

void residency_forget(struct residency *r, unsigned cpu, uint64_t time_ns)
{
	for (size_t i = 0; i < r->stays.count; i++) {
		struct stay *s = &r->stays.items[i];
		if (r->meter->counter->per_cpu && s->cpu != cpu)
			continue;
		advance(r, s, time_ns);
		s->group = unknown_of(r, s->owner);
	}
}

void residency_cpu_changed(struct residency *r, unsigned cpu, bool online, uint64_t time_ns)
{
	struct absence *away = &r->absences[cpu];
	if (!r->meter->counter->per_cpu || online != (away->to_ns == UINT64_MAX))
		return;
	if (!online)
		*away = (struct absence){ time_ns, UINT64_MAX };
	else /* However short it was, the level is gone. */
		away->to_ns = time_ns > away->from_ns ? time_ns : away->from_ns + 1;
}

void residency_advance(struct residency *r, uint64_t until_ns)
{
	for (size_t i = 0; i < r->stays.count; i++)
		advance(r, &r->stays.items[i], until_ns);
}

void residency_end_at(struct residency *r, uint64_t end_ns)
{
	r->end_ns = end_ns;
}

void residency_finish(struct residency *r, uint64_t end_ns)
{
	residency_advance(r, end_ns);
	size_t unset = 0;
	for (size_t i = 0; i < r->stays.count; i++)
		unset += !r->stays.items[i].was_set &&
			 r->absences[r->stays.items[i].cpu].to_ns != UINT64_MAX;
	if (unset)
		series_store_report(r->meter->store, NOTICE_REMARK, end_ns, 0,
				    "%s: nothing set the level%s, so all that time is in the group "
				    "\"" UNKNOWN_GROUP "\"",
				    r->meter->counter->id,
				    unset < r->stays.count ? " on some CPUs" : "");
}

const struct track *residency_handle(const struct residency *r)
{
	return r->unknown ? group_track(r->unknown, MAIN_PART) : NULL;
}

/* Declared now, a named value gets a counter of its own in Streamline. */
static void learn_name(void *argument, int64_t value, const char *name)
{
	struct residency *r = argument;
	struct meter *m = r->meter;
	if (!*name || map_find(&r->names, (uint64_t)value))
		return;
	m->texts.failed |=
		!map_put(&r->names, (uint64_t)value, (uintptr_t)arena_copy(&m->texts, name));
	if (!m->counter->group_by && r->names.count <= COUNTER_DEFAULT_GROUPS / 2 &&
	    !m->counter->max_groups && !(r->skips && value == r->skipped))
		group_of(r, groups_rest(m->groups), value);
}

int residency_open(struct meter *m, const struct format *format, const struct field *field,
		   struct error *err)
{
	const struct counter *counter = m->counter;
	unsigned cpu_count = m->config->cpu_count;
	struct residency *r = calloc(1, sizeof(*r) + cpu_count * sizeof(r->absences[0]));
	if (!r)
		return error_no_memory(err);

	m->residency = r;
	r->meter = m;
	r->end_ns = UINT64_MAX;
	r->is_unsigned = m->is_unsigned;
	r->skips = counter->residency_skip && text_to_bits(counter->residency_skip, &r->skipped);
	r->groups = groups_new(&(struct groups_config){
		.store = m->store, .counter = counter, .kind = SERIES_AMOUNT, .grouped = true });
	if (!r->groups)
		return error_no_memory(err);

	if (!counter->group_by)
		r->unknown = groups_declare(r->groups, UNKNOWN_GROUP);
	for (unsigned cpu = 0; r->unknown && cpu < (counter->per_cpu ? cpu_count : 1); cpu++)
		stay_of(r, groups_rest(m->groups), cpu);
	if (field)
		formats_symbols(format, field, learn_name, r);
	return m->texts.failed ? error_no_memory(err) : 0;
}

void residency_free(struct residency *r)
{
	if (!r)
		return;
	groups_free(r->groups);
	map_free(&r->known);
	map_free(&r->names);
	free(r->stays.items);
	map_free(&r->places);
	free(r);
}

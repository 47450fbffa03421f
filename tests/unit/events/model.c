#include "tests/unit/events/model.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GROUP_BYTES (2 * LONGEST_NAME)

/* One group's level, on one CPU or on the whole machine. */
struct model_level {
	char group[GROUP_BYTES];
	unsigned cpu;
	int64_t count;	/* of what is in flight */
	int64_t told;	/* the last count that was an outcome, or -1 */
	char value[24]; /* for residency; "" before a group's first */
	uint64_t since_ns;
};

struct model {
	const struct scenario *scenario;
	const struct entry *entry;
	void (*visit)(void *argument, const struct outcome *outcome);
	void *argument;
	bool is_open[MOST_STEPS + 1]; /* whether that step began a span that has not ended */
	struct model_level levels[MOST_STEPS + MOST_CPUS];
	size_t level_count;
};

static uint64_t number_in(const struct step *step, enum field_id field)
{
	return field == AT_CPU	 ? step->cpu
	       : field == AT_TID ? (uint64_t)step->tid
	       : field == AT_PID ? (uint64_t)step->who.pid
				 : step->numbers[field];
}

static char *spell_key(char *out, const struct step *step, enum field_id field, bool is_alone)
{
	const char *text = field == NAME	? step->name
			   : field == AT_COMM	? step->who.comm
			   : field == AT_CGROUP ? step->who.cgroup
						: NULL;
	if (!text)
		return out + sprintf(out, field_is_signed(field) ? "%" PRId64 : "%" PRIu64,
				     number_in(step, field));
	for (text = *text ? text : "(empty)"; *text; text++)
		out += sprintf(out, !is_alone && strchr(",\\", *text) ? "\\%c" : "%c", *text);
	return out;
}

/* `named` is the step whose keys give the group; NULL if none does. */
static void spell_group(const struct model *m, const struct step *named, char group[GROUP_BYTES])
{
	const enum field_id *keys = m->entry->group_by;
	char *end = group;
	bool is_grouped = keys[0] != NO_FIELD || m->entry->residency;
	sprintf(group, "%s", is_grouped && (!named || keys[0] == NO_FIELD) ? "other" : "");
	if (named && keys[0] != NO_FIELD)
		end = spell_key(end, named, keys[0], keys[1] == NO_FIELD);
	if (named && keys[1] != NO_FIELD)
		spell_key(stpcpy(end, ","), named, keys[1], false);
}

static void tell_in(const struct model *m, const char *group, struct outcome outcome)
{
	outcome.entry = (size_t)(m->entry - m->scenario->entries);
	outcome.group = group;
	m->visit(m->argument, &outcome);
}

static void tell(const struct model *m, const struct step *named, struct outcome outcome)
{
	char group[GROUP_BYTES];
	spell_group(m, named, group);
	tell_in(m, group, outcome);
}

static void tell_stray(const struct model *m, const struct step *named, const char *part,
		       unsigned cpu, uint64_t time_ns)
{
	tell(m, named,
	     (struct outcome){ .part = part, .cpu = cpu, .time_ns = time_ns, .value = 1 });
}

static struct model_level *level_of(struct model *m, const struct step *named, unsigned cpu)
{
	struct model_level wanted = { .cpu = m->entry->per_cpu ? cpu : 0, .told = -1 };
	spell_group(m, named, wanted.group);
	for (struct model_level *l = m->levels; l < m->levels + m->level_count; l++)
		if (l->cpu == wanted.cpu && strcmp(l->group, wanted.group) == 0)
			return l;
	m->levels[m->level_count] = wanted;
	return &m->levels[m->level_count++];
}

/* Gives each bin its part of the stay that ends now, and begins the next. */
static void stay_at(const struct model *m, struct model_level *l, uint64_t time_ns,
		    const char *value)
{
	char group[GROUP_BYTES + sizeof(l->value)];
	bool is_grouped = m->entry->group_by[0] != NO_FIELD;
	uint64_t width_ns = m->scenario->resolution_ns ? m->scenario->resolution_ns : UINT64_MAX;
	sprintf(group, "%s%s%s", is_grouped ? l->group : "", is_grouped ? "," : "", l->value);
	while (*l->value && l->since_ns < time_ns) {
		uint64_t left_ns = width_ns - l->since_ns % width_ns;
		uint64_t part_ns =
			left_ns < time_ns - l->since_ns ? left_ns : time_ns - l->since_ns;
		tell_in(m, group,
			(struct outcome){ .part = "",
					  .cpu = l->cpu,
					  .time_ns = l->since_ns,
					  .value = part_ns });
		l->since_ns += part_ns;
	}
	l->since_ns = time_ns;
	snprintf(l->value, sizeof(l->value), "%s", value);
}

static void set_level(const struct model *m, struct model_level *l, uint64_t time_ns,
		      uint64_t value, bool is_signed)
{
	char digits[24];
	sprintf(digits, is_signed ? "%" PRId64 : "%" PRIu64, value);
	if (m->entry->residency)
		stay_at(m, l, time_ns, digits);
	else
		tell_in(m, l->group,
			(struct outcome){
				.part = "", .cpu = l->cpu, .time_ns = time_ns, .value = value });
}

static void tell_counts(struct model *m, uint64_t time_ns)
{
	for (struct model_level *l = m->levels;
	     m->entry->in_flight && l < m->levels + m->level_count; l++) {
		if (l->told < 0 && l->count)
			set_level(m, l, time_ns, 0, true);
		if (l->told != l->count)
			set_level(m, l, time_ns, (uint64_t)l->count, true);
		l->told = l->count;
	}
}

static void count_step(struct model *m, const struct step *step, int64_t sign)
{
	struct model_level *l = level_of(m, step, step->cpu);
	l->count += sign * (m->entry->arg == NO_FIELD ? 1 : (int64_t)step->numbers[m->entry->arg]);
	if (l->count < 0) {
		l->count = 0;
		tell_stray(m, step, "unmatched_ends", step->cpu, step->time_ns);
	}
}

static void lose_levels(struct model *m, const struct step *loss)
{
	const struct entry *e = m->entry;
	for (struct model_level *l = m->levels; e->kind != SPAN && l < m->levels + m->level_count;
	     l++) {
		if (e->per_cpu && !e->cpu_from_key && l->cpu != loss->cpu)
			continue;
		if (!e->in_flight)
			stay_at(m, l, loss->time_ns, "unknown");
		if (l->count)
			tell_in(m, l->group,
				(struct outcome){ .part = "dropped",
						  .cpu = l->cpu,
						  .time_ns = loss->time_ns,
						  .value = (uint64_t)l->count });
		l->count = 0;
	}
}

static void take_value(struct model *m, const struct step *step)
{
	enum field_id arg = m->entry->arg;
	uint64_t value = arg == NO_FIELD ? 1 : step->numbers[arg];
	if (m->entry->residency) {
		set_level(m, level_of(m, step, step->cpu), step->time_ns, value,
			  field_is_signed(arg));
		return;
	}
	tell(m, step,
	     (struct outcome){ .part = "",
			       .cpu = step->cpu,
			       .tid = step->tid,
			       .time_ns = step->time_ns,
			       .value = value,
			       .is_negative = field_is_signed(arg) && value >> 63 });
}

static bool is_preemptible(const struct model *m)
{
	return m->scenario->preempt_rt && m->entry->event == SOFTIRQ_ENTRY &&
	       m->entry->end == SOFTIRQ_EXIT;
}

/* Thread 0 is another one on each CPU. */
static bool pair_matches(const enum field_id pair[2], bool is_thread, const struct step *begin,
			 const struct step *end)
{
	return pair[0] == NO_FIELD ||
	       (number_in(begin, pair[0]) == number_in(end, pair[1]) &&
		(!is_thread || number_in(begin, pair[0]) || begin->cpu == end->cpu));
}

static bool matches(const struct model *m, const struct step *a, const struct step *b, bool is_end)
{
	const enum field_id pair[2] = { m->entry->pair[0], m->entry->pair[is_end] };
	const struct entry *e = m->entry;
	bool same_thread = a->tid == b->tid && (a->tid != 0 || a->cpu == b->cpu);
	bool is_thread = e->pair[0] == AT_TID || e->pair[1] == AT_TID;
	return pair_matches(pair, is_thread, a, b) && (!e->match_cpu || a->cpu == b->cpu) &&
	       (!(e->match_thread || is_preemptible(m)) || same_thread) &&
	       (!e->match_key || a->numbers[KEY] == b->numbers[KEY]) &&
	       (!e->match_name || strcmp(a->name, b->name) == 0);
}

static bool *is_open(struct model *m, const struct step *step)
{
	return &m->is_open[step - m->scenario->steps];
}

static void set_open(struct model *m, const struct step *step, bool open)
{
	if (m->entry->in_flight && open != *is_open(m, step))
		level_of(m, step, step->cpu)->count += open ? 1 : -1;
	*is_open(m, step) = open;
}

static const struct step *latest_open(struct model *m, const struct step *step, bool is_end)
{
	for (const struct step *earlier = step; earlier != m->scenario->steps;)
		if (*is_open(m, --earlier) && matches(m, earlier, step, is_end))
			return earlier;
	return NULL;
}

/* Adds up the stretches between the CPU's steps. The thread of each is that of its last step. */
static uint64_t net_ns(const struct model *m, const struct step *begin, const struct step *end)
{
	uint64_t total_ns = 0;
	const struct step *from = begin;
	for (const struct step *to = begin + 1; to <= end; to++) {
		if (to->cpu != begin->cpu)
			continue;
		if (to->event != IRQ_EXIT && (to->tid == begin->tid || !is_preemptible(m)))
			total_ns += to->time_ns - from->time_ns;
		from = to;
	}
	return total_ns;
}

/* As an end, the beginning's own event holds no group's value. */
static bool end_tells_group(const struct model *m)
{
	const struct entry *e = m->entry;
	for (size_t i = 0; i < 2; i++)
		if (e->group_by[i] == AT_CPU
			    ? !e->match_cpu
			    : e->group_by[i] > AT_CPU && !e->match_thread && !is_preemptible(m))
			return false;
	return e->end != e->event;
}

static void end_span(struct model *m, const struct step *end)
{
	const struct step *begin = latest_open(m, end, true);
	if (!begin) {
		tell_stray(m, end_tells_group(m) ? end : NULL, "unmatched_ends", end->cpu,
			   end->time_ns);
		return;
	}
	set_open(m, begin, false);
	if (m->entry->in_flight)
		return;
	tell(m, begin,
	     (struct outcome){ .part = "",
			       .cpu = end->cpu,
			       .tid = begin->tid,
			       .time_ns = end->time_ns,
			       .value = m->entry->exclude_irqs ? net_ns(m, begin, end)
							       : end->time_ns - begin->time_ns });
}

static void begin_span(struct model *m, const struct step *begin)
{
	const struct step *earlier = latest_open(m, begin, false);
	if (earlier && m->entry->repeat == LAST) {
		set_open(m, earlier, false);
		tell_stray(m, earlier, "unmatched_begins", begin->cpu, begin->time_ns);
	}
	set_open(m, begin, !earlier || m->entry->repeat != FIRST);
}

/* At a loss, or with none at the end. */
static void give_up(struct model *m, const struct step *loss)
{
	const struct scenario *s = m->scenario;
	for (const struct step *step = s->steps; step < s->steps + s->step_count; step++) {
		if (!*is_open(m, step) || (loss && m->entry->match_cpu && !m->entry->cpu_from_key &&
					   step->cpu != loss->cpu))
			continue;
		set_open(m, step, false);
		tell_stray(m, step, loss ? "dropped" : "unmatched_begins", step->cpu,
			   loss ? loss->time_ns : s->end_ns);
	}
}

static void take_step(struct model *m, const struct step *step)
{
	const struct entry *e = m->entry;
	if (step->event == LOSS) {
		give_up(m, step);
		lose_levels(m, step);
	}
	if (step->event == e->end && filter_passes(e->end_filter, step)) {
		if (e->kind == SPAN)
			end_span(m, step);
		else if (e->in_flight)
			count_step(m, step, -1);
	}
	tell_counts(m, step->time_ns);
	if (step->event != e->event || !filter_passes(e->filter, step))
		return;

	if (e->kind == SPAN)
		begin_span(m, step);
	else if (e->in_flight)
		count_step(m, step, 1);
	else
		take_value(m, step);
	tell_counts(m, step->time_ns);
}

void model_run(const struct scenario *given, size_t entry,
	       void (*visit)(void *argument, const struct outcome *outcome), void *argument)
{
	struct scenario *s = malloc(sizeof(*s));
	struct model *m = calloc(1, sizeof(*m));
	if (!s || !m)
		abort();
	*s = *given;
	const struct entry *e = m->entry = &s->entries[entry];
	m->scenario = s;
	m->visit = visit;
	m->argument = argument;
	for (size_t i = 0; e->cpu_from_key && i < s->step_count; i++)
		s->steps[i].cpu = (unsigned)s->steps[i].numbers[KEY];

	bool has_levels_at_start = (e->in_flight || e->residency) && e->group_by[0] == NO_FIELD;
	for (unsigned cpu = 0; has_levels_at_start && cpu < s->cpu_count; cpu++)
		stay_at(m, level_of(m, NULL, cpu), 0, e->residency ? "unknown" : "");
	tell_counts(m, 0);
	for (size_t i = 0; i < s->step_count; i++)
		take_step(m, &s->steps[i]);
	give_up(m, NULL);
	for (size_t i = 0; i < m->level_count; i++)
		stay_at(m, &m->levels[i], s->end_ns, "");
	free(m);
	free(s);
}

#include "tests/unit/events/scenario.h"

#include <stdio.h>
#include <string.h>

#define ONE_OF(s, choices) (choices)[scenario_pick((s), sizeof(choices) / sizeof((choices)[0]))]

/* SplitMix64, so that a seed means the same with every C library. */
static uint64_t next_random(struct scenario *s)
{
	uint64_t bits = s->random += 0x9e3779b97f4a7c15ULL;
	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
	return bits ^ bits >> 31;
}

unsigned scenario_pick(struct scenario *s, size_t bound)
{
	return (unsigned)(next_random(s) % bound);
}

static bool toss(struct scenario *s)
{
	return scenario_pick(s, 2);
}

static uint64_t pick_number(struct scenario *s, enum field_id field)
{
	uint64_t top = UINT64_C(1) << ((8U << field / 2) - 1);
	const uint64_t choices[] = { 0, 1, 2, top / 2, top - 1, top, UINT64_MAX, next_random(s) };
	uint64_t bits = ONE_OF(s, choices) & (top - 1 + top);
	return field_is_signed(field) ? (bits ^ top) - top : bits;
}

/* Some differ only in their last letter, far from the start. */
static void pick_name(struct scenario *s, char name[LONGEST_NAME])
{
	static const size_t lengths[] = { 0, 1, 128, LONGEST_NAME - 1 };
	size_t length = ONE_OF(s, lengths);
	memset(name, 'n', length);
	if (length && toss(s))
		name[length - 1] = 'm';
}

static void make_span(struct scenario *s, struct entry *e)
{
	static const enum field_id pairs[][2] = { { NO_FIELD, NO_FIELD },
						  { NO_FIELD, NO_FIELD },
						  { KEY, AT_TID },
						  { AT_TID, KEY },
						  { U8, S16 } };
	bool softirq = toss(s);
	e->class = toss(s) ? INCIDENT : DELTA;
	e->arg = NO_FIELD;
	e->event = softirq ? SOFTIRQ_ENTRY : e->event;
	e->end = softirq ? SOFTIRQ_EXIT : scenario_pick(s, IRQ_ENTRY);
	e->end_filter = scenario_pick(s, 3);
	/* The kernel would stamp one hit twice, for two rings, in no known order. */
	if (e->end == e->event && (!e->filter || !e->end_filter))
		e->end_filter = e->filter;

	e->match_thread = toss(s);
	e->match_key = toss(s);
	e->match_name = scenario_pick(s, 4) == 0;
	memcpy(e->pair, ONE_OF(s, pairs), sizeof(e->pair));
	e->match_cpu = toss(s) || !(e->match_thread || e->match_key || e->match_name ||
				    e->pair[0] != NO_FIELD);
	e->repeat = scenario_pick(s, 3);
	e->exclude_irqs = e->match_cpu && toss(s);
}

static void make_level(struct scenario *s, struct entry *e)
{
	static const enum field_id sizes[] = { NO_FIELD, NO_FIELD, U8, S8 };
	e->cpu_from_key = e->kind != REGEX && s->cpu_count == MOST_CPUS && toss(s);
	e->in_flight = e->kind != REGEX && toss(s);
	/* At the finest resolution the rows would be too many. */
	e->residency = (e->in_flight || e->kind != SPAN) && s->resolution_ns != 7000 && toss(s);
	e->exclude_irqs = false;
	if (!e->in_flight && !e->residency)
		return;

	e->class = e->residency ? INCIDENT : ABSOLUTE;
	e->proc = e->histogram = false;
	e->max_groups = 4096;
	if (e->in_flight && e->kind == TRACEPOINT) {
		e->arg = ONE_OF(s, sizes);
		e->end = (e->event + 1 + scenario_pick(s, 2)) % IRQ_ENTRY;
		e->end_filter = scenario_pick(s, 3);
	}
}

static void make_entry(struct scenario *s, struct entry *e)
{
	static const enum field_id groupings[] = {
		NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD, NO_FIELD, KEY,	   KEY,	     NAME,
		S8,	  U64,	    AT_CPU,   AT_TID,	AT_PID,	  AT_COMM, AT_CGROUP
	};
	static const enum field_id captures[] = { NO_FIELD, S32, U64 };
	static const unsigned limits[] = { 0, 1, 3, 4096 };

	e->kind = toss(s) ? TRACEPOINT : scenario_pick(s, 3);
	e->class = scenario_pick(s, 3);
	e->event = scenario_pick(s, IRQ_ENTRY);
	e->filter = toss(s) ? EVERY_KEY : scenario_pick(s, 3);
	e->arg = scenario_pick(s, 4) ? scenario_pick(s, KEY) : NO_FIELD;
	e->group_by[0] = ONE_OF(s, groupings);
	e->group_by[1] = ONE_OF(s, groupings);
	e->max_groups = ONE_OF(s, limits);
	e->per_cpu = toss(s);
	e->proc = scenario_pick(s, 3) == 0;
	if (e->kind == SPAN)
		make_span(s, e);
	if (e->kind == REGEX) {
		e->arg = ONE_OF(s, captures);
		for (size_t i = 0; i < 2; i++)
			e->group_by[i] = e->group_by[i] < NO_FIELD ? KEY : e->group_by[i];
	}
	if (e->group_by[0] == NO_FIELD || e->group_by[0] == e->group_by[1])
		e->group_by[1] = NO_FIELD;
	e->histogram = e->arg != NO_FIELD && toss(s);
	if (scenario_pick(s, 3) == 0)
		make_level(s, e);
}

/* An id is free once no thread of its process is left. */
static bool can_fork(const struct identity threads[4], const struct step *step)
{
	int32_t tid = (int32_t)step->numbers[KEY];
	for (int32_t other = 0; other < 4; other++)
		if (other != tid && threads[other].pid == tid)
			return false;
	return step->tid && step->tid != tid;
}

static void change_thread(struct scenario *s, struct identity threads[4], struct step *step)
{
	static const char *const names[] = { "a", "b,c", "d\\", "fifteen_letters" };
	static const char *const cgroups[] = { "/", "/a", "/b" };
	int32_t tid = 1 + (int32_t)scenario_pick(s, 3);
	step->numbers[KEY] = (uint64_t)tid;
	step->numbers[U64] = scenario_pick(s, 2) << 16;
	step->numbers[U8] = scenario_pick(s, 4) == 0;
	if (step->event == FORK && !can_fork(threads, step))
		step->event = RENAME;
	snprintf(step->name, sizeof(step->name), "%s",
		 step->event == MOVE ? ONE_OF(s, cgroups) : ONE_OF(s, names));

	if (step->event == FORK) {
		threads[tid] = threads[step->tid];
		threads[tid].pid = step->numbers[U64] ? threads[tid].pid : tid;
	}
	if (step->event != MOVE)
		memcpy(threads[tid].comm, step->name, strlen(step->name) + 1);
	for (int32_t other = 1; other < 4; other++)
		if (step->event == MOVE && !step->numbers[U8] &&
		    (other == tid || threads[other].pid == tid))
			memcpy(threads[other].cgroup, step->name, strlen(step->name) + 1);
}

static void make_steps(struct scenario *s)
{
	static const enum event events[] = { SOFTIRQ_ENTRY, SOFTIRQ_EXIT, SOFTIRQ_ENTRY,
					     SOFTIRQ_EXIT,  SWITCH,	  IRQ_ENTRY };
	static const enum event changes[] = { FORK, RENAME, MOVE };
	static const unsigned pauses_us[] = { 1, 1, 1, 8, 50, 3000 };
	int32_t current[MOST_CPUS] = { 0 };
	struct identity threads[4] = {
		{ 0, "swapper", "/" }, { 1, "first", "/" }, { 2, "first", "/" }, { 3, "first", "/" }
	};
	bool lossy = scenario_pick(s, 4) == 0;

	for (size_t wanted = scenario_pick(s, MOST_STEPS); s->step_count < wanted;) {
		struct step *step = &s->steps[s->step_count++];
		step->time_ns = s->end_ns +=
			UINT64_C(1000) * (1 + scenario_pick(s, ONE_OF(s, pauses_us)));
		step->cpu = scenario_pick(s, s->cpu_count);
		step->tid = current[step->cpu];
		step->event = lossy && scenario_pick(s, 40) == 0 ? LOSS : ONE_OF(s, events);
		for (enum field_id field = S8; field <= U64; field++)
			step->numbers[field] = pick_number(s, field);
		step->numbers[KEY] = scenario_pick(s, 4);
		pick_name(s, step->name);
		step->who = threads[step->tid];
		if (scenario_pick(s, 10) == 0) {
			step->event = ONE_OF(s, changes);
			change_thread(s, threads, step);
		}

		if (step->event == SWITCH)
			current[step->cpu] = (step->tid + 1 + (int32_t)scenario_pick(s, 3)) % 4;
		if (step->event == IRQ_ENTRY) {
			struct step *exit = &s->steps[s->step_count++];
			*exit = *step;
			exit->event = IRQ_EXIT;
			exit->time_ns = s->end_ns += 2000;
		}
	}
	s->end_ns += 1 + scenario_pick(s, 100000);
}

void scenario_make(struct scenario *s, uint64_t seed)
{
	static const uint64_t resolutions_ns[] = { 0, 7000, 100000, 1000000, 60000000000 };

	memset(s, 0, sizeof(*s));
	s->random = seed;
	s->cpu_count = 1 + scenario_pick(s, MOST_CPUS);
	s->resolution_ns = ONE_OF(s, resolutions_ns);
	s->bin_levels = toss(s);
	s->preempt_rt = toss(s);
	s->unsteady = scenario_pick(s, 4) == 0;
	s->entry_count = 1 + scenario_pick(s, MOST_ENTRIES);
	for (size_t i = 0; i < s->entry_count; i++)
		make_entry(s, &s->entries[i]);
	make_steps(s);
}

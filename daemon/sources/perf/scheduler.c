#include "daemon/sources/perf/scheduler.h"

#include <stdlib.h>

#include "daemon/sources/perf/thread_pids.h"
#include "daemon/sources/switch_feed.h"
#include "daemon/system/machine/namespaces.h"
#include "protocol/wire.h"
#include "support/clock.h"

struct cpu_merge {
	_Alignas(64) struct switch_group group;
	bool has_group;
	uint64_t horizon_ns; /* perf's records up to here are in this pass */

	bool is_waiting;
	struct cpu_switch waiting; /* the next switch */
	uint64_t lost_before;	   /* just before that one */
	uint64_t lost;		   /* in this pass */

	/* The latest that a sample has said. None of them may go back. */
	uint64_t time_ns;
	uint64_t number;
	uint64_t counts[SWITCH_MAX_COUNTERS];

	struct buffer copy;
};

struct scheduler {
	const struct source_env *env;
	const struct perf_plan *plan;
	struct switch_feed_config config;
	struct switch_feed *feed;
	struct perf_set *set;
	struct thread_pids *pids; /* NULL unless the feed lacks them */
	bool stopped;
	struct cpu_merge *cpus;
};

static bool is_counter(const struct perf_plan *plan, size_t request)
{
	return plan->requests[request].leader && plan->purposes[request].key != KEY_CPU_CLOCK;
}

static size_t most_counters(const struct perf_plan *plan, unsigned cpu_count)
{
	size_t most = 0;

	for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
		size_t count = 0;
		for (size_t i = 0; i < plan->count; i++)
			count += is_counter(plan, i) &&
				 (!plan->requests[i].cpus || plan->requests[i].cpus[cpu]);
		most = count > most ? count : most;
	}
	return most;
}

/* Whether its records are those that protocol/switches.h builds, and ftrace's feed reads. */
static bool has_usual_fields(const struct format *format, bool *has_wide_state)
{
	static const char *const names[] = { "prev_comm", "prev_pid", "prev_prio", "prev_state",
					     "next_comm", "next_pid", "next_prio" };
	uint32_t sizes[] = { SWITCH_NAME_BYTES, 4, 4, 4, SWITCH_NAME_BYTES, 4, 4 };
	const struct field *fields = format->fields + format->common_count;
	uint32_t offset = RECORD_HEADER_BYTES;

	if (format->field_count - format->common_count != ARRAY_SIZE(names))
		return false;
	*has_wide_state = fields[3].size == 8;
	sizes[3] = *has_wide_state ? 8 : 4;
	for (size_t i = 0; i < ARRAY_SIZE(names); offset += sizes[i++])
		if (strcmp(fields[i].name, names[i]) != 0 || fields[i].offset != offset ||
		    fields[i].size != sizes[i])
			return false;
	return true;
}

static int open_feed(struct scheduler *s, struct error *why)
{
	const struct settings *settings = s->env->settings;

	if (settings->collector == COLLECTOR_PERF)
		return error_set(why, ENOTSUP, "it is the chosen collector");
	if (settings->off_cpu)
		return error_set(why, ENOTSUP, "each switch has a stack");
	if (s->plan->has_tracepoints)
		return error_set(why, ENOTSUP, "forwarded records need the whole ring");
	if (!in_initial_pid_namespace())
		return error_set(why, ENOTSUP, "only perf has the ids of this pid namespace");
	if (!has_usual_fields(s->config.format, &s->config.has_wide_state))
		return error_set(why, ENOTSUP, "this kernel's sched_switch has unusual fields");
	if (s->config.counter_count > SWITCH_MAX_COUNTERS)
		return error_set(why, ENOTSUP, "each switch reads too many counters");

	if (settings->collector != COLLECTOR_FTRACE) {
		if (bpf_switches_open(&s->feed, &s->config, why) == 0)
			return 0;
		log_debug(s->env->log, "Scheduler data cannot come through bpf: %s", why->text);
	}
	return ftrace_switches_open(&s->feed, &s->config, why);
}

int scheduler_open(struct scheduler **out, const struct source_env *env, struct perf_plan *plan,
		   struct error *err)
{
	unsigned cpu_count = env->machine->cpu_count;
	struct error why;

	*out = NULL;
	if (!plan->leader)
		return 0;
	struct scheduler *s = malloc(sizeof(*s));
	struct cpu_merge *cpus =
		aligned_alloc(_Alignof(struct cpu_merge), cpu_count * sizeof(*cpus));
	if (!s || !cpus) {
		free(s);
		free(cpus);
		return error_no_memory(err);
	}
	memset(cpus, 0, cpu_count * sizeof(*cpus));
	*s = (struct scheduler){
		.env = env,
		.plan = plan,
		.config = { .env = env,
			    .format = plan->purposes[plan->leader - plan->requests].format,
			    .ring_bytes = env->ring_bytes / 2,
			    .counter_count = most_counters(plan, cpu_count) },
		.cpus = cpus,
	};

	if (open_feed(s, &why) < 0) {
		log_debug(env->log, "Scheduler data comes through perf: %s", why.text);
		scheduler_close(s);
		return 0;
	}
	log_debug(env->log, "Scheduler data comes through %s", s->feed->name);
	plan->leader->stand_in = true;
	*out = s;
	return 0;
}

void scheduler_close(struct scheduler *s)
{
	if (!s)
		return;
	if (s->feed)
		s->feed->ops->close(s->feed);
	thread_pids_close(s->pids);
	for (unsigned cpu = 0; cpu < s->env->machine->cpu_count; cpu++)
		buffer_free(&s->cpus[cpu].copy);
	free(s->cpus);
	free(s);
}

int scheduler_start(struct scheduler *s, struct perf_set *set, struct error *err)
{
	s->set = set;
	int rc = s->feed->lacks_pids
			 ? thread_pids_open(&s->pids, set, s->env->machine->cpu_count, err)
			 : 0;
	return rc < 0 ? rc : s->feed->ops->turn(s->feed, true, err);
}

void scheduler_stop(struct scheduler *s)
{
	s->stopped = true;
	s->feed->ops->turn(s->feed, false, NULL);
}

void scheduler_leave(struct scheduler *s, unsigned cpu)
{
	struct cpu_merge *m = &s->cpus[cpu];

	/* The feed would keep them open, and with them their places in the PMU. */
	for (size_t i = 0; m->has_group && i < m->group.counter_count; i++)
		s->feed->ops->set_counter(s->feed, cpu, i, -1, NULL);
	m->has_group = false;
}

static void add_counter(struct scheduler *s, unsigned cpu, const struct perf_descriptor *d)
{
	struct switch_group *group = &s->cpus[cpu].group;
	struct error why;

	if (s->feed->ops->set_counter(s->feed, cpu, group->counter_count, d->fd, &why) < 0) {
		error_prefix(&why, "%s is not read at each switch",
			     s->plan->requests[d->request].name);
		engine_notice_now(s->env->engine, NOTICE_LOST_SCHEDULER, cpu, 0, why.text);
	}
	group->counter_count++;
}

const struct switch_group *scheduler_join(struct scheduler *s, unsigned cpu)
{
	struct cpu_merge *m = &s->cpus[cpu];
	size_t count, members = 0;
	const struct perf_descriptor *open = perf_set_descriptors(s->set, cpu, &count);

	m->group = (struct switch_group){ .tracepoint_id = (uint16_t)s->config.format->id,
					  .has_wide_state = s->config.has_wide_state };
	for (const struct perf_descriptor *d = open; count && d < open + count; d++) {
		const struct perf_request *request = &s->plan->requests[d->request];
		if (!request->stand_in && !request->leader)
			continue;
		m->group.ids[members++] = d->id;
		if (is_counter(s->plan, d->request))
			add_counter(s, cpu, d);
		else if (request->leader)
			m->group.has_clock = true;
	}
	m->group.since_ns = clock_now_ns();
	m->has_group = members > 0;
	m->number = 0;
	memset(m->counts, 0, sizeof(m->counts));
	return m->has_group ? &m->group : NULL;
}

int scheduler_wake_fd(struct scheduler *s, unsigned cpu)
{
	return s->cpus[cpu].has_group ? s->feed->ops->wake_fd(s->feed, cpu) : -1;
}

void scheduler_tend(struct scheduler *s)
{
	uint64_t missing = s->feed->ops->tend ? s->feed->ops->tend(s->feed) : 0;

	if (missing)
		engine_notice_now(s->env->engine, NOTICE_LOST_SCHEDULER, NO_CPU, missing,
				  "the kernel skipped the BPF program that records switches");
}

/* In this order, so that each of the two rings holds all that precedes what the other gives. */
void scheduler_begin(struct scheduler *s, struct perf_ring *ring)
{
	struct cpu_merge *m = &s->cpus[ring->cpu];

	m->horizon_ns = s->stopped ? UINT64_MAX : clock_now_ns();
	perf_ring_begin(ring);
	if (s->pids)
		thread_pids_catch_up(s->pids, ring->cpu);
	if (m->has_group)
		s->feed->ops->begin(s->feed, ring->cpu);
}

static uint64_t raise_to(uint64_t *latest, uint64_t value)
{
	if (value > *latest)
		*latest = value;
	return *latest;
}

/* As perf would, in front of the first switch that found room again. */
static void give_loss(struct scheduler *s, struct cpu_merge *m, unsigned cpu)
{
	const struct perf_event_header header = { .type = PERF_RECORD_LOST, .size = 7 * 8 };
	const int32_t thread[] = { m->waiting.previous_pid, m->waiting.previous.tid };
	uint64_t id = m->group.ids[0];
	uint64_t words[] = { 0, id, m->lost_before, 0, m->waiting.time_ns, id, id };

	memcpy(&words[0], &header, sizeof(header));
	memcpy(&words[3], thread, sizeof(thread));
	raw_call(s->env->raw, perf_record, cpu, words, ARRAY_SIZE(words));
	m->number += m->lost_before;
	m->lost += m->lost_before;
	m->lost_before = 0;
}

static void give_switch(struct scheduler *s, struct cpu_merge *m, unsigned cpu)
{
	struct cpu_switch *change = &m->waiting;
	/* One that waited through hotplug may have read the counters of the group before. */
	bool is_early = change->time_ns < m->group.since_ns;

	change->time_ns = raise_to(&m->time_ns, change->time_ns);
	if (s->pids)
		change->previous_pid = thread_pids_find(s->pids, cpu, change->previous.tid);
	if (m->lost_before)
		give_loss(s, m, cpu);
	change->number = ++m->number;
	for (size_t i = 0; i < m->group.counter_count; i++)
		change->counts[i] = raise_to(&m->counts[i], is_early ? 0 : change->counts[i]);
	raw_call(s->env->raw, cpu_switch, cpu, change);
	m->is_waiting = false;
}

static void give_switches_until(struct scheduler *s, unsigned cpu, uint64_t time_ns)
{
	struct cpu_merge *m = &s->cpus[cpu];

	while (m->has_group) {
		if (!m->is_waiting)
			m->is_waiting =
				s->feed->ops->next(s->feed, cpu, &m->waiting, &m->lost_before);
		if (!m->is_waiting || m->waiting.time_ns > time_ns)
			return;
		give_switch(s, m, cpu);
	}
}

/* Makes a member's reading of the group agree with those of the switches around it. */
static const uint64_t *mend_reading(struct cpu_merge *m, const uint64_t *words, size_t count,
				    const struct perf_record *record)
{
	buffer_clear(&m->copy);
	buffer_add(&m->copy, words, count * sizeof(*words));
	if (m->copy.failed)
		return words;

	uint64_t *copy = (void *)m->copy.data;
	uint64_t *times = copy + (record->sample.values.words - words) + 1;
	uint64_t *value = times + 2; /* each has its id after it */
	uint64_t age_ns = switch_group_age_ns(&m->group, raise_to(&m->time_ns, record->time_ns));

	times[0] = times[1] = age_ns;
	*value = m->number;
	if (m->group.has_clock)
		*(value += 2) = age_ns;
	for (size_t i = 0; i < m->group.counter_count; i++) {
		value += 2;
		*value = raise_to(&m->counts[i], *value);
	}
	return copy;
}

void scheduler_forward(struct scheduler *s, unsigned cpu, const uint64_t *words, size_t count)
{
	struct cpu_merge *m = &s->cpus[cpu];
	struct perf_record record;
	uint64_t id;
	const struct perf_request *request =
		perf_record_identifier(words, count, &id) ? perf_set_find(s->set, cpu, id) : NULL;
	const struct perf_layout layout = { .sample_type = request ? request->attr.sample_type : 0,
					    .read_format = request ? request->attr.read_format : 0,
					    .sample_id_all = true };

	if (request && perf_record_decode(&record, &layout, words, count)) {
		give_switches_until(s, cpu, record.time_ns);
		if (record.type == PERF_RECORD_SAMPLE && request->leader && m->has_group &&
		    record.sample.values.count == switch_group_members(&m->group) &&
		    perf_values_at(&record.sample.values, 0).id == m->group.ids[0])
			words = mend_reading(m, words, count, &record);
	}
	raw_call(s->env->raw, perf_record, cpu, words, count);
}

uint64_t scheduler_end(struct scheduler *s, unsigned cpu)
{
	struct cpu_merge *m = &s->cpus[cpu];

	give_switches_until(s, cpu, m->horizon_ns);
	uint64_t lost = m->lost;
	m->lost = 0;
	return lost;
}

/* Those that still wait are of a CPU that came online too late to get a group. */
uint64_t scheduler_final_loss(struct scheduler *s, unsigned cpu)
{
	struct cpu_merge *m = &s->cpus[cpu];
	uint64_t lost = m->lost_before + m->is_waiting;

	if (!s->env->machine->cpus[cpu].present)
		return 0;
	if (!m->has_group) {
		s->feed->ops->begin(s->feed, cpu);
		while (s->feed->ops->next(s->feed, cpu, &m->waiting, &lost))
			lost++;
	}
	return lost + s->feed->ops->final_loss(s->feed, cpu);
}

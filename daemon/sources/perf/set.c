#include "daemon/sources/perf/set.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/set_state.h"
#include "support/clock.h"
#include "support/text.h"

#define PMU_IS_FULL                                                                              \
	"the PMU has no counter free; select fewer events, or stop its other user, such as the " \
	"NMI watchdog"

#define WATCH_INTERVAL_NS (50 * NS_PER_MS)

/* Room for a group of 80 events; no PMU holds half as many. */
#define READ_WORDS 256

static const struct perf_request *request_of(const struct perf_set *set,
					     const struct perf_descriptor *d)
{
	return &set->config.requests[d->request];
}

/* Members follow their leader, and inherited events follow their parent. */
static void switch_cpu(struct perf_set *set, unsigned cpu, bool on)
{
	const struct set_cpu *state = &set->cpus[cpu];

	for (size_t i = 0; i < state->open.count; i++)
		if (!request_of(set, &state->open.items[i])->leader)
			(void)ioctl(state->open.items[i].fd,
				    on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void switch_all(struct perf_set *set, bool on)
{
	uint64_t began_ns = clock_now_ns();

	for (unsigned cpu = 0; cpu < set->cpu_count; cpu++)
		switch_cpu(set, cpu, on);
	set->switching_ns += clock_now_ns() - began_ns;
}

/* Such a program hides each hit for which it returns 0. To ask takes CAP_PERFMON. */
static bool has_programs(const struct perf_set *set, size_t request)
{
	struct perf_event_query_bpf query = { 0 };
	int fd = set->tracepoint_fds[request];

	return fd >= 0 && perf_query(fd, PERF_EVENT_IOC_QUERY_BPF, &query) == 0 && query.prog_cnt;
}

bool perf_set_is_intercepted(const struct perf_set *set)
{
	for (size_t i = 0; i < set->config.request_count; i++)
		if (has_programs(set, i))
			return true;
	return false;
}

static void report_programs(struct perf_set *set)
{
	if (set->config.harm == HARMS_NOTHING)
		return;
	for (size_t i = 0; i < set->config.request_count; i++) {
		const struct perf_request *request = &set->config.requests[i];
		if (set->intercepted[i] || !has_programs(set, i))
			continue;
		set->intercepted[i] = true;

		bool is_detail = request->optional && !request->counted;
		char text[400];
		text_format(text, sizeof(text),
			    "%s: another tool has a BPF program on its tracepoint, which can hide "
			    "hits from perf; stop that tool (`bpftool perf` names it)%s",
			    request->name, request->optional ? "" : ", or use --collector ftrace");
		engine_notice_now(set->config.env->engine,
				  is_detail ? NOTICE_LOST_SCHEDULER : NOTICE_HIDDEN, NO_CPU, 0,
				  text);
	}
}

void perf_set_watch(struct perf_set *set, unsigned cpu)
{
	if (cpu != 0 || !set->running || clock_now_ns() < set->watch_due_ns)
		return;
	set->watch_due_ns = clock_now_ns() + WATCH_INTERVAL_NS;
	report_programs(set);
}

void perf_set_start(struct perf_set *set)
{
	const struct scope *scope = set->config.scope;

	set->running = true;
	for (size_t i = 0; i < set->config.request_count; i++)
		if (set->failures[i])
			engine_notice_now(set->config.env->engine, NOTICE_SOURCE_FAILED, NO_CPU, 1,
					  set->failures[i]);
	report_programs(set);
	if (!scope->on_exec || scope->system_wide)
		switch_all(set, true);
}

void perf_set_stop(struct perf_set *set)
{
	set->running = false;
	switch_all(set, false);
	report_programs(set);
}

static void take_value(struct set_cpu *state, struct perf_descriptor *d, struct perf_value value)
{
	/* While a child exits, its count can be missed for a moment; it must not count twice. */
	if (value.value > d->last.value) {
		state->totals[d->request] += value.value - d->last.value;
		d->last.value = value.value;
	}
	if (value.lost > d->last.lost) {
		state->lost_read += value.lost - d->last.lost;
		d->last.lost = value.lost;
	}
	d->fresh = true;
}

static void take_group(struct set_cpu *state, const struct perf_values *values)
{
	for (size_t i = 0; i < values->count; i++) {
		struct perf_value value = perf_values_at(values, i);
		for (size_t k = 0; k < state->open.count; k++)
			if (state->open.items[k].id == value.id)
				take_value(state, &state->open.items[k], value);
	}
}

/* Once for each CPU. */
static void report_pause(struct perf_set *set, unsigned cpu, const char *name, const char *why)
{
	char text[256];

	if (set->cpus[cpu].has_paused)
		return;
	set->cpus[cpu].has_paused = true;
	text_format(text, sizeof(text), "%s missed events on CPU %u: %s", name, cpu, why);
	engine_notice_now(set->config.env->engine, NOTICE_SOURCE_FAILED, cpu, 1, text);
}

static bool leads_counters(const struct perf_set *set, const struct perf_request *request)
{
	for (size_t i = 0; i < set->config.request_count; i++)
		if (set->config.requests[i].counted && set->config.requests[i].leader == request)
			return true;
	return false;
}

static void read_descriptor(struct perf_set *set, unsigned cpu, struct perf_descriptor *d)
{
	const struct perf_request *request = request_of(set, d);
	uint64_t format = request->attr.read_format;
	uint64_t words[READ_WORDS];
	struct perf_values values;

	ssize_t got = read(d->fd, words, sizeof(words));
	if (got == 0)
		report_pause(set, cpu,
			     leads_counters(set, request) ? "the group of perf counters"
							  : request->name,
			     PMU_IS_FULL);
	if (got <= 0 || !perf_values_decode(&values, format, words, (size_t)got / 8)) {
		report_pause(set, cpu, request->name, "its count cannot be read");
		return;
	}
	d->enabled_ns = values.enabled_ns;
	if (format & PERF_FORMAT_GROUP)
		take_group(&set->cpus[cpu], &values);
	else
		take_value(&set->cpus[cpu], d, perf_values_at(&values, 0));
}

/*
 * One read refreshes a whole group, except after hotplug, which breaks groups up. It must be the
 * leader's: when the PMU has no room for a group, its members read as if nothing had happened.
 */
static void read_cpu(struct perf_set *set, unsigned cpu, bool everything)
{
	struct set_cpu *state = &set->cpus[cpu];

	for (size_t i = 0; i < state->open.count; i++)
		state->open.items[i].fresh = false;
	for (size_t i = 0; i < state->open.count; i++) {
		struct perf_descriptor *d = &state->open.items[i];
		const struct perf_request *request = request_of(set, d);
		if (!d->fresh && (everything || request->counted || leads_counters(set, request)))
			read_descriptor(set, cpu, d);
	}
}

const uint64_t *perf_set_read(struct perf_set *set, unsigned cpu)
{
	read_cpu(set, cpu, false);
	return set->cpus[cpu].totals;
}

/* For all threads together. */
static uint64_t enabled_ns(const struct set_cpu *state, size_t request)
{
	uint64_t sum_ns = 0;

	for (size_t i = 0; i < state->open.count; i++)
		if (state->open.items[i].request == request)
			sum_ns += state->open.items[i].enabled_ns;
	return sum_ns;
}

/*
 * read() tells nothing of a child's event, or once the thread has exited. But all of a thread's
 * events are enabled for equally long, on whichever CPU it runs, unless one was evicted.
 */
void perf_set_report_evicted(struct perf_set *set)
{
	size_t requests = set->config.scope->system_wide ? 0 : set->config.request_count;
	uint64_t longest_ns = 0;

	for (size_t i = 0; i < requests; i++) {
		for (unsigned cpu = 0; cpu < set->cpu_count; cpu++) {
			uint64_t ns = enabled_ns(&set->cpus[cpu], i);
			longest_ns = ns > longest_ns ? ns : longest_ns;
		}
	}

	uint64_t slack_ns = set->switching_ns * set->cpu_count + longest_ns / 20;
	for (size_t i = 0; i < requests; i++) {
		const struct perf_request *request = &set->config.requests[i];
		if (!request->counted || !perf_attr_uses_pmu(&request->attr) || set->failures[i])
			continue;
		for (unsigned cpu = 0; cpu < set->cpu_count; cpu++)
			if (set->cpus[cpu].open.count && (!request->cpus || request->cpus[cpu]) &&
			    enabled_ns(&set->cpus[cpu], i) + slack_ns < longest_ns)
				report_pause(set, cpu, request->name, PMU_IS_FULL);
	}
}

/* Where no total is at stake, the gap is an unknown number of scheduler records. */
static void report_gap(const struct perf_set *set, unsigned cpu, uint64_t online_ns)
{
	bool feeds_totals = set->config.harm == HARMS_TOTALS;
	char text[128];

	if (set->config.harm == HARMS_NOTHING)
		return;
	text_format(text, sizeof(text), "%s, just after CPU %u came online", set->config.what, cpu);
	const struct notice gap = {
		.kind = feeds_totals ? NOTICE_CPU_GAP : NOTICE_LOST_SCHEDULER,
		.cpu = cpu,
		.from_ns = online_ns,
		.to_ns = clock_now_ns(),
		.count = feeds_totals,
		.text = text,
	};
	engine_notice(set->config.env->engine, &gap);
}

static void reopen_cpu(struct perf_set *set, unsigned cpu, uint64_t online_ns)
{
	const struct source_env *env = set->config.env;
	struct error err;

	if (set_open_cpu(set, cpu, &err) < 0) {
		set_close_cpu(&set->cpus[cpu]);
		error_prefix(&err, "CPU %u came online, but is not watched", cpu);
		engine_notice_now(env->engine, NOTICE_SOURCE_FAILED, cpu, 1, err.text);
		return;
	}
	if (!set->running)
		return;
	switch_cpu(set, cpu, true);
	report_gap(set, cpu, online_ns);
}

/*
 * Going offline silently kills the events of a whole CPU. A thread's events survive, and must be
 * kept: new ones would not reach the children that inherited them.
 */
void perf_set_cpu_changed(struct perf_set *set, unsigned cpu, bool online, uint64_t time_ns)
{
	bool was_present = set->config.env->machine->cpus[cpu].present;

	if (online && !was_present && set->config.harm != HARMS_NOTHING)
		engine_notice_now(
			set->config.env->engine, NOTICE_SOURCE_FAILED, cpu, 1,
			"perf does not watch a CPU that was plugged in during the capture");
	if (!was_present || !set->config.scope->system_wide)
		return;
	switch_cpu(set, cpu, false);
	read_cpu(set, cpu, true);
	set_close_cpu(&set->cpus[cpu]);
	if (online)
		reopen_cpu(set, cpu, time_ns);
}

struct perf_ring *perf_set_ring(struct perf_set *set, unsigned cpu)
{
	return set->cpus[cpu].ring.fd < 0 ? NULL : &set->cpus[cpu].ring;
}

int perf_set_wake_fd(struct perf_set *set, unsigned cpu)
{
	const struct set_cpu *state = &set->cpus[cpu];
	if (state->ring.fd < 0 || !set->config.scope->system_wide)
		return state->ring.fd;

	/* A kernel may hang up an offline CPU's events, and the ring's owner is not reopened. */
	return state->open.count ? state->open.items[0].fd : -1;
}

const struct perf_descriptor *perf_set_descriptors(const struct perf_set *set, unsigned cpu,
						   size_t *count)
{
	*count = set->cpus[cpu].open.count;
	return set->cpus[cpu].open.items;
}

const struct perf_request *perf_set_find(const struct perf_set *set, unsigned cpu, uint64_t id)
{
	const uint64_t *index = map_find(&set->cpus[cpu].requests_by_id, id);
	return index ? &set->config.requests[*index] : NULL;
}

/* A throttled event stops counting. From Linux 6.16 its group does too, under the leader's id. */
static void note_throttle(struct perf_set *set, unsigned cpu, uint64_t id)
{
	const struct perf_request *throttled = perf_set_find(set, cpu, id);

	set->cpus[cpu].throttles++;
	for (size_t i = 0; throttled && i < set->config.request_count; i++) {
		const struct perf_request *request = &set->config.requests[i];
		if (request->counted && (request == throttled || request->leader == throttled))
			report_pause(set, cpu, request->name,
				     "the kernel throttled sampling; sample less often");
	}
}

uint64_t perf_set_account(struct perf_set *set, unsigned cpu, const uint64_t *words, size_t count)
{
	const struct perf_layout bare = { 0 };
	struct perf_record record;

	if (!perf_record_decode(&record, &bare, words, count))
		return 0;
	if (record.type == PERF_RECORD_THROTTLE)
		note_throttle(set, cpu, record.id);
	if (record.type == PERF_RECORD_LOST) {
		struct set_cpu *state = &set->cpus[cpu];
		uint64_t known = record.lost < state->lost_early ? record.lost : state->lost_early;
		state->lost_early -= known;
		record.lost -= known;
		state->lost_seen += record.lost;
	}
	return record.type == PERF_RECORD_LOST || record.type == PERF_RECORD_LOST_SAMPLES
		       ? record.lost
		       : 0;
}

void perf_set_end_pass(struct perf_set *set, unsigned cpu)
{
	struct set_cpu *state = &set->cpus[cpu];

	perf_ring_release(&state->ring);
	if (state->throttles)
		engine_notice_now(
			set->config.env->engine, NOTICE_THROTTLED, cpu, state->throttles,
			"lower the sample rate, or raise kernel.perf_event_max_sample_rate");
	state->throttles = 0;
}

static bool can_read_loss(const struct perf_set *set)
{
	for (size_t i = 0; i < set->config.request_count; i++)
		if (!(set->config.requests[i].attr.read_format & PERF_READ_LOST))
			return false;
	return true;
}

uint64_t perf_set_final_loss(struct perf_set *set, unsigned cpu)
{
	struct set_cpu *state = &set->cpus[cpu];
	uint64_t lost = 0;

	if (can_read_loss(set)) {
		read_cpu(set, cpu, true);
		return state->lost_read > state->lost_seen ? state->lost_read - state->lost_seen
							   : 0;
	}
	if (state->ring.was_full && !perf_ring_collect_loss(&state->ring, &lost))
		engine_notice_now(
			set->config.env->engine, NOTICE_SOURCE_FAILED, cpu, 1,
			"a perf ring may have overflowed at the end, and the loss cannot be "
			"counted because the CPU is offline or outside the daemon's cpuset");
	return lost;
}

bool perf_set_early_loss(struct perf_set *set, unsigned cpu, uint64_t *lost)
{
	struct set_cpu *state = &set->cpus[cpu];
	bool was_full = state->ring.was_full;

	*lost = was_full && can_read_loss(set) ? perf_set_final_loss(set, cpu) : 0;
	state->lost_seen += *lost;
	state->lost_early += *lost;
	state->ring.was_full = false;
	if (!was_full || can_read_loss(set))
		return true;
	if (!perf_ring_provoke(&state->ring))
		engine_notice_now(set->config.env->engine, NOTICE_HIDDEN, cpu, 1,
				  "a perf ring may have overflowed on a CPU that is offline or "
				  "outside the daemon's cpuset; raise --mmap-pages");
	return false;
}

/* Feeds a channel with sums that BPF programs make in the kernel, for the events that allow it. */
#include <stdlib.h>
#include <sys/epoll.h>

#include "daemon/sources/bpf/program.h"
#include "daemon/sources/source.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define CLOCK_READINGS 3

struct summing {
	struct program program;
	uint64_t skipped;
};

struct bpf_sums {
	struct source source;
	const struct source_env *env;
	ARRAY(struct summable) summable; /* those of one program lie together */
	ARRAY(struct summing) summing;
	ARRAY(struct channel_event) others;
	struct channel rest;
	int doorbells_fd;
	uint64_t offset_ns; /* as CPU 0 last got it */
	bool drift_remarked;
	bool stopped;
	int left_rc; /* why the last event was left to a ring */
	struct error why_left;
};

static struct bpf_sums *of(struct source *s)
{
	return (struct bpf_sums *)s;
}

/*
 * NTP slews CLOCK_MONOTONIC against the capture's clock, so this is measured again in each round. A
 * delay between the two readings can only raise the result, and never gives a time before the
 * origin.
 */
static uint64_t clock_offset_ns(uint64_t origin_ns)
{
	int64_t least_ns = INT64_MAX;
	for (unsigned i = 0; i < CLOCK_READINGS; i++) {
		uint64_t monotonic_ns = clock_read_ns(CLOCK_MONOTONIC);
		int64_t offset_ns = (int64_t)(clock_now_ns() - origin_ns - monotonic_ns);
		if (offset_ns < least_ns)
			least_ns = offset_ns;
	}
	return (uint64_t)least_ns;
}

static void switch_bin_rings(const struct bpf_sums *b, bool on)
{
	for (size_t i = 0; i < b->summing.count; i++)
		for (unsigned cpu = 0; cpu < b->env->machine->cpu_count; cpu++)
			__atomic_store_n(&b->summing.items[i].program.readers[cpu].ring->on, on,
					 __ATOMIC_SEQ_CST);
}

static void set_clocks(const struct bpf_sums *b, unsigned cpu, uint64_t offset_ns)
{
	for (size_t i = 0; i < b->summing.count; i++)
		__atomic_store_n(&b->summing.items[i].program.readers[cpu].ring->clock_offset_ns,
				 offset_ns, __ATOMIC_RELAXED);
}

static void report_risk(const struct bpf_sums *b, const struct summable *s)
{
	char text[320];
	if (s->risk == RISK_COUNTED_SKIPS)
		log_warn(b->env->log,
			 "--collector bpf: this kernel skips the program on %s while it is "
			 "preempted; the capture is then incomplete",
			 s->raw_tracepoint);
	if (s->risk != RISK_UNCOUNTED_SKIPS)
		return;
	text_format(text, sizeof(text),
		    "--collector bpf sums %s in the kernel, which may skip the program in an "
		    "interrupt and not count that; --collector auto is exact",
		    s->event->format->tracepoint);
	engine_notice_now(b->env->engine, NOTICE_HIDDEN, NO_CPU, 0, text);
}

static int start(struct source *s, struct error *err)
{
	struct bpf_sums *b = of(s);
	(void)err;

	for (size_t i = 0; i < b->summing.count; i++) {
		struct summing *each = &b->summing.items[i];
		report_risk(b, each->program.events);
		each->skipped = program_skipped(&each->program);
	}
	b->offset_ns = clock_offset_ns(b->env->origin_ns);
	for (unsigned cpu = 0; cpu < b->env->machine->cpu_count; cpu++)
		set_clocks(b, cpu, b->offset_ns);
	switch_bin_rings(b, true);
	return 0;
}

/* The kernel does not say which of a program's events it was, so the first one is named. */
static void report_skipped(struct bpf_sums *b)
{
	for (size_t i = 0; i < b->summing.count && !b->stopped; i++) {
		struct summing *each = &b->summing.items[i];
		uint64_t skipped = program_skipped(&each->program);
		if (skipped <= each->skipped)
			continue;

		char text[256];
		text_format(text, sizeof(text),
			    "the kernel skipped the BPF program for %s%s; use --collector ftrace",
			    each->program.events->event->counter->id,
			    each->program.shape.event_count > 1 ? " and others" : "");
		engine_notice_now(b->env->engine, NOTICE_MISSED_PROBES, NO_CPU,
				  skipped - each->skipped, text);
		each->skipped = skipped;
	}
}

/* A hit that is being added at this very moment may be left out, in whole or in part. */
static void stop(struct source *s)
{
	switch_bin_rings(of(s), false);
	report_skipped(of(s));
	of(s)->stopped = true;
}

static void report_drift(struct bpf_sums *b, uint64_t offset_ns)
{
	uint64_t drift_ns = (uint64_t)llabs((int64_t)(offset_ns - b->offset_ns));
	b->offset_ns = offset_ns;
	if (b->drift_remarked || drift_ns <= b->env->settings->resolution_ns)
		return;
	b->drift_remarked = true;
	engine_notice_now(
		b->env->engine, NOTICE_REMARK, NO_CPU, 0,
		"the system clock was slewed so fast that hits summed in the kernel may be "
		"more than a bin early or late; their totals are exact, and --collector "
		"ftrace has no such error");
}

static int wake_fd(struct source *s, unsigned cpu)
{
	(void)cpu;
	return of(s)->doorbells_fd;
}

struct delivery {
	struct lane *lane;
	const struct summable *events;
};

static bool deliver(void *argument, uint32_t event, const struct sums *sums)
{
	const struct delivery *d = argument;
	lane_sums(d->lane, d->events[event].event, sums);
	return !lane_is_full(d->lane);
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct bpf_sums *b = of(s);
	struct delivery delivery = { .lane = engine_lane(b->env->engine, b->rest.index, cpu) };
	uint64_t fed_ns = BIN_RING_EMPTIED;

	uint64_t offset_ns = clock_offset_ns(b->env->origin_ns);
	set_clocks(b, cpu, offset_ns);
	for (size_t i = 0; i < b->summing.count; i++) {
		const struct program *p = &b->summing.items[i].program;
		if (cpu == 0)
			doorbell_answer(&p->doorbell);

		delivery.events = p->events;
		uint64_t reached_ns = bin_reader_take(&p->readers[cpu], deliver, &delivery);
		fed_ns = reached_ns < fed_ns ? reached_ns : fed_ns;
		lane_sums_lost(delivery.lane, bin_reader_take_lost(&p->readers[cpu]));
	}
	if (cpu == 0) {
		report_skipped(b);
		report_drift(b, offset_ns);
	}
	return fed_ns == BIN_RING_EMPTIED ? SOURCE_EMPTY : b->env->origin_ns + fed_ns;
}

static void close_sums(struct source *s)
{
	struct bpf_sums *b = of(s);
	file_close(&b->doorbells_fd);
	for (size_t i = 0; i < b->summing.count; i++)
		program_detach(&b->summing.items[i].program);
	free(b->summing.items);
	free(b->summable.items);
	free(b->others.items);
	free(b);
}

static bool leave_to_ring(struct bpf_sums *b, const struct channel_event *event, int rc,
			  const struct error *why)
{
	b->left_rc = rc;
	b->why_left = *why;
	log_write(b->env->log, b->env->settings->sums_at_risk ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
		  "%s goes through a ring: %s", event->format->tracepoint, why->text);
	return array_push(&b->others, *event);
}

static int by_raw_tracepoint(const void *left, const void *right)
{
	const struct summable *a = left, *b = right;
	int order = strcmp(a->raw_tracepoint, b->raw_tracepoint);
	return order ? order : (a->event > b->event) - (a->event < b->event);
}

static bool find_summable(struct bpf_sums *b, const struct channel *channel)
{
	for (size_t i = 0; i < channel->event_count; i++) {
		struct summable summable;
		struct error why;
		int rc = summable_find(b->env, &channel->events[i], &summable, &why);
		if (rc == 0 ? !array_push(&b->summable, summable)
			    : !leave_to_ring(b, &channel->events[i], rc, &why))
			return false;
	}
	if (b->summable.count)
		qsort(b->summable.items, b->summable.count, sizeof(*b->summable.items),
		      by_raw_tracepoint);
	return true;
}

/* How many, from the first on, share its program. */
static size_t count_sharers(const struct bpf_sums *b, size_t first)
{
	const struct summable *s = &b->summable.items[first];
	size_t count = 1;
	while (first + count < b->summable.count &&
	       text_equal(s[count].raw_tracepoint, s->raw_tracepoint))
		count++;
	return count;
}

/* The programs with keys divide the size of one ring among them. */
static size_t choose_ring_bytes(const struct bpf_sums *b)
{
	const char *last = NULL;
	size_t keyed = 0;
	for (size_t i = 0; i < b->summable.count; i++) {
		const struct summable *s = &b->summable.items[i];
		if (s->recipe.is_keyed && !text_equal(s->raw_tracepoint, last)) {
			last = s->raw_tracepoint;
			keyed++;
		}
	}
	return b->env->ring_bytes / (keyed ? keyed : 1);
}

static int add_program(struct bpf_sums *b, const struct summable *events, size_t count,
		       struct error *err)
{
	struct summing summing = { 0 };
	int rc = program_attach(&summing.program, b->env, events, count, choose_ring_bytes(b), err);
	if (rc < 0)
		return rc;

	if (b->doorbells_fd < 0)
		b->doorbells_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_ctl(b->doorbells_fd, EPOLL_CTL_ADD, program_wake_fd(&summing.program),
		      &(struct epoll_event){ .events = EPOLLIN }) < 0)
		rc = error_errno(err, errno, "cannot wait for a BPF program");
	else if (!array_push(&b->summing, summing))
		rc = error_no_memory(err);
	if (rc < 0)
		program_detach(&summing.program);
	return rc;
}

static bool add_programs(struct bpf_sums *b)
{
	for (size_t first = 0, count; first < b->summable.count; first += count) {
		const struct summable *events = &b->summable.items[first];
		struct error why;
		count = count_sharers(b, first);
		int rc = add_program(b, events, count, &why);

		for (size_t i = 0; i < count; i++) {
			if (rc == 0)
				log_debug(b->env->log, "%s is summed in the kernel",
					  events[i].event->format->tracepoint);
			else if (!leave_to_ring(b, events[i].event, rc, &why))
				return false;
		}
	}
	return true;
}

int bpf_sums_open(struct source **out, const struct source_env *env, const struct channel **channel,
		  struct error *err)
{
	static const struct source_ops ops = { .start = start,
					       .wake_fd = wake_fd,
					       .drain = drain,
					       .stop = stop,
					       .close = close_sums };
	struct bpf_sums *b = malloc(sizeof(*b));
	if (!b)
		return error_no_memory(err);
	*b = (struct bpf_sums){ .source.ops = &ops, .env = env, .doorbells_fd = -1 };

	*out = NULL;
	int rc = find_summable(b, *channel) && add_programs(b) ? 0 : error_no_memory(err);
	if (rc == 0 && b->left_rc < 0 && env->settings->sums_only)
		rc = error_set(err, -b->left_rc, "%s", b->why_left.text);
	if (rc < 0 || !b->summing.count) {
		close_sums(&b->source);
		return rc;
	}
	b->rest = **channel;
	b->rest.events = b->others.items;
	b->rest.event_count = b->others.count;
	*channel = &b->rest;
	*out = &b->source;
	return 0;
}

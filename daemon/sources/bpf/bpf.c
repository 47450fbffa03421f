/* Feeds a channel with sums that BPF programs make in the kernel, for the events that allow it. */
#include <stdlib.h>

#include "daemon/bpf/program.h"
#include "daemon/collectors/source.h"
#include "support/array.h"
#include "support/clock.h"

/* How long the daemon may stall at no cost in resolution: as wanted, and at the least. */
#define WANTED_SLACK_NS (4 * NS_PER_S)
#define LEAST_SLACK_NS (250 * NS_PER_MS)
#define LEAST_BINS 8

/* The most for one event on one CPU, so that a fine resolution does not pin much memory. */
#define MAX_TALLY_BYTES ((size_t)1024 * 1024)

#define CLOCK_READINGS 3

struct summed_event {
	const struct channel_event *event;
	struct program program;
	struct tally_reader *readers; /* by CPU */
	uint64_t skipped;
};

struct bpf_sums {
	struct source source;
	const struct source_env *env;
	ARRAY(struct summed_event) summed;
	ARRAY(struct channel_event) others;
	struct channel rest;
	uint64_t offset_ns; /* as CPU 0 last got it */
	bool drift_remarked;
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

static void switch_tallies(const struct bpf_sums *b, bool on)
{
	for (size_t i = 0; i < b->summed.count; i++)
		for (unsigned cpu = 0; cpu < b->env->machine->cpu_count; cpu++)
			__atomic_store_n(&program_tally(&b->summed.items[i].program, cpu)->on, on,
					 __ATOMIC_SEQ_CST);
}

static void set_clocks(const struct bpf_sums *b, unsigned cpu, uint64_t offset_ns)
{
	for (size_t i = 0; i < b->summed.count; i++)
		__atomic_store_n(&program_tally(&b->summed.items[i].program, cpu)->clock_offset_ns,
				 offset_ns, __ATOMIC_RELAXED);
}

static int start(struct source *s, struct error *err)
{
	struct bpf_sums *b = of(s);
	(void)err;

	b->offset_ns = clock_offset_ns(b->env->origin_ns);
	for (unsigned cpu = 0; cpu < b->env->machine->cpu_count; cpu++)
		set_clocks(b, cpu, b->offset_ns);
	switch_tallies(b, true);
	return 0;
}

/* A hit that is being added at this very moment may be left out, in whole or in part. */
static void stop(struct source *s)
{
	switch_tallies(of(s), false);
}

/* None is expected. This is for a kernel in which one of the tracepoints can nest. */
static void report_skipped(struct bpf_sums *b)
{
	for (size_t i = 0; i < b->summed.count; i++) {
		struct summed_event *e = &b->summed.items[i];
		uint64_t skipped = program_skipped(&e->program);
		if (skipped <= e->skipped)
			continue;
		engine_notice_now(b->env->engine, NOTICE_MISSED_PROBES, NO_CPU,
				  skipped - e->skipped, e->event->counter->id);
		e->skipped = skipped;
	}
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

struct delivery {
	struct lane *lane;
	const struct channel_event *event;
};

static void deliver(void *argument, const struct sums *sums)
{
	const struct delivery *d = argument;
	lane_sums(d->lane, d->event, sums);
}

/* Never pauses: a tally is small, and the lane's pace is set by the ring that shares it. */
static uint64_t drain(struct source *s, unsigned cpu)
{
	struct bpf_sums *b = of(s);
	struct delivery delivery = { .lane = engine_lane(b->env->engine, b->rest.index, cpu) };

	uint64_t offset_ns = clock_offset_ns(b->env->origin_ns);
	set_clocks(b, cpu, offset_ns);
	for (size_t i = 0; i < b->summed.count; i++) {
		struct summed_event *e = &b->summed.items[i];
		delivery.event = e->event;
		tally_take(program_tally(&e->program, cpu), &e->program.shape, &e->readers[cpu],
			   deliver, &delivery);
	}
	if (cpu == 0) {
		report_skipped(b);
		report_drift(b, offset_ns);
	}
	return SOURCE_EMPTY;
}

static void close_sums(struct source *s)
{
	struct bpf_sums *b = of(s);
	for (size_t i = 0; i < b->summed.count; i++) {
		program_detach(&b->summed.items[i].program);
		free(b->summed.items[i].readers);
	}
	free(b->summed.items);
	free(b->others.items);
	free(b);
}

static int choose_shape(const struct source_env *env, size_t sum_count, struct tally_shape *shape,
			struct error *err)
{
	size_t room = env->ring_bytes < MAX_TALLY_BYTES ? env->ring_bytes : MAX_TALLY_BYTES;
	*shape = (struct tally_shape){ .sum_count = sum_count,
				       .bin_count = LEAST_BINS,
				       .width_ns = env->settings->resolution_ns };

	while (shape->bin_count * shape->width_ns < WANTED_SLACK_NS &&
	       2 * tally_bytes(shape) <= room)
		shape->bin_count *= 2;
	if (shape->bin_count * shape->width_ns < LEAST_SLACK_NS)
		return error_set(err, ENOTSUP,
				 "the resolution is too fine for the size of the rings");
	return 0;
}

static int sum_in_kernel(struct bpf_sums *b, const struct channel_event *event, struct error *err)
{
	unsigned cpu_count = b->env->machine->cpu_count;
	struct summed_event e = { .event = event };
	struct recipe recipe;
	struct tally_shape shape;

	/* The shape comes first, as a recipe may have to search the kernel's types. */
	int rc = choose_shape(b->env, event->summed_count, &shape, err);
	if (rc == 0)
		rc = recipe_for(event, &recipe, err);
	if (rc == 0)
		rc = program_attach(&e.program, &recipe, &shape, cpu_count, err);
	if (rc < 0)
		return rc;

	e.readers = calloc(cpu_count, sizeof(*e.readers));
	if (e.readers && array_push(&b->summed, e))
		return 0;
	free(e.readers);
	program_detach(&e.program);
	return error_no_memory(err);
}

int bpf_sums_open(struct source **out, const struct source_env *env, const struct channel **channel,
		  struct error *err)
{
	static const struct source_ops ops = {
		.start = start, .drain = drain, .stop = stop, .close = close_sums
	};
	const struct channel *whole = *channel;
	struct bpf_sums *b = calloc(1, sizeof(*b));
	if (!b)
		return error_no_memory(err);
	b->source.ops = &ops;
	b->env = env;

	for (size_t i = 0; i < whole->event_count; i++) {
		const struct channel_event *event = &whole->events[i];
		const char *tracepoint = event->format->tracepoint;
		struct error why;
		if (sum_in_kernel(b, event, &why) == 0) {
			log_debug(env->log, "%s is summed in the kernel", tracepoint);
			continue;
		}
		log_debug(env->log, "%s goes through a ring: %s", tracepoint, why.text);
		if (!array_push(&b->others, *event)) {
			close_sums(&b->source);
			return error_no_memory(err);
		}
	}

	*out = NULL;
	if (!b->summed.count) {
		close_sums(&b->source);
		return 0;
	}
	b->rest = *whole;
	b->rest.events = b->others.items;
	b->rest.event_count = b->others.count;
	*channel = &b->rest;
	*out = &b->source;
	return 0;
}

/* tracepoints.c: collects one of the engine's channels through perf. */
#include <stdlib.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/sample.h"
#include "daemon/sources/perf/set.h"
#include "daemon/sources/source.h"
#include "daemon/system/machine/namespaces.h"
#include "daemon/system/tracefs/mount.h"
#include "support/text.h"

/* Records between two releases of the ring, which are also the chances to pause. */
#define BATCH_RECORDS 512

struct tracepoints {
	struct source source;
	const struct source_env *env;
	const struct channel *channel;
	struct perf_request *requests;
	struct perf_set *set;
	bool with_id;
	bool with_tid;
};

static struct tracepoints *from_source(struct source *s)
{
	return (struct tracepoints *)s;
}

static bool has_stacks(const struct tracepoints *t)
{
	return t->channel->form == CHANNEL_STACKS;
}

static bool has_probes(const struct channel *channel)
{
	for (size_t i = 0; i < channel->event_count; i++)
		if (text_starts_with(channel->events[i].format->tracepoint, PROBE_GROUP_PREFIX))
			return true;
	return false;
}

static bool may_fire_in_exit(const struct channel *channel)
{
	for (size_t i = 0; i < channel->event_count; i++) {
		const struct channel_event *event = &channel->events[i];
		const char *function = event->counter->function;
		if (!strstr(event->format->tracepoint, "syscalls/") &&
		    !(function && strchr(function, ':')))
			return true;
	}
	return false;
}

/* Without ids the channel's samples are all alike, and raw data names its event. */
static inline bool decode_fixed(const struct tracepoints *t, unsigned cpu, const uint64_t *words,
				size_t count, struct record *hit)
{
	const struct perf_request *request =
		t->with_id && count > 1 ? perf_set_find(t->set, cpu, words[1]) : t->requests;
	return request && perf_sample_decode(&request->attr, words, count, hit);
}

static bool decode_with_stack(const struct tracepoints *t, unsigned cpu, const uint64_t *words,
			      size_t count, struct record *hit)
{
	const struct perf_request *request =
		count > 1 ? perf_set_find(t->set, cpu, words[1]) : NULL;
	if (!request)
		return false;

	const struct perf_layout layout = { .config = request->attr.config,
					    .sample_type = request->attr.sample_type };
	struct perf_record record;
	if (!perf_record_decode(&record, &layout, words, count))
		return false;
	*hit = perf_record_hit(&record, &layout);
	hit->pid = perf_known_id(hit->pid);
	hit->tid = perf_known_id(hit->tid);
	return true;
}

static void report_loss(const struct tracepoints *t, struct lane *lane, unsigned cpu, uint64_t lost)
{
	if (!lost)
		return;
	if (has_stacks(t))
		engine_notice_now(t->env->engine, NOTICE_LOST_STACKS, cpu, lost, "");
	lane_lost(lane, has_stacks(t) ? 0 : lost);
}

static void take_other(const struct tracepoints *t, struct lane *lane, unsigned cpu,
		       const uint64_t *words, size_t count)
{
	uint64_t lost = perf_set_account(t->set, cpu, words, count);
	report_loss(t, lane, cpu, lost);
	/* The gap is here, though it has been reported already. */
	if (!lost && perf_record_header(words).type == PERF_RECORD_LOST)
		lane_lost(lane, 0);
}

/* Returns how many records were not understood. */
static unsigned feed_batch(struct tracepoints *t, struct perf_ring *ring, struct lane *lane)
{
	unsigned cpu = ring->cpu;
	bool stacks = has_stacks(t);
	unsigned bad = 0;
	const uint64_t *words;
	size_t count;

	for (unsigned i = 0; i < BATCH_RECORDS && (words = perf_ring_next(ring, &count)); i++) {
		struct record hit = { 0 };
		if (perf_record_header(words).type != PERF_RECORD_SAMPLE)
			take_other(t, lane, cpu, words, count);
		else if (stacks ? decode_with_stack(t, cpu, words, count, &hit)
				: decode_fixed(t, cpu, words, count, &hit))
			lane_record(lane, &hit);
		else
			bad++;
	}
	return bad;
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct tracepoints *t = from_source(s);
	struct perf_ring *ring = perf_set_ring(t->set, cpu);
	perf_set_watch(t->set, cpu);
	if (!ring)
		return SOURCE_EMPTY;

	struct lane *lane = engine_lane(t->env->engine, t->channel->index, cpu);
	uint64_t bad = 0;
	perf_ring_begin(ring);
	do {
		bad += feed_batch(t, ring, lane);
		perf_ring_release(ring);
	} while (ring->left_words && !lane_is_full(lane));
	perf_set_end_pass(t->set, cpu);
	if (bad)
		engine_notice_now(t->env->engine, NOTICE_BAD_RECORDS, cpu, bad, "perf samples");

	/* The next record may be hours away, and its loss would then be put in the wrong range. */
	uint64_t lost = 0;
	bool is_empty = !ring->left_words &&
			(!t->env->keeps_history || perf_set_early_loss(t->set, cpu, &lost));
	report_loss(t, lane, cpu, lost);
	return is_empty ? SOURCE_EMPTY : lane_newest_ns(lane);
}

static int start(struct source *s, struct error *err)
{
	(void)err;
	perf_set_start(from_source(s)->set);
	return 0;
}

static int wake_fd(struct source *s, unsigned cpu)
{
	return perf_set_wake_fd(from_source(s)->set, cpu);
}

static void cpu_changed(struct source *s, unsigned cpu, bool online, uint64_t time_ns)
{
	struct tracepoints *t = from_source(s);

	perf_set_cpu_changed(t->set, cpu, online, time_ns);
	/* A span that began before the gap may have ended inside it. */
	if (online && t->env->scope->system_wide)
		lane_lost(engine_lane(t->env->engine, t->channel->index, cpu), 0);
}

static void stop(struct source *s)
{
	perf_set_stop(from_source(s)->set);
}

static void finish(struct source *s)
{
	struct tracepoints *t = from_source(s);

	for (unsigned cpu = 0; cpu < t->env->machine->cpu_count; cpu++)
		report_loss(t, engine_lane(t->env->engine, t->channel->index, cpu), cpu,
			    perf_set_final_loss(t->set, cpu));
}

static void close_source(struct source *s)
{
	struct tracepoints *t = from_source(s);

	perf_set_close(t->set);
	free(t->requests);
	free(t);
}

static const struct source_ops ops = {
	.start = start,
	.wake_fd = wake_fd,
	.drain = drain,
	.cpu_changed = cpu_changed,
	.stop = stop,
	.finish = finish,
	.close = close_source,
};

/*
 * Raw data names its event and thread, so the kernel need not write them twice. Inside a pid
 * namespace, though, that thread id is not the one that /proc and task records use.
 */
static void choose_layout(struct tracepoints *t)
{
	bool all_raw = true;
	for (size_t i = 0; i < t->channel->event_count; i++)
		all_raw &= t->channel->events[i].needs_fields;

	t->with_id = has_stacks(t) || (!all_raw && t->channel->event_count > 1);
	/* To pair a function's calls takes the process as well. */
	t->with_tid =
		has_stacks(t) || !all_raw || !in_initial_pid_namespace() || has_probes(t->channel);
}

static struct perf_request make_request(const struct tracepoints *t,
					const struct channel_event *event, enum perf_access access)
{
	const struct scope *scope = t->env->scope;
	struct perf_event_attr attr = perf_attr(PERF_TYPE_TRACEPOINT, event->format->id);

	/* Without PERIOD, a tracepoint that weighs its hits would write a sample for each unit. */
	attr.sample_period = 1;
	attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
	attr.sample_type |= t->with_id ? PERF_SAMPLE_IDENTIFIER : 0;
	attr.sample_type |= t->with_tid ? PERF_SAMPLE_TID : 0;
	attr.sample_type |= has_stacks(t) ? PERF_SAMPLE_CALLCHAIN : 0;
	attr.sample_type |= event->needs_fields ? PERF_SAMPLE_RAW : 0;
	attr.read_format = machine_kernel_at_least(t->env->machine, 6, 0) ? PERF_READ_LOST : 0;
	attr.inherit = !scope->system_wide && scope->inherit;
	attr.exclude_kernel = perf_hides_kernel(access, event->format->tracepoint);
	return (struct perf_request){ .attr = attr,
				      .name = event->counter->id,
				      .filter = event->filter };
}

bool perf_tracepoints_are_intercepted(struct source *s)
{
	return perf_set_is_intercepted(from_source(s)->set);
}

int perf_tracepoints_open(struct source **out, const struct source_env *env,
			  const struct channel *channel, struct error *err)
{
	*out = NULL;
	if (!channel->event_count)
		return 0;

	struct tracepoints *t = malloc(sizeof(*t));
	if (!t)
		return error_no_memory(err);
	*t = (struct tracepoints){ .source = { &ops, .if_detached = HARMS_TOTALS },
				   .env = env,
				   .channel = channel };
	t->requests = calloc(channel->event_count, sizeof(*t->requests));
	if (!t->requests) {
		close_source(&t->source);
		return error_no_memory(err);
	}

	if (!env->scope->system_wide && may_fire_in_exit(channel))
		t->source.remark =
			"perf stops following a thread early in its exit, before it frees "
			"its memory and closes its files; --collector ftrace counts that too";

	enum perf_access access = perf_access_probe(env->machine);
	choose_layout(t);
	for (size_t i = 0; i < channel->event_count; i++)
		t->requests[i] = make_request(t, &channel->events[i], access);

	const struct perf_set_config config = {
		.env = env,
		.scope = env->scope,
		.requests = t->requests,
		.request_count = channel->event_count,
		.ring_bytes = env->ring_bytes,
		.what = has_stacks(t) ? "call stacks" : "tracepoints",
		.harm = HARMS_TOTALS,
		.has_probes = has_probes(channel),
	};
	int rc = perf_set_open(&t->set, &config, err);
	if (rc < 0) {
		close_source(&t->source);
		return rc;
	}
	*out = &t->source;
	return 0;
}

/*
 * system.c: the source that makes a capture look like one from Arm's gatord: scheduler data, PC
 * samples, task names and maps. It also runs the counters that perf counts.
 */
#include <stdlib.h>

#include "daemon/collectors/source.h"
#include "daemon/perf/describe.h"
#include "daemon/perf/frequency.h"
#include "daemon/perf/names.h"
#include "daemon/perf/plan.h"
#include "daemon/perf/symbols.h"
#include "daemon/perf/tasks.h"
#include "daemon/perf/totals.h"
#include "protocol/perf_data.h"
#include "support/file.h"

/* Well under the protocol's limit, since each CPU keeps the memory for one. */
#define FRAME_BYTES 32768

/* Members that the capture has no use for are NULL. */
struct system {
	struct source source;
	const struct source_env *env;
	struct perf_plan plan;
	struct perf_set *set;
	struct perf_totals *totals;
	struct names *names;
	struct source *frequency;
	struct kallsyms kallsyms;
	struct buffer build_ids;
	struct buffer *frames; /* for each CPU */
	bool *online;	       /* at the start */
	bool stopped;
};

/* What one pass over a ring could not deliver. */
struct pass {
	uint64_t lost;
	uint64_t dropped;
};

static struct system *from_source(struct source *source)
{
	return (struct system *)source;
}

static void forward_frame(struct system *s, struct perf_ring *ring, struct pass *pass)
{
	struct buffer *frame = &s->frames[ring->cpu];
	uint64_t records = 0;
	const uint64_t *words;
	size_t count;

	buffer_clear(frame);
	size_t begun = perf_data_begin(frame, ring->cpu);
	for (; frame->length < FRAME_BYTES && (words = perf_ring_next(ring, &count)); records++) {
		if (perf_record_header(words).type != PERF_RECORD_SAMPLE)
			pass->lost += perf_set_account(s->set, ring->cpu, words, count);
		perf_data_add(frame, words, count * sizeof(*words));
	}
	perf_data_end(frame, begun);
	perf_ring_release(ring);
	if (frame->failed || !outbox_offer(s->env->outbox, frame->data, frame->length))
		pass->dropped += records;
}

static void follow_names(struct system *s, struct perf_ring *ring, struct pass *pass)
{
	const struct perf_layout layout = { .sample_type = s->plan.requests[0].attr.sample_type,
					    .sample_id_all = true };
	const uint64_t *words;
	size_t count;

	while ((words = perf_ring_next(ring, &count))) {
		struct perf_record record;
		pass->lost += perf_set_account(s->set, ring->cpu, words, count);
		if (perf_record_decode(&record, &layout, words, count))
			names_add(s->names, &record);
	}
}

static const char *ring_content(const struct perf_plan *plan)
{
	if (plan->has_tracepoints)
		return "forwarded tracepoints and scheduler data";
	if (plan->has_scheduler)
		return "scheduler data";
	return plan->names_threads ? "task names" : "perf counters";
}

static void report(const struct system *s, unsigned cpu, struct pass pass)
{
	/* Nothing says whose records a shared ring lost, so assume the worse. */
	enum notice_kind loss =
		s->plan.has_tracepoints ? NOTICE_LOST_EVENTS : NOTICE_LOST_SCHEDULER;

	if (pass.lost)
		engine_notice_now(s->env->engine, loss, cpu, pass.lost, ring_content(&s->plan));
	if (pass.lost && s->plan.has_tracepoints)
		engine_submit(s->env->engine, ENGINE_LOST_SERIES, cpu, clock_now_ns(),
			      (int64_t)pass.lost);
	if (pass.dropped)
		engine_notice_now(s->env->engine, NOTICE_RAW_DROPPED, cpu, pass.dropped,
				  ring_content(&s->plan));
}

static void drain_ring(struct system *s, unsigned cpu)
{
	struct perf_ring *ring = s->set ? perf_set_ring(s->set, cpu) : NULL;
	struct pass pass = { 0 };

	if (!ring)
		return;
	perf_ring_begin(ring);
	if (s->names)
		follow_names(s, ring, &pass);
	while (ring->left_words)
		forward_frame(s, ring, &pass);
	perf_set_end_pass(s->set, cpu);
	report(s, cpu, pass);
}

static uint64_t drain(struct source *source, unsigned cpu)
{
	struct system *s = from_source(source);
	uint64_t began_ns = clock_now_ns();

	drain_ring(s, cpu);
	if (s->names)
		names_advance(s->names, began_ns);
	if (s->totals && !s->stopped)
		perf_totals_update(s->totals, s->set, cpu, false);
	if (s->frequency)
		s->frequency->ops->drain(s->frequency, cpu);
	return SOURCE_EMPTY;
}

static void announce_events(struct system *s)
{
	const struct source_env *env = s->env;

	describe_events(env, &s->plan);
	if (s->build_ids.length)
		perf_send(env, &s->build_ids);
	kallsyms_send(&s->kallsyms, env);
	for (unsigned cpu = 0; cpu < env->machine->cpu_count; cpu++)
		if (s->online[cpu])
			describe_cpu_online(env, &s->plan, s->set, cpu, env->origin_ns);
}

static int start(struct source *source, struct error *err)
{
	struct system *s = from_source(source);

	if (s->plan.warning.text[0])
		engine_notice_now(s->env->engine, NOTICE_REMARK, NO_CPU, 0, s->plan.warning.text);
	if (s->set)
		perf_set_start(s->set);
	if (s->plan.forwards)
		announce_events(s);
	return s->frequency ? s->frequency->ops->start(s->frequency, err) : 0;
}

/* The events are on before /proc is read, so that no thread falls between the two. */
static void describe(struct source *source)
{
	struct system *s = from_source(source);

	if (s->plan.forwards)
		tasks_describe(s->env, s->plan.has_addresses);
	if (s->names)
		names_start(s->names);
}

static int wake_fd(struct source *source, unsigned cpu)
{
	struct system *s = from_source(source);

	return s->set ? perf_set_wake_fd(s->set, cpu) : -1;
}

static void cpu_changed(struct source *source, unsigned cpu, bool online, uint64_t time_ns)
{
	struct system *s = from_source(source);

	if (!online)
		drain_ring(s, cpu);
	if (s->set)
		perf_set_cpu_changed(s->set, cpu, online, time_ns);
	if (s->plan.forwards && online)
		describe_cpu_online(s->env, &s->plan, s->set, cpu, time_ns);
	else if (s->plan.forwards)
		describe_cpu_offline(s->env, cpu, time_ns);
	if (s->frequency)
		s->frequency->ops->cpu_changed(s->frequency, cpu, online, time_ns);
}

static void stop(struct source *source)
{
	struct system *s = from_source(source);

	s->stopped = true;
	if (s->set)
		perf_set_stop(s->set);
	for (unsigned cpu = 0; s->totals && cpu < s->env->machine->cpu_count; cpu++)
		perf_totals_update(s->totals, s->set, cpu, true);
	if (s->frequency)
		s->frequency->ops->stop(s->frequency);
}

static void finish(struct source *source)
{
	struct system *s = from_source(source);

	for (unsigned cpu = 0; s->set && cpu < s->env->machine->cpu_count; cpu++)
		report(s, cpu, (struct pass){ .lost = perf_set_final_loss(s->set, cpu) });
	if (s->frequency)
		s->frequency->ops->finish(s->frequency);
}

static void close_source(struct source *source)
{
	struct system *s = from_source(source);

	if (s->frequency)
		s->frequency->ops->close(s->frequency);
	for (unsigned cpu = 0; s->frames && cpu < s->env->machine->cpu_count; cpu++)
		buffer_free(&s->frames[cpu]);
	free(s->frames);
	free(s->online);
	file_close(&s->kallsyms.fd);
	buffer_free(&s->build_ids);
	names_close(s->names);
	perf_totals_close(s->totals);
	perf_set_close(s->set);
	perf_plan_free(&s->plan);
	free(s);
}

static const struct source_ops ops = {
	.start = start,
	.describe = describe,
	.wake_fd = wake_fd,
	.drain = drain,
	.cpu_changed = cpu_changed,
	.stop = stop,
	.finish = finish,
	.close = close_source,
};

static int open_events(struct system *s, struct error *err)
{
	const struct source_env *env = s->env;
	const struct perf_set_config config = {
		.env = env,
		.scope = env->scope,
		.requests = s->plan.requests,
		.request_count = s->plan.count,
		.ring_bytes = s->plan.names_threads ? env->ring_bytes : 0,
		.what = ring_content(&s->plan),
		.feeds_totals = s->totals || s->plan.has_tracepoints,
	};
	return perf_set_open(&s->set, &config, err);
}

static int prepare_forwarding(struct system *s, enum perf_access access, struct error *err)
{
	const struct machine *machine = s->env->machine;
	struct error reason;

	s->frames = calloc(machine->cpu_count, sizeof(*s->frames));
	s->online = calloc(machine->cpu_count, sizeof(*s->online));
	if (!s->frames || !s->online)
		return error_no_memory(err);
	if (s->plan.has_scheduler || s->plan.has_addresses)
		build_ids_write(&s->build_ids, machine->root);
	if (s->plan.has_addresses && access >= PERF_ACCESS_KERNEL &&
	    kallsyms_prepare(&s->kallsyms, machine->root, &reason) < 0)
		log_warn(s->env->log, "the kernel's functions will have no names: %s", reason.text);
	return machine_read_online(machine, s->online, err);
}

static int open_parts(struct system *s, struct error *err)
{
	const struct source_env *env = s->env;
	enum perf_access access = perf_access_probe(env->machine);

	int rc = perf_plan_make(&s->plan, env, access, err);
	if (rc == 0 && s->plan.forwards)
		rc = prepare_forwarding(s, access, err);
	else if (rc == 0 && s->plan.names_threads)
		rc = names_open(&s->names, env, err);
	if (rc == 0)
		rc = perf_totals_open(&s->totals, env, &s->plan, err);
	if (rc == 0 && s->plan.count)
		rc = open_events(s, err);
	return rc < 0 ? rc : frequency_open(&s->frequency, env, err);
}

int perf_system_open(struct source **out, const struct source_env *env, struct error *err)
{
	struct system *s = malloc(sizeof(*s));

	*out = NULL;
	if (!s)
		return error_no_memory(err);
	*s = (struct system){ .source.ops = &ops, .env = env, .kallsyms.fd = -1 };

	int rc = open_parts(s, err);
	if (rc == 0 && (s->set || s->frequency || s->plan.names_threads))
		*out = &s->source;
	else
		close_source(&s->source);
	return rc;
}

bool perf_system_carries(const struct source_env *env, const struct selected *selected)
{
	/* Most counters are ruled out whatever the access, which saves asking the kernel. */
	return perf_plan_carries(env, PERF_ACCESS_FIELDS, selected) &&
	       perf_plan_carries(env, perf_access_probe(env->machine), selected);
}

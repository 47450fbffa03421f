/*
 * system.c: the source that makes a capture look like one from Arm's gatord: scheduler data, PC
 * samples, task names and maps. It also runs the counters that perf counts.
 */
#include <stdlib.h>

#include "daemon/sources/perf/describe.h"
#include "daemon/sources/perf/frequency.h"
#include "daemon/sources/perf/plan.h"
#include "daemon/sources/perf/scheduler.h"
#include "daemon/sources/perf/totals.h"
#include "daemon/sources/source.h"
#include "support/clock.h"

/* A long pass gives the kernel its room back in steps of this many words. */
#define RELEASE_WORDS 4096

/* Members that the capture has no use for are NULL. */
struct system {
	struct source source;
	const struct source_env *env;
	struct perf_plan plan;
	struct perf_set *set;
	struct scheduler *scheduler;
	struct perf_totals *totals;
	struct source *frequency;
	bool *online; /* at the start */
	bool stopped;
};

/* What one pass over a ring could not deliver. */
struct ring_pass {
	uint64_t lost;
	uint64_t dropped;
};

static struct system *from_source(struct source *source)
{
	return (struct system *)source;
}

static void forward_some(struct system *s, struct perf_ring *ring, struct ring_pass *pass)
{
	const uint64_t *words;
	size_t count;

	for (size_t done = 0; done < RELEASE_WORDS && (words = perf_ring_next(ring, &count));
	     done += count) {
		if (perf_record_header(words).type != PERF_RECORD_SAMPLE)
			pass->lost += perf_set_account(s->set, ring->cpu, words, count);
		if (s->scheduler)
			scheduler_forward(s->scheduler, ring->cpu, words, count);
		else
			raw_call(s->env->raw, perf_record, ring->cpu, words, count);
	}
	perf_ring_release(ring);
}

static const char *ring_content(const struct perf_plan *plan)
{
	if (plan->has_tracepoints)
		return "forwarded tracepoints and scheduler data";
	if (plan->has_scheduler)
		return "scheduler data";
	return plan->names_threads ? "task names" : "perf counters";
}

static void report(const struct system *s, unsigned cpu, struct ring_pass pass)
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
	struct ring_pass pass = { 0 };

	if (!ring)
		return;
	if (s->scheduler)
		scheduler_begin(s->scheduler, ring);
	else
		perf_ring_begin(ring);
	while (ring->left_words)
		forward_some(s, ring, &pass);
	if (s->scheduler)
		pass.lost += scheduler_end(s->scheduler, cpu);
	pass.dropped = raw_call(s->env->raw, perf_pass_end, cpu);
	perf_set_end_pass(s->set, cpu);
	report(s, cpu, pass);
}

static uint64_t drain(struct source *source, unsigned cpu)
{
	struct system *s = from_source(source);
	uint64_t began_ns = clock_now_ns();

	if (s->scheduler && cpu == 0)
		scheduler_tend(s->scheduler);
	drain_ring(s, cpu);
	if (s->set)
		perf_set_watch(s->set, cpu);
	uint64_t unnamed =
		s->plan.names_threads ? raw_call(s->env->raw, perf_progress, began_ns) : 0;
	if (unnamed)
		engine_notice_now(s->env->engine, NOTICE_RAW_DROPPED, NO_CPU, unnamed,
				  "thread names");
	if (s->totals && !s->stopped)
		perf_totals_update(s->totals, s->set, cpu, false);
	if (s->frequency)
		s->frequency->ops->drain(s->frequency, cpu);
	return SOURCE_EMPTY;
}

static void announce_cpu(struct system *s, unsigned cpu, bool online, uint64_t time_ns)
{
	struct raw_cpu change = { .cpu = cpu, .online = online, .time_ns = time_ns };

	if (s->scheduler && online)
		change.group = scheduler_join(s->scheduler, cpu);
	describe_cpu(s->env, &s->plan, s->set, change);
}

static void announce_events(struct system *s)
{
	const struct source_env *env = s->env;

	describe_events(env, &s->plan);
	for (unsigned cpu = 0; cpu < env->machine->cpu_count; cpu++)
		if (s->online[cpu])
			announce_cpu(s, cpu, true, env->origin_ns);
}

static int start(struct source *source, struct error *err)
{
	struct system *s = from_source(source);

	if (s->plan.warning.text[0])
		engine_notice_now(s->env->engine, NOTICE_REMARK, NO_CPU, 0, s->plan.warning.text);
	int rc = s->scheduler ? scheduler_start(s->scheduler, s->set, err) : 0;
	if (rc < 0)
		return rc;
	if (s->set)
		perf_set_start(s->set);
	if (s->plan.names_threads)
		announce_events(s);
	return s->frequency ? s->frequency->ops->start(s->frequency, err) : 0;
}

/* The events are on before /proc is read, so that no thread falls between the two. */
static void describe(struct source *source)
{
	struct system *s = from_source(source);

	if (s->plan.names_threads)
		describe_tasks(s->env, &s->plan);
}

static int wake_fd(struct source *source, unsigned cpu)
{
	struct system *s = from_source(source);

	return s->set ? perf_set_wake_fd(s->set, cpu) : -1;
}

static int second_wake_fd(struct source *source, unsigned cpu)
{
	struct system *s = from_source(source);

	return s->scheduler ? scheduler_wake_fd(s->scheduler, cpu) : -1;
}

static void cpu_changed(struct source *source, unsigned cpu, bool online, uint64_t time_ns)
{
	struct system *s = from_source(source);

	if (!online)
		drain_ring(s, cpu);
	if (s->scheduler)
		scheduler_leave(s->scheduler, cpu);
	if (s->set)
		perf_set_cpu_changed(s->set, cpu, online, time_ns);
	if (s->plan.names_threads)
		announce_cpu(s, cpu, online, time_ns);
	if (s->frequency)
		s->frequency->ops->cpu_changed(s->frequency, cpu, online, time_ns);
}

static void audit(struct source *source)
{
	struct system *s = from_source(source);

	if (s->totals)
		perf_totals_report_silent(s->totals);
}

static void stop(struct source *source)
{
	struct system *s = from_source(source);

	s->stopped = true;
	if (s->scheduler)
		scheduler_stop(s->scheduler);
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

	for (unsigned cpu = 0; s->set && cpu < s->env->machine->cpu_count; cpu++) {
		uint64_t switches = s->scheduler ? scheduler_final_loss(s->scheduler, cpu) : 0;
		report(s, cpu,
		       (struct ring_pass){ .lost = switches + perf_set_final_loss(s->set, cpu) });
	}
	if (s->totals) {
		perf_set_report_evicted(s->set);
		perf_totals_report_silent(s->totals);
	}
	if (s->frequency)
		s->frequency->ops->finish(s->frequency);
}

static void close_source(struct source *source)
{
	struct system *s = from_source(source);

	if (s->frequency)
		s->frequency->ops->close(s->frequency);
	free(s->online);
	perf_totals_close(s->totals);
	scheduler_close(s->scheduler);
	perf_set_close(s->set);
	perf_plan_free(&s->plan);
	free(s);
}

static const struct source_ops ops = {
	.start = start,
	.describe = describe,
	.wake_fd = wake_fd,
	.second_wake_fd = second_wake_fd,
	.drain = drain,
	.cpu_changed = cpu_changed,
	.audit = audit,
	.stop = stop,
	.finish = finish,
	.close = close_source,
};

static int open_events(struct system *s, struct error *err)
{
	const struct source_env *env = s->env;
	size_t ring_bytes =
		s->scheduler && !env->settings->mmap_pages ? env->ring_bytes / 2 : env->ring_bytes;
	const struct perf_set_config config = {
		.env = env,
		.scope = env->scope,
		.requests = s->plan.requests,
		.request_count = s->plan.count,
		.ring_bytes = s->plan.names_threads ? ring_bytes : 0,
		.what = ring_content(&s->plan),
		.harm = s->totals || s->plan.has_tracepoints ? HARMS_TOTALS : HARMS_DETAIL,
	};
	/* The names of threads alone are not worth watching for. */
	if (config.harm == HARMS_TOTALS || s->plan.has_scheduler)
		s->source.if_detached = config.harm;
	return perf_set_open(&s->set, &config, err);
}

static int prepare_forwarding(struct system *s, enum perf_access access, struct error *err)
{
	const struct source_env *env = s->env;

	s->online = calloc(env->machine->cpu_count, sizeof(*s->online));
	if (!s->online)
		return error_no_memory(err);
	for (size_t i = 0; i < env->selection->count; i++)
		if (perf_plan_carries(env, access, &env->selection->items[i]))
			raw_call(env->raw, carry, &env->selection->items[i]);
	if (s->plan.has_scheduler || s->plan.has_addresses)
		raw_call(env->raw, name_kernel,
			 s->plan.has_addresses && access >= PERF_ACCESS_KERNEL);
	return machine_read_online(env->machine, s->online, err);
}

static int open_parts(struct system *s, struct error *err)
{
	const struct source_env *env = s->env;
	enum perf_access access = perf_access_probe(env->machine);

	int rc = perf_plan_make(&s->plan, env, access, err);
	if (rc == 0 && s->plan.names_threads)
		rc = prepare_forwarding(s, access, err);
	if (rc == 0)
		rc = perf_totals_open(&s->totals, env, &s->plan, err);
	if (rc == 0)
		rc = scheduler_open(&s->scheduler, env, &s->plan, err);
	if (rc == 0 && s->plan.count)
		rc = open_events(s, err);
	return rc < 0 ? rc : frequency_open(&s->frequency, env, err);
}

static int perf_system_open(struct source **out, const struct source_env *env, struct error *err)
{
	struct system *s = malloc(sizeof(*s));

	*out = NULL;
	if (!s)
		return error_no_memory(err);
	*s = (struct system){ .source.ops = &ops, .env = env };

	int rc = open_parts(s, err);
	if (rc == 0 && (s->set || s->frequency || s->plan.names_threads))
		*out = &s->source;
	else
		close_source(&s->source);
	return rc;
}

const struct source_type perf_system_source = { .open = perf_system_open,
						.provider = &perf_provider };

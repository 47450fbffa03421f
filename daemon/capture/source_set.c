#include "daemon/capture/source_set.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/system/machine/namespaces.h"
#include "daemon/system/process/tasks.h"
#include "daemon/system/tracefs/claims.h"
#include "support/clock.h"
#include "support/text.h"

#define MIB ((size_t)1024 * 1024)

/* Each CPU's ring, unless all together would take more than the cap or that share of memory. */
#define RING_BYTES (8 * MIB)
#define LEAST_RING_BYTES (MIB / 16)
#define ALL_RINGS_BYTES (256 * MIB)
#define ALL_RINGS_SHARE 16
/* The rings of all captures together stay within this share: each may take half of what is left. */
#define ALL_CAPTURES_SHARE 4

#define THREADS_RING_BYTES (2 * MIB)

#define MANY_INSTANCES 4

#define PROGRESS_INTERVAL_NS (2 * NS_PER_S)

/* Binary pages are the cheapest; perf can follow one application, and needs fewer rights. */
int source_set_choose_collector(struct source_set *set, struct error *err)
{
	enum collector_choice choice = set->env->settings->collector;
	if (in_shifted_time_namespace())
		return error_set(err, ENOTSUP,
				 "this time namespace shifts the clock away from the kernel's own, "
				 "which stamps the events; run gatord outside it");

	set->has_ftrace = tracing_can_use_ftrace(set->env->tracing, err);
	if (set->has_ftrace && !set->env->scope->system_wide && !in_initial_pid_namespace()) {
		error_format(err, 0,
			     "ftrace cannot follow a process from inside a pid namespace; use "
			     "--collector perf");
		set->has_ftrace = false;
	}
	set->through_perf =
		choice == COLLECTOR_PERF ||
		(choice == COLLECTOR_AUTO && !(set->has_ftrace && set->env->scope->system_wide));
	set->machine_through_perf = choice == COLLECTOR_PERF || !set->has_ftrace;
	if (set->through_perf || set->has_ftrace)
		return 0;
	error_prefix(err, "--collector ftrace");
	return -EACCES;
}

static uint64_t ring_budget(const struct source_set *set, size_t page_bytes)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * page_bytes;
	uint64_t budget = memory / ALL_RINGS_SHARE;
	if (budget > ALL_RINGS_BYTES)
		budget = ALL_RINGS_BYTES;

	uint64_t common = memory / ALL_CAPTURES_SHARE;
	uint64_t taken = claims_of_others(set->claims_fd, CLAIM_RING_KIB) * 1024;
	uint64_t left = taken < common ? common - taken : 0;
	return left / 2 < budget ? left / 2 : budget;
}

static size_t choose_ring_bytes(const struct source_set *set)
{
	const struct source_env *env = set->env;
	size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	uint64_t budget = ring_budget(set, page_bytes);

	/* One ring more than there are channels: the scheduler's. */
	uint64_t rings =
		(engine_channel_count(env->engine) + 1) * (uint64_t)env->machine->cpu_count;
	size_t bytes = RING_BYTES;
	while (bytes > LEAST_RING_BYTES && bytes > page_bytes && bytes * rings > budget)
		bytes /= 2;
	if (env->settings->mmap_pages)
		bytes = env->settings->mmap_pages * page_bytes;
	claims_stake(set->claims_fd, CLAIM_RING_KIB, bytes * rings / 1024);
	return bytes;
}

static int keep_source(struct source_set *set, struct source *source, struct error *err)
{
	if (!source || array_push(&set->list, source))
		return 0;
	source->ops->close(source);
	return error_no_memory(err);
}

/* Whether the two collectors give the channel's counters the same values. */
static bool suits_either_collector(const struct source_set *set, const struct channel *channel)
{
	if (set->env->settings->collector != COLLECTOR_AUTO || !set->has_ftrace)
		return false;
	for (size_t i = 0; i < channel->event_count; i++) {
		const struct format *format = channel->events[i].format;
		if (text_starts_with(format->tracepoint, "irq_vectors/") ||
		    text_starts_with(format->tracepoint, "ftrace/") ||
		    (!set->env->scope->system_wide && ftrace_follows_both_tasks(format)))
			return false;
	}
	return true;
}

/* Each filter on a tracepoint needs a channel, and instances are slow to make and remove. */
static int open_binary(struct source_set *set, struct source **out, const struct channel *channel,
		       struct error *err)
{
	bool either = suits_either_collector(set, channel);
	if (!set->through_perf && !(either && channel->index >= MANY_INSTANCES))
		return ftrace_pages_open(out, set->env, channel, err);

	int rc = perf_tracepoints_open(out, set->env, channel, err);
	if (either && *out && perf_tracepoints_are_intercepted(*out)) {
		log_debug(set->env->log, "Using ftrace, as a BPF program stands before perf");
		(*out)->ops->close(*out);
		*out = NULL;
	} else if (rc == 0 || set->through_perf) {
		return rc;
	}
	return ftrace_pages_open(out, set->env, channel, err);
}

static int keep_and_watch(struct source_set *set, struct source *source, struct error *err)
{
	int rc = keep_source(set, source, err);
	if (rc < 0 || !source)
		return rc;

	struct source *watch;
	rc = perf_oversize_open(&watch, set->env, source, err);
	return rc < 0 ? rc : keep_source(set, watch, err);
}

static int open_rings(struct source_set *set, const struct channel *channel, struct error *err)
{
	struct source *source = NULL;
	int rc;

	set->uses_rings = true;
	if (channel->form == CHANNEL_MARKER)
		rc = ftrace_marker_open(&source, set->env, channel, err);
	else if (channel->form == CHANNEL_TEXT)
		rc = ftrace_text_open(&source, set->env, channel, err);
	else if (channel->form == CHANNEL_STACKS)
		rc = perf_tracepoints_open(&source, set->env, channel, err);
	else
		rc = open_binary(set, &source, channel, err);
	return rc < 0 ? rc : keep_and_watch(set, source, err);
}

static int open_for_machine(const struct source_set *set, struct source **out,
			    struct source_env *env, const struct channel *channel,
			    struct error *err)
{
	static const struct scope whole_machine = { .system_wide = true };
	env->scope = &whole_machine;
	return set->machine_through_perf ? perf_tracepoints_open(out, env, channel, err)
					 : ftrace_pages_open(out, env, channel, err);
}

static int open_whole_machine(struct source_set *set, const struct channel *channel,
			      struct error *err)
{
	struct source *source = NULL;
	set->machine_env = *set->env;
	set->uses_rings = true;
	int rc = open_for_machine(set, &source, &set->machine_env, channel, err);
	if (rc < 0)
		error_prefix(err, "to explain wake-ups, the whole machine is traced");
	return rc < 0 ? rc : keep_source(set, source, err);
}

/* An application too can be moved by others, and gets its name before it is counted. */
static int open_threads(struct source_set *set, const struct channel *channel, struct error *err)
{
	struct source_env *env = &set->threads_env;
	*env = *set->env;
	if (env->ring_bytes > THREADS_RING_BYTES && !env->settings->mmap_pages)
		env->ring_bytes = THREADS_RING_BYTES;

	int rc = open_for_machine(set, &set->threads, env, channel, err);
	if (rc < 0)
		error_prefix(err, "to group by @comm, @pid or @cgroup, all threads are followed");
	return rc < 0 ? rc : keep_source(set, set->threads, err);
}

static void learn_thread(void *engine, const struct proc_task *task)
{
	engine_learn_thread(engine, task->tid);
}

int source_set_follow_threads(struct source_set *set, struct error *err)
{
	if (!set->threads)
		return 0;
	int rc = set->threads->ops->start(set->threads, err);
	if (rc == 0)
		tasks_visit(set->env->scope, false, learn_thread, set->env->engine);
	return rc;
}

static int open_channel(struct source_set *set, const struct channel *channel, struct error *err)
{
	if (channel->follows_threads)
		return open_threads(set, channel, err);
	if (channel->whole_machine)
		return open_whole_machine(set, channel, err);

	struct source *sums = NULL;
	int rc = 0;
	if (channel->form == CHANNEL_BINARY && set->env->settings->collector == COLLECTOR_AUTO)
		rc = bpf_sums_open(&sums, set->env, &channel, err);
	if (rc < 0)
		return rc;
	if (!sums)
		return open_rings(set, channel, err);

	/* The sums own what is left of the channel, so they are kept last, and closed last. */
	set->uses_bpf = true;
	rc = channel->event_count ? open_rings(set, channel, err) : 0;
	int kept = keep_source(set, sums, rc < 0 ? NULL : err);
	return rc < 0 ? rc : kept;
}

/* For work whose pace the kernel sets. *due_ns starts as 0. */
static void log_progress(const struct source_set *set, uint64_t *due_ns, const char *doing,
			 size_t done, size_t all)
{
	if (clock_now_ns() < *due_ns)
		return;
	if (*due_ns)
		log_info(set->env->log, "%s the kernel's buffers: %zu of %zu", doing, done, all);
	*due_ns = clock_now_ns() + PROGRESS_INTERVAL_NS;
}

static int watch_programs(struct source_set *set, struct error *err)
{
	enum notice_harm if_detached = HARMS_NOTHING;
	for (size_t i = 0; i < set->list.count; i++)
		if (set->list.items[i]->if_detached > if_detached)
			if_detached = set->list.items[i]->if_detached;

	struct source *source = NULL;
	int rc = perf_programs_open(&source, set->env, if_detached, err);
	return rc < 0 ? rc : keep_source(set, source, err);
}

int source_set_open(struct source_set *set, struct error *err)
{
	int rc = 0;
	set->claims_fd = claims_open(tracing_dir(set->env->tracing, NULL));
	set->env->ring_bytes = choose_ring_bytes(set);
	for (size_t i = 0; rc == 0 && source_types[i]; i++) {
		struct source *source = NULL;
		rc = source_types[i]->open(&source, set->env, err);
		if (rc == 0)
			rc = keep_and_watch(set, source, err);
	}

	size_t count = engine_channel_count(set->env->engine);
	uint64_t due_ns = 0;
	for (size_t i = 0; rc == 0 && i < count; i++) {
		log_progress(set, &due_ns, "Setting up", i, count);
		rc = open_channel(set, engine_channel(set->env->engine, i), err);
	}
	return rc < 0 ? rc : watch_programs(set, err);
}

void source_set_close(struct source_set *set)
{
	uint64_t due_ns = 0;
	for (size_t i = 0; i < set->list.count; i++) {
		log_progress(set, &due_ns, "Handing back", i, set->list.count);
		set->list.items[i]->ops->close(set->list.items[i]);
	}
	free(set->list.items);
	if (set->claims_fd > 0)
		close(set->claims_fd);
}

const char *source_set_collector(const struct source_set *set)
{
	if (!set->uses_bpf)
		return set->through_perf ? "perf" : "ftrace";
	if (!set->uses_rings)
		return "bpf";
	return set->through_perf ? "perf+bpf" : "ftrace+bpf";
}

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/release.h"
#include "daemon/sources/perf/set_state.h"
#include "support/doctor_hint.h"
#include "support/file.h"

#define RING_MAX_BYTES ((size_t)1 << 30)

/* So many take the kernel about half a second to release. */
#define MANY_TRACEPOINTS 8

/* For the rest of the daemon, when a message says how many descriptors are needed. */
#define SPARE_DESCRIPTORS 256

static bool is_present(const struct perf_set *set, unsigned cpu)
{
	return set->config.env->machine->cpus[cpu].present;
}

static size_t thread_count(const struct scope *scope)
{
	return scope->system_wide ? 1 : scope->tid_count;
}

static int explain_descriptors(const struct perf_set *set, struct error *err)
{
	size_t threads = thread_count(set->config.scope);
	size_t needed = (set->config.request_count * threads + 1) * set->cpu_count +
			set->config.request_count;
	struct rlimit limit = { 0 };

	(void)getrlimit(RLIMIT_NOFILE, &limit);
	unsigned long long have = limit.rlim_cur;
	return error_set(err, EMFILE,
			 "collecting %s needs %zu descriptors (events: %zu, threads: %zu, CPUs: "
			 "%u), and the limit of %llu is used up; raise it with `ulimit -n %llu`",
			 set->config.what, needed, set->config.request_count, threads,
			 set->cpu_count, have, have + needed + SPARE_DESCRIPTORS);
}

static void close_rings(struct perf_set *set)
{
	for (unsigned cpu = 0; cpu < set->cpu_count; cpu++)
		perf_ring_close(&set->cpus[cpu].ring);
}

static int map_rings(struct perf_set *set, size_t bytes)
{
	for (unsigned cpu = 0; cpu < set->cpu_count; cpu++) {
		if (!is_present(set, cpu))
			continue;
		int rc = perf_ring_open(&set->cpus[cpu].ring, cpu, bytes,
					set->config.scope->system_wide);
		if (rc < 0) {
			close_rings(set);
			return rc;
		}
	}
	return 0;
}

/* Leaves locked memory for the sets that open later, unless the user chose the size. */
static size_t first_ring_size(const struct perf_set *set, size_t page_bytes)
{
	const struct source_env *env = set->config.env;
	size_t most = RING_MAX_BYTES;

	if (!env->settings->mmap_pages) {
		size_t rings = (engine_channel_count(env->engine) + 3) * set->cpu_count;
		size_t share = perf_lockable_bytes(env->machine) / rings;
		most = share < most ? share : most;
	}
	size_t bytes = page_bytes;
	while (bytes * 2 <= set->config.ring_bytes && bytes * 2 <= most)
		bytes *= 2;
	return bytes;
}

static int explain_ring_failure(const struct perf_set *set, int code, struct error *err)
{
	const struct perf_request *first = &set->config.requests[0];

	if (code == -EMFILE)
		return explain_descriptors(set, err);
	if (code == -ENOBUFS)
		return error_set(
			err, ENOMEM,
			"no locked memory is left for perf's rings; raise `ulimit -l` or "
			"kernel.perf_event_mlock_kb, or run with CAP_IPC_LOCK" DOCTOR_HINT);
	/* Name the right that the events need, since the lesser one for a ring would not do. */
	int rc = perf_open_explain(set->config.env->machine, &first->attr,
				   set->config.scope->system_wide ? -1 : 0, code, err);
	error_prefix(err, "%s", first->name);
	return rc;
}

static int open_rings(struct perf_set *set, struct error *err)
{
	const struct source_env *env = set->config.env;
	size_t page_bytes = (size_t)getpagesize();
	size_t bytes = first_ring_size(set, page_bytes);
	int rc;

	while ((rc = map_rings(set, bytes)) == -ENOBUFS && bytes > page_bytes)
		bytes /= 2;
	if (rc < 0)
		return explain_ring_failure(set, rc, err);
	if (bytes < set->config.ring_bytes)
		log_write(env->log, env->settings->mmap_pages ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
			  "the rings for %s hold %zu KiB a CPU, not %zu; for more, raise "
			  "`ulimit -l` or kernel.perf_event_mlock_kb",
			  set->config.what, bytes / 1024, set->config.ring_bytes / 1024);
	return 0;
}

static int attach(struct set_cpu *state, const struct perf_request *request,
		  struct perf_descriptor *d, struct error *err)
{
	if (request->filter && ioctl(d->fd, PERF_EVENT_IOC_SET_FILTER, request->filter) < 0)
		return error_errno(err, errno, "the kernel refuses the filter \"%s\"",
				   request->filter);
	if (perf_query(d->fd, PERF_EVENT_IOC_ID, &d->id) < 0 ||
	    (state->ring.fd >= 0 && ioctl(d->fd, PERF_EVENT_IOC_SET_OUTPUT, state->ring.fd) < 0))
		return error_errno(err, errno, "cannot attach it to a ring");
	if (!map_put(&state->requests_by_id, d->id, d->request) || !array_push(&state->open, *d))
		return error_no_memory(err);
	return 0;
}

/* Among the descriptors from index `first` on, which are one thread's; -1 if it is not open. */
static int leader_fd(const struct perf_set *set, const struct set_cpu *state, size_t first,
		     const struct perf_request *leader)
{
	for (size_t i = first; i < state->open.count; i++)
		if (&set->config.requests[state->open.items[i].request] == leader)
			return state->open.items[i].fd;
	return -1;
}

static int open_request(struct perf_set *set, size_t index, pid_t tid, unsigned cpu, int group_fd,
			struct error *err)
{
	const struct perf_request *request = &set->config.requests[index];
	struct perf_event_attr attr = request->attr;

	if (request->stand_in) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_DUMMY;
		attr.sample_period = 0;
	}
	attr.disabled = !request->leader;
	attr.enable_on_exec = !request->leader && tid >= 0 && set->config.scope->on_exec;
	int fd = perf_open(&attr, tid, (int)cpu, group_fd);
	if (fd == -EMFILE)
		return explain_descriptors(set, err);
	/* The thread has just exited, or the CPU is offline. */
	if (fd == -ESRCH || (fd == -ENODEV && tid < 0))
		return 0;

	struct perf_descriptor d = { .fd = fd, .request = index };
	int rc = fd < 0 ? perf_open_explain(set->config.env->machine, &attr, tid, fd, err)
			: attach(&set->cpus[cpu], request, &d, err);
	if (rc < 0) {
		if (fd >= 0)
			close(fd);
		error_prefix(err, "%s", request->name);
		return rc;
	}
	if (attr.type != PERF_TYPE_TRACEPOINT || set->tracepoint_fds[index] >= 0)
		return 0;
	set->tracepoint_fds[index] = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return set->tracepoint_fds[index] < 0 ? explain_descriptors(set, err) : 0;
}

static int tolerate(struct perf_set *set, size_t index, int code, struct error *err)
{
	/* A capture of an application that may not be watched would hold nothing. */
	bool forbidden = code == -EACCES && !set->config.scope->system_wide;

	if (!set->config.requests[index].optional || code == -EMFILE || forbidden)
		return code;
	if (set->failures[index])
		return 0;

	set->failures[index] = strdup(err->text);
	if (!set->failures[index])
		return error_no_memory(err);
	if (set->running)
		engine_notice_now(set->config.env->engine, NOTICE_SOURCE_FAILED, NO_CPU, 1,
				  err->text);
	return 0;
}

static int open_thread(struct perf_set *set, pid_t tid, unsigned cpu, struct error *err)
{
	struct set_cpu *state = &set->cpus[cpu];
	size_t first = state->open.count;

	for (size_t i = 0; i < set->config.request_count; i++) {
		const struct perf_request *request = &set->config.requests[i];
		int group_fd = request->leader ? leader_fd(set, state, first, request->leader) : -1;
		if ((request->cpus && !request->cpus[cpu]) || (request->leader && group_fd < 0))
			continue;

		int rc = open_request(set, i, tid, cpu, group_fd, err);
		if (rc < 0 && (rc = tolerate(set, i, rc, err)) < 0)
			return rc;
	}
	return 0;
}

int set_open_cpu(struct perf_set *set, unsigned cpu, struct error *err)
{
	const struct scope *scope = set->config.scope;
	int rc = 0;

	for (size_t i = 0; i < thread_count(scope) && rc == 0; i++)
		rc = open_thread(set, scope->system_wide ? -1 : scope->tids[i], cpu, err);
	return rc;
}

void set_close_cpu(struct set_cpu *state)
{
	while (state->open.count)
		close(state->open.items[--state->open.count].fd);
}

static int allocate(struct perf_set *set, unsigned cpu_count, struct error *err)
{
	size_t requests = set->config.request_count;

	set->tracepoint_fds = calloc(requests, sizeof(*set->tracepoint_fds));
	for (size_t i = 0; set->tracepoint_fds && i < requests; i++)
		set->tracepoint_fds[i] = -1;
	set->intercepted = calloc(requests, sizeof(*set->intercepted));
	set->failures = calloc(requests, sizeof(*set->failures));
	set->cpus = aligned_alloc(_Alignof(struct set_cpu), cpu_count * sizeof(*set->cpus));
	if (!set->tracepoint_fds || !set->intercepted || !set->failures || !set->cpus)
		return error_no_memory(err);
	while (set->cpu_count < cpu_count) {
		struct set_cpu *state = &set->cpus[set->cpu_count++];
		*state = (struct set_cpu){ .ring.fd = -1 };
		state->totals = calloc(requests, sizeof(*state->totals));
		if (!state->totals)
			return error_no_memory(err);
	}
	return 0;
}

int perf_set_open(struct perf_set **out, const struct perf_set_config *config, struct error *err)
{
	struct perf_set *set = calloc(1, sizeof(*set));
	if (!set)
		return error_no_memory(err);
	set->config = *config;

	int rc = allocate(set, config->env->machine->cpu_count, err);
	if (rc == 0 && config->ring_bytes)
		rc = open_rings(set, err);
	for (unsigned cpu = 0; cpu < set->cpu_count && rc == 0; cpu++)
		if (is_present(set, cpu))
			rc = set_open_cpu(set, cpu, err);
	if (rc < 0) {
		perf_set_close(set);
		return rc;
	}
	*out = set;
	return 0;
}

static void release_tracepoints(struct perf_set *set)
{
	const struct log *log = set->config.env->log;
	size_t requests = set->config.request_count;
	size_t count = 0;

	for (size_t i = 0; i < requests; i++)
		count += set->tracepoint_fds[i] >= 0;
	if (count >= MANY_TRACEPOINTS) {
		bool left = !set->config.has_probes &&
			    perf_release_in_background(set->tracepoint_fds, requests);
		log_info(log, "The kernel is releasing %zu tracepoints, one at a time%s", count,
			 left ? ", in the background" : "...");
	}
	for (size_t i = 0; i < requests; i++)
		file_close(&set->tracepoint_fds[i]);
}

void perf_set_close(struct perf_set *set)
{
	if (!set)
		return;
	for (unsigned cpu = 0; cpu < set->cpu_count; cpu++) {
		struct set_cpu *state = &set->cpus[cpu];
		set_close_cpu(state);
		free(state->open.items);
		map_free(&state->requests_by_id);
		free(state->totals);
	}
	close_rings(set);
	if (set->tracepoint_fds)
		release_tracepoints(set);
	free(set->tracepoint_fds);
	free(set->intercepted);
	for (size_t i = 0; set->failures && i < set->config.request_count; i++)
		free(set->failures[i]);
	free(set->failures);
	free(set->cpus);
	free(set);
}

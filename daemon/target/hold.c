/*
 * One thread is the tracer, and does nothing else. Its exit detaches every tracee, even one that is
 * asleep in the kernel and has not stopped yet, which PTRACE_DETACH would refuse. Stops are looked
 * at but never consumed, so a signal that a tracee was about to get is still delivered.
 */
#include "daemon/target/hold.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "support/clock.h"
#include "support/map.h"
#include "support/worker.h"

/* A thread that takes longer is asleep in the kernel, and stops before it runs its own code. */
#define STOP_WAIT_NS (500 * NS_PER_MS)

/* Threads that cannot be held may start new ones for ever. */
#define MAX_ROUNDS 256
#define MAX_ROUNDS_IF_REFUSED 4

/* A listing takes time, so one alone can miss a brief process that has left a child behind. */
#define QUIET_ROUNDS 2

enum attachment {
	ATTACHMENT_WANTED,
	ATTACHMENT_SEIZED,
	ATTACHMENT_SETTLED, /* it has stopped, or exited */
	ATTACHMENT_REFUSED,
};

struct tracee {
	pid_t tid;
	enum attachment attachment;
};

struct hold {
	struct worker tracer;
	struct map known; /* the tid of every tracee */

	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t changed;
	ARRAY(struct tracee) tracees;
	bool released;
};

static enum attachment seize(pid_t tid)
{
	/* A thread that has just exited gives EPERM too. */
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
		return errno != ESRCH && thread_is_alive(tid) ? ATTACHMENT_REFUSED
							      : ATTACHMENT_SETTLED;
	/* It fails only for a thread that is exiting, which a wait will report. */
	(void)ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
	return ATTACHMENT_SEIZED;
}

static void *run_tracer(void *argument)
{
	struct hold *h = argument;

	pthread_mutex_lock(&h->lock);
	for (size_t next = 0; !h->released;) {
		if (next == h->tracees.count) {
			pthread_cond_wait(&h->changed, &h->lock);
			continue;
		}
		pid_t tid = h->tracees.items[next].tid;
		pthread_mutex_unlock(&h->lock);
		enum attachment attachment = seize(tid);
		pthread_mutex_lock(&h->lock);
		h->tracees.items[next++].attachment = attachment;
	}
	pthread_mutex_unlock(&h->lock);
	return NULL;
}

/*
 * Also reaps a tracee that has exited. An exec() in its process waits for that, and meanwhile holds
 * a lock for which PTRACE_SEIZE would wait for ever.
 */
static bool has_settled(pid_t tid)
{
	siginfo_t info = { 0 };
	if (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) < 0)
		return true;
	if (info.si_pid && info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
		(void)waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
	return info.si_pid != 0;
}

/* Returns the tracees' states as a set of bits. */
static unsigned review(struct hold *h)
{
	unsigned attachments = 0;
	pthread_mutex_lock(&h->lock);
	for (size_t i = 0; i < h->tracees.count; i++) {
		struct tracee *t = &h->tracees.items[i];
		if (t->attachment == ATTACHMENT_SEIZED || t->attachment == ATTACHMENT_SETTLED)
			t->attachment =
				has_settled(t->tid) ? ATTACHMENT_SETTLED : ATTACHMENT_SEIZED;
		attachments |= 1U << t->attachment;
	}
	pthread_mutex_unlock(&h->lock);
	return attachments;
}

/* Returns whether any thread may not be traced. */
static bool await_stops(struct hold *h, uint64_t deadline_ns)
{
	for (;;) {
		unsigned attachments = review(h);
		bool stopping =
			(attachments & 1U << ATTACHMENT_SEIZED) && clock_now_ns() < deadline_ns;
		if (!stopping && !(attachments & 1U << ATTACHMENT_WANTED))
			return attachments & 1U << ATTACHMENT_REFUSED;
		(void)poll(NULL, 0, 1);
	}
}

/* Returns 1 if any thread was new. */
static int add_tracees(struct hold *h, const pid_list *tids, struct error *err)
{
	int rc = 0;
	pthread_mutex_lock(&h->lock);
	for (size_t i = 0; rc >= 0 && i < tids->count; i++) {
		pid_t tid = tids->items[i];
		if (map_find(&h->known, (uint64_t)tid))
			continue;
		if (map_put(&h->known, (uint64_t)tid, 0) &&
		    array_push(&h->tracees, (struct tracee){ .tid = tid }))
			rc = 1;
		else
			rc = error_no_memory(err);
	}
	pthread_cond_signal(&h->changed);
	pthread_mutex_unlock(&h->lock);
	return rc;
}

/* Lists and stops in turn, until the listings show nothing new. */
static int hold_all(struct hold *h, const pid_list *roots, pid_list *tids, struct error *err)
{
	uint64_t deadline_ns = clock_now_ns() + STOP_WAIT_NS;
	unsigned rounds = MAX_ROUNDS;
	for (unsigned round = 0, quiet = 0; round < rounds && quiet < QUIET_ROUNDS; round++) {
		int rc = processes_list_threads(roots, tids, err);
		if (rc == 0)
			rc = add_tracees(h, tids, err);
		if (rc < 0)
			return rc;
		quiet = rc ? 0 : quiet + 1;
		if (await_stops(h, deadline_ns))
			rounds = MAX_ROUNDS_IF_REFUSED;
	}
	return 0;
}

int hold_open(struct hold **out, const pid_list *roots, pid_list *tids, struct error *err)
{
	struct hold *h = malloc(sizeof(*h));
	if (!h)
		return error_no_memory(err);
	*h = (struct hold){ .lock = PTHREAD_MUTEX_INITIALIZER,
			    .changed = PTHREAD_COND_INITIALIZER };

	int rc = worker_start(&h->tracer, "gatord-hold", run_tracer, h, err);
	if (rc == 0)
		rc = hold_all(h, roots, tids, err);
	if (rc < 0) {
		hold_close(h);
		return rc;
	}
	*out = h;
	return 0;
}

size_t hold_count_escaped(const struct hold *h, const pid_list *roots)
{
	pid_list tids = { 0 };
	size_t count = processes_list_threads(roots, &tids, NULL) < 0;
	for (size_t i = 0; i < tids.count; i++)
		count += !map_find(&h->known, (uint64_t)tids.items[i]);
	free(tids.items);
	return count;
}

void hold_close(struct hold *h)
{
	if (!h)
		return;
	await_stops(h, 0);
	pthread_mutex_lock(&h->lock);
	h->released = true;
	pthread_cond_signal(&h->changed);
	pthread_mutex_unlock(&h->lock);
	worker_join(&h->tracer);

	pthread_cond_destroy(&h->changed);
	pthread_mutex_destroy(&h->lock);
	map_free(&h->known);
	free(h->tracees.items);
	free(h);
}

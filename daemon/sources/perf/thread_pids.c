#include "daemon/sources/perf/thread_pids.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "support/map.h"
#include "support/processes.h"

#define RECENT_THREADS 64

/* Threads that have not been seen for so many, and so long, are forgotten. */
#define GENERATION_THREADS 4096
#define GENERATION_PASSES 50

struct cpu_view {
	struct perf_ring ring; /* a second reader of the same memory, which never releases */
	struct recent_thread {
		int32_t tid;
		int32_t pid;
	} recent[RECENT_THREADS]; /* in this pass; they need no lock */
};

struct thread_pids {
	pthread_mutex_t lock;
	struct map young; /* tid -> pid */
	struct map old;
	uint64_t passes; /* of all CPUs, in this generation */
	uint64_t joined[PERF_RING_RECORD_WORDS];
	unsigned cpu_count;
	struct cpu_view cpus[];
};

int thread_pids_open(struct thread_pids **out, struct perf_set *set, unsigned cpu_count,
		     struct error *err)
{
	struct thread_pids *t = calloc(1, sizeof(*t) + cpu_count * sizeof(*t->cpus));
	if (!t)
		return error_no_memory(err);

	pthread_mutex_init(&t->lock, NULL);
	t->cpu_count = cpu_count;
	for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
		const struct perf_ring *ring = perf_set_ring(set, cpu);
		if (ring)
			t->cpus[cpu].ring = *ring;
		t->cpus[cpu].ring.joined = t->joined;
	}
	*out = t;
	return 0;
}

void thread_pids_close(struct thread_pids *t)
{
	if (!t)
		return;
	pthread_mutex_destroy(&t->lock);
	map_free(&t->young);
	map_free(&t->old);
	free(t);
}

/* What cannot be kept is looked for in /proc. */
static void remember(struct thread_pids *t, int32_t tid, int32_t pid)
{
	(void)map_put(&t->young, (uint32_t)tid, (uint32_t)pid);
}

static void read_rings(struct thread_pids *t)
{
	const struct perf_layout bare = { 0 };
	struct perf_record record;
	const uint64_t *words;
	size_t count;

	for (struct cpu_view *view = t->cpus; view < t->cpus + t->cpu_count; view++) {
		if (!view->ring.control)
			continue;
		perf_ring_begin(&view->ring);
		while ((words = perf_ring_next(&view->ring, &count))) {
			uint32_t type = perf_record_header(words).type;
			if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) &&
			    perf_record_decode(&record, &bare, words, count))
				remember(t, record.tid, record.pid);
		}
	}
}

void thread_pids_catch_up(struct thread_pids *t, unsigned cpu)
{
	memset(t->cpus[cpu].recent, 0, sizeof(t->cpus[cpu].recent));
	pthread_mutex_lock(&t->lock);
	if (t->young.count < GENERATION_THREADS) {
		t->passes = 0;
	} else if (++t->passes > (uint64_t)GENERATION_PASSES * t->cpu_count) {
		map_free(&t->old);
		t->old = t->young;
		t->young = (struct map){ 0 };
	}
	read_rings(t);
	pthread_mutex_unlock(&t->lock);
}

static int32_t look_up(struct thread_pids *t, int32_t tid)
{
	const uint64_t *known = map_find(&t->young, (uint32_t)tid);
	if (known)
		return (int32_t)*known;

	known = map_find(&t->old, (uint32_t)tid);
	int32_t pid = known ? (int32_t)*known : thread_group_of(tid);
	if (!known && !pid)
		pid = -1;
	remember(t, tid, pid);
	if (pid >= 0)
		return pid;

	/* It has exited since the rings were read. */
	read_rings(t);
	known = map_find(&t->young, (uint32_t)tid);
	return known ? (int32_t)*known : -1;
}

int32_t thread_pids_find(struct thread_pids *t, unsigned cpu, int32_t tid)
{
	struct recent_thread *recent = &t->cpus[cpu].recent[(uint32_t)tid % RECENT_THREADS];

	if (!tid)
		return 0;
	if (recent->tid != tid) {
		pthread_mutex_lock(&t->lock);
		*recent = (struct recent_thread){ tid, look_up(t, tid) };
		pthread_mutex_unlock(&t->lock);
	}
	return recent->pid;
}

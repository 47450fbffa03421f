#include "daemon/perf/names.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/perf/send.h"
#include "daemon/perf/tasks.h"
#include "protocol/frame.h"
#include "support/array.h"
#include "support/map.h"
#include "support/text.h"

/* A cookie stands for an executable. Those below this one have fixed meanings. */
#define FIRST_COOKIE 3
#define UNKNOWN_COOKIE (-1)

/* Past this many different names, threads go unnamed. */
#define MAX_COOKIES 65536

struct name {
	char text[TASK_NAME_BYTES];
};

/* Each different name has a cookie, and a process is known by the name of its first thread. */
struct names {
	const struct source_env *env;
	pthread_mutex_t lock;
	ARRAY(struct name) by_cookie;
	struct map cookies_by_hash;
	struct map cookies_by_tid;
	struct buffer frame;
};

int names_open(struct names **out, const struct source_env *env, struct error *err)
{
	struct names *n = malloc(sizeof(*n));
	if (!n)
		return error_no_memory(err);
	*n = (struct names){ .env = env, .lock = PTHREAD_MUTEX_INITIALIZER };
	*out = n;
	return 0;
}

void names_close(struct names *n)
{
	if (!n)
		return;
	pthread_mutex_destroy(&n->lock);
	free(n->by_cookie.items);
	map_free(&n->cookies_by_hash);
	map_free(&n->cookies_by_tid);
	buffer_free(&n->frame);
	free(n);
}

static int32_t cookie_for(struct names *n, const char *text)
{
	struct name name = { 0 };
	text_format(name.text, sizeof(name.text), "%s", text);

	uint64_t hash = map_hash(name.text, sizeof(name.text));
	const uint64_t *known = map_find(&n->cookies_by_hash, hash);
	if (known)
		return (int32_t)*known;

	int32_t cookie = FIRST_COOKIE + (int32_t)n->by_cookie.count;
	if (n->by_cookie.count == MAX_COOKIES || !array_push(&n->by_cookie, name) ||
	    !map_put(&n->cookies_by_hash, hash, (uint64_t)cookie))
		return UNKNOWN_COOKIE;

	struct buffer frame = { 0 };
	name_begin(&frame, 0);
	name_write_cookie(&frame, cookie, name.text);
	perf_send(n->env, &frame);
	return cookie;
}

static int32_t cookie_of(const struct names *n, int32_t tid)
{
	const uint64_t *cookie = map_find(&n->cookies_by_tid, (uint32_t)tid);
	return cookie ? (int32_t)*cookie : UNKNOWN_COOKIE;
}

static bool offer(struct names *n)
{
	bool queued =
		!n->frame.failed && outbox_offer(n->env->outbox, n->frame.data, n->frame.length);
	buffer_clear(&n->frame);
	return queued;
}

/* link->cookie comes in as that of the thread's own name. */
static bool announce(struct names *n, unsigned cpu, struct activity_link *link)
{
	int32_t own = link->cookie;
	bool queued = true;

	if (own != UNKNOWN_COOKIE &&
	    map_put(&n->cookies_by_tid, (uint32_t)link->tid, (uint64_t)own)) {
		name_begin(&n->frame, cpu);
		name_write_thread(&n->frame, link->time_ns, link->tid,
				  n->by_cookie.items[own - FIRST_COOKIE].text);
		queued = offer(n);
	}
	link->cookie = cookie_of(n, link->pid);
	activity_begin(&n->frame);
	activity_write_link(&n->frame, link);
	return offer(n) && queued;
}

static void announce_existing(void *argument, const struct task *task)
{
	struct names *n = argument;
	struct activity_link link = { .cookie = cookie_for(n, task->name),
				      .pid = task->pid,
				      .tid = task->tid };

	if (!announce(n, 0, &link))
		perf_notice(n->env, NOTICE_RAW_DROPPED, NO_CPU, 1, "thread names");
}

void names_start(struct names *n)
{
	tasks_visit(n->env->scope, announce_existing, n);
}

bool names_follow(struct names *n, unsigned cpu, const struct perf_record *record)
{
	uint64_t origin_ns = n->env->origin_ns;
	struct activity_link link = {
		.time_ns = record->time_ns > origin_ns ? record->time_ns - origin_ns : 0,
		.pid = record->pid,
		.tid = record->tid,
	};
	bool queued = true;

	pthread_mutex_lock(&n->lock);
	if (record->type == PERF_RECORD_COMM) {
		link.cookie = cookie_for(n, record->comm.name);
		queued = announce(n, cpu, &link);
	} else if (record->type == PERF_RECORD_FORK &&
		   cookie_of(n, record->tid) == UNKNOWN_COOKIE) {
		/* A child that has a name already got it later, on a CPU that was drained sooner.
		 */
		link.cookie = cookie_of(n, record->task.parent_tid);
		queued = announce(n, cpu, &link);
	} else if (record->type == PERF_RECORD_EXIT) {
		map_remove(&n->cookies_by_tid, (uint32_t)record->tid);
	}
	pthread_mutex_unlock(&n->lock);
	return queued;
}

#include "daemon/output/thread_names.h"

#include <pthread.h>
#include <stdlib.h>

#include "daemon/output/encoder.h"
#include "events/decode/perf_record.h"
#include "protocol/frame.h"
#include "support/array.h"
#include "support/map.h"
#include "support/string_map.h"
#include "support/text.h"

/* A cookie stands for an executable. Those below this one have fixed meanings. */
#define FIRST_COOKIE 3
#define UNKNOWN_COOKIE (-1)

/* Past this many different names, threads go unnamed. */
#define MAX_COOKIES 65536

struct name {
	char text[TASK_NAME_BYTES];
};

struct name_change {
	uint32_t type;
	int32_t parent_tid;
	struct activity_link link;
	struct name name;
};

/* Each different name has a cookie, and a process is known by the name of its first thread. */
struct names {
	struct outbox *outbox;
	unsigned cpu_count;
	uint64_t origin_ns;
	struct perf_layout layout;
	pthread_mutex_t lock;
	struct string_map cookies; /* by name, in the order of their numbers */
	struct map cookies_by_tid;
	ARRAY(struct name_change) pending;
	struct buffer frame;
	uint64_t dropped;
	bool started;
	unsigned reports;   /* CPUs that have been drained in this round */
	uint64_t passed_ns; /* the earliest of their times */
};

int names_open(struct names **out, struct outbox *outbox, unsigned cpu_count, struct error *err)
{
	struct names *n = calloc(1, sizeof(*n));
	if (!n)
		return error_no_memory(err);
	n->outbox = outbox;
	n->cpu_count = cpu_count;
	pthread_mutex_init(&n->lock, NULL);
	*out = n;
	return 0;
}

void names_close(struct names *n)
{
	if (!n)
		return;
	pthread_mutex_destroy(&n->lock);
	free(n->pending.items);
	string_map_free(&n->cookies);
	map_free(&n->cookies_by_tid);
	buffer_free(&n->frame);
	free(n);
}

static int32_t cookie_for(struct names *n, const char *text)
{
	struct name name = { 0 };
	text_format(name.text, sizeof(name.text), "%s", text);

	const struct string_entry *known = string_map_find(&n->cookies, name.text);
	if (known)
		return (int32_t)known->value;

	int32_t cookie = FIRST_COOKIE + (int32_t)n->cookies.entries.count;
	if (n->cookies.entries.count == MAX_COOKIES ||
	    !string_map_put(&n->cookies, name.text, (uint64_t)cookie))
		return UNKNOWN_COOKIE;

	struct buffer frame = { 0 };
	name_begin(&frame, 0);
	name_write_cookie(&frame, cookie, name.text);
	if (!outbox_describe_buffer(n->outbox, &frame))
		n->dropped++;
	return cookie;
}

static int32_t cookie_of(const struct names *n, int32_t tid)
{
	const uint64_t *cookie = map_find(&n->cookies_by_tid, (uint32_t)tid);
	return cookie ? (int32_t)*cookie : UNKNOWN_COOKIE;
}

static void offer(struct names *n)
{
	if (n->frame.failed || !outbox_offer(n->outbox, n->frame.data, n->frame.length))
		n->dropped++;
	buffer_clear(&n->frame);
}

static void announce(struct names *n, struct activity_link link, int32_t name_cookie)
{
	if (name_cookie != UNKNOWN_COOKIE &&
	    map_put(&n->cookies_by_tid, (uint32_t)link.tid, (uint64_t)name_cookie)) {
		name_begin(&n->frame, 0);
		name_write_thread(&n->frame, link.time_ns, link.tid,
				  n->cookies.entries.items[name_cookie - FIRST_COOKIE]->key);
		offer(n);
	}
	link.cookie = cookie_of(n, link.pid);
	activity_begin(&n->frame);
	activity_write_link(&n->frame, &link);
	offer(n);
}

void names_begin(struct names *n, uint64_t origin_ns, uint64_t sample_type)
{
	n->origin_ns = origin_ns;
	n->layout = (struct perf_layout){ .sample_type = sample_type, .sample_id_all = true };
}

void names_add_task(struct names *n, const struct proc_task *task)
{
	pthread_mutex_lock(&n->lock);
	if (task)
		announce(n, (struct activity_link){ .pid = task->pid, .tid = task->tid },
			 cookie_for(n, task->name));
	n->started = !task;
	pthread_mutex_unlock(&n->lock);
}

void names_add_record(struct names *n, const uint64_t *words, size_t count)
{
	struct perf_record record;
	if (!perf_record_decode(&record, &n->layout, words, count))
		return;

	struct name_change change = {
		.type = record.type,
		.link = { .time_ns = since_origin(record.time_ns, n->origin_ns),
			  .pid = record.pid,
			  .tid = record.tid },
	};

	if (record.type == PERF_RECORD_COMM)
		text_format(change.name.text, sizeof(change.name.text), "%s", record.comm.name);
	else if (record.type == PERF_RECORD_FORK)
		change.parent_tid = record.task.parent_tid;
	else if (record.type != PERF_RECORD_EXIT)
		return;

	pthread_mutex_lock(&n->lock);
	if (!array_push(&n->pending, change))
		n->dropped++;
	pthread_mutex_unlock(&n->lock);
}

static void apply(struct names *n, const struct name_change *change)
{
	if (change->type == PERF_RECORD_COMM)
		announce(n, change->link, cookie_for(n, change->name.text));
	else if (change->type == PERF_RECORD_FORK)
		announce(n, change->link, cookie_of(n, change->parent_tid));
	else
		map_remove(&n->cookies_by_tid, (uint32_t)change->link.tid);
}

static int by_time(const void *left, const void *right)
{
	uint64_t a = ((const struct name_change *)left)->link.time_ns;
	uint64_t b = ((const struct name_change *)right)->link.time_ns;
	return (a > b) - (a < b);
}

static void apply_until(struct names *n, uint64_t time_ns)
{
	struct name_change *changes = n->pending.items;
	size_t done = 0;

	qsort(changes, n->pending.count, sizeof(*changes), by_time);
	for (; done < n->pending.count && changes[done].link.time_ns <= time_ns; done++)
		apply(n, &changes[done]);
	n->pending.count -= done;
	memmove(changes, changes + done, n->pending.count * sizeof(*changes));
}

uint64_t names_advance(struct names *n, uint64_t time_ns)
{
	pthread_mutex_lock(&n->lock);
	if (!n->reports++ || time_ns < n->passed_ns)
		n->passed_ns = time_ns;
	if (n->reports == n->cpu_count) {
		n->reports = 0;
		if (n->started && n->pending.count)
			apply_until(n, since_origin(n->passed_ns, n->origin_ns));
	}
	uint64_t dropped = n->dropped;
	n->dropped = 0;
	pthread_mutex_unlock(&n->lock);
	return dropped;
}

/*
 * oversize.c: counts the records that are too large for a trace instance. The kernel drops them and
 * keeps no count, so perf, whose limit is 8 KiB, also gets the events that may be large.
 */
#include "daemon/sources/perf/oversize.h"

#include <stdlib.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/sample.h"
#include "daemon/sources/perf/set.h"
#include "daemon/sources/source.h"
#include "support/array.h"
#include "support/text.h"

#define RING_BYTES ((size_t)512 * 1024)
#define PERF_RECORD_LIMIT_BYTES 8192

struct oversize {
	struct source source;
	const struct source_env *env;
	size_t limit_bytes;
	ARRAY(struct perf_request) requests;
	struct perf_set *set;
};

static struct oversize *of(struct source *s)
{
	return (struct oversize *)s;
}

static void report(const struct oversize *o, unsigned cpu, const struct perf_request *request)
{
	char text[400];
	text_format(text, sizeof(text),
		    "%s: ftrace drops a record that does not fit its pages of 4 KiB, such as one "
		    "with a very long path or text; use --collector perf, and `tracepoint` without "
		    "-f no",
		    request->name);
	engine_notice_now(o->env->engine, NOTICE_HIDDEN, cpu, 1, text);
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct oversize *o = of(s);
	struct perf_ring *ring = perf_set_ring(o->set, cpu);
	const uint64_t *words;
	size_t count;

	if (!ring)
		return SOURCE_EMPTY;
	perf_ring_begin(ring);
	while ((words = perf_ring_next(ring, &count))) {
		struct record hit = { 0 };
		const struct perf_request *request =
			perf_record_header(words).type == PERF_RECORD_SAMPLE && count > 1
				? perf_set_find(o->set, cpu, words[1])
				: NULL;
		/* perf rounds a length up, so this errs by a few bytes on the side of caution. */
		if (request && perf_sample_decode(&request->attr, words, count, &hit) &&
		    hit.length > o->limit_bytes)
			report(o, cpu, request);
	}
	perf_ring_release(ring);
	return SOURCE_EMPTY;
}

static int start(struct source *s, struct error *err)
{
	(void)err;
	perf_set_start(of(s)->set);
	return 0;
}

static int wake_fd(struct source *s, unsigned cpu)
{
	return perf_set_wake_fd(of(s)->set, cpu);
}

static void cpu_changed(struct source *s, unsigned cpu, bool online, uint64_t time_ns)
{
	perf_set_cpu_changed(of(s)->set, cpu, online, time_ns);
}

static void stop(struct source *s)
{
	perf_set_stop(of(s)->set);
}

static void close_oversize(struct source *s)
{
	perf_set_close(of(s)->set);
	free(of(s)->requests.items);
	free(s);
}

/* To watch an event doubles its cost, so names of tasks, devices and the like are trusted. */
static bool is_short_by_nature(const struct field *field)
{
	static const char *const words[] = { "comm",	"name",	    "dev",	 "driver", "cmd",
					     "cpumask", "timeline", "workqueue", "op_str", "kind",
					     "type",	"zone",	    "reason",	 "state" };
	if (strstr(field->name, "path") || strstr(field->name, "file"))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strstr(field->name, words[i]))
			return true;
	return false;
}

bool oversize_is_possible(const struct format *format)
{
	/* The kernel itself cuts these short. */
	static const char *const cut[] = { "syscalls/", "printk/", "bpf_trace/", "dma/" };
	for (size_t i = 0; i < ARRAY_SIZE(cut); i++)
		if (text_starts_with(format->tracepoint, cut[i]))
			return false;

	/* Where a user defined the event, a field's name says nothing. */
	bool is_users = text_starts_with(format->tracepoint, "user_events") ||
			strstr(format->text, " __probe_");
	for (size_t i = 0; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		if ((field->type == FIELD_DYNAMIC_TEXT || field->type == FIELD_DYNAMIC_ARRAY) &&
		    (is_users || !is_short_by_nature(field)))
			return true;
	}
	return false;
}

static bool add_request(struct oversize *o, const struct channel_event *event)
{
	struct perf_request request = { .attr = perf_attr(PERF_TYPE_TRACEPOINT, event->format->id),
					.name = event->counter->id,
					.filter = event->filter };
	request.attr.sample_period = 1;
	request.attr.sample_type =
		PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	request.attr.inherit = !o->env->scope->system_wide && o->env->scope->inherit;
	return array_push(&o->requests, request);
}

/* Before Linux 5.16 perf's limit is 2 KiB, and it warns in the kernel's log of a record above it.
 */
static bool open_set(struct oversize *o)
{
	const struct source_env *env = o->env;
	const struct perf_set_config config = {
		.env = env,
		.scope = env->scope,
		.requests = o->requests.items,
		.request_count = o->requests.count,
		.ring_bytes = env->ring_bytes < RING_BYTES ? env->ring_bytes : RING_BYTES,
		.what = "large records",
		.harm = HARMS_NOTHING,
	};
	struct error why;
	if (machine_kernel_at_least(env->machine, 5, 16) &&
	    perf_set_open(&o->set, &config, &why) == 0)
		return true;

	error_format(&why, 0,
		     "%s leaves out any record of about 4,000 bytes or more; --collector perf "
		     "takes larger ones",
		     o->requests.items[0].name);
	engine_notice(env->engine,
		      &(struct notice){ .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = why.text });
	return false;
}

int perf_oversize_open(struct source **out, const struct source_env *env,
		       const struct source *limited, struct error *err)
{
	static const struct source_ops ops = { .start = start,
					       .wake_fd = wake_fd,
					       .drain = drain,
					       .cpu_changed = cpu_changed,
					       .stop = stop,
					       .close = close_oversize };
	const struct channel *channel = limited->channel;
	size_t limit_bytes = limited->record_limit_bytes;
	*out = NULL;
	if (!limit_bytes || limit_bytes >= PERF_RECORD_LIMIT_BYTES)
		return 0;

	struct oversize *o = malloc(sizeof(*o));
	if (!o)
		return error_no_memory(err);
	*o = (struct oversize){ .source.ops = &ops, .env = env, .limit_bytes = limit_bytes };

	bool ok = true;
	for (size_t i = 0; ok && i < channel->event_count; i++)
		if (oversize_is_possible(channel->events[i].format))
			ok = add_request(o, &channel->events[i]);
	if (ok && o->requests.count && open_set(o))
		*out = &o->source;
	else
		close_oversize(&o->source);
	return ok ? 0 : error_no_memory(err);
}

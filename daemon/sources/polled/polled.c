/* The source of polled counters. It has its own thread, as a sensor may take long to answer. */
#include <stdlib.h>

#include "daemon/sources/polled/gauge.h"
#include "daemon/sources/polled/readings.h"
#include "daemon/sources/polled/value_file.h"
#include "daemon/sources/source.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/worker.h"

/* A file that is being rewritten is empty for a moment; that is worth no warning. */
#define EMPTY_READINGS_ALLOWED 2

struct polled_counter {
	const struct counter *counter;
	uint32_t series;
	unsigned failures; /* in a row */
	bool warned;
	unsigned told; /* a bit for each result of readings_value() above 0 */
};

struct polled {
	struct source source;
	const struct source_env *env;
	struct readings *readings;
	ARRAY(struct polled_counter) counters;
	struct worker thread;
	int quit_fd;
};

static void warn_once(const struct polled *p, struct polled_counter *c, int rc, struct error *why)
{
	if (c->warned)
		return;
	c->warned = true;
	error_prefix(why, "%s is missing samples", c->counter->id);
	enum notice_kind kind = rc == -ERANGE || rc == -EFBIG ? NOTICE_LIMIT : NOTICE_SOURCE_FAILED;
	engine_notice_now(p->env->engine, kind, NO_CPU, 0, why->text);
}

static void tell_once(const struct polled *p, struct polled_counter *c, int rc, struct error *why)
{
	if (c->told & 1U << rc)
		return;
	c->told |= 1U << rc;
	error_prefix(why, "%s", c->counter->id);
	engine_notice_now(p->env->engine, rc == VALUE_IS_CUT ? NOTICE_LIMIT : NOTICE_REMARK, NO_CPU,
			  0, why->text);
}

/* No later reading makes up for the last one of a total. */
static void submit_all(struct polled *p, bool is_last)
{
	for (size_t i = 0; i < p->counters.count; i++) {
		struct polled_counter *c = &p->counters.items[i];
		struct error why;
		int64_t value;
		int rc = readings_value(p->readings, i, &value, &why);
		c->failures = rc < 0 ? c->failures + 1 : 0;
		if (rc > 0)
			tell_once(p, c, rc, &why);
		if (rc >= 0)
			engine_submit(p->env->engine, c->series, 0, clock_now_ns(), value);
		else if (rc != -ENODATA || c->failures > EMPTY_READINGS_ALLOWED ||
			 (is_last && c->counter->difference))
			warn_once(p, c, rc, &why);
	}
}

/* The last reading follows the stop, so that totals cover the whole capture. */
static void *run(void *argument)
{
	struct polled *p = argument;

	submit_all(p, false);
	for (bool stopped = false; !stopped;) {
		uint64_t now_ns = clock_now_ns();
		uint64_t next_ns = now_ns + READING_PERIOD_NS -
				   (now_ns - p->env->origin_ns) % READING_PERIOD_NS;
		stopped = latch_wait(p->quit_fd, clock_timeout_ms(next_ns));
		readings_refresh(p->readings);
		submit_all(p, stopped);
	}
	return NULL;
}

static int start(struct source *s, struct error *err)
{
	struct polled *p = (struct polled *)s;
	readings_refresh(p->readings);
	readings_prime(p->readings);
	return worker_start(&p->thread, "gatord-polled", run, p, err);
}

static void stop(struct source *s)
{
	latch_set(((struct polled *)s)->quit_fd);
}

static void finish(struct source *s)
{
	stop(s);
	worker_join(&((struct polled *)s)->thread);
}

static void close_polled(struct source *s)
{
	struct polled *p = (struct polled *)s;
	finish(s);
	file_close(&p->quit_fd);
	readings_close(p->readings);
	free(p->counters.items);
	free(p);
}

static int add_counter(struct polled *p, const struct counter *counter, struct error *err)
{
	struct gauge gauge;
	if (!gauge_of(counter, &gauge))
		return 0;

	struct polled_counter c = { .counter = counter };
	int rc = readings_add(p->readings, counter, err);
	if (rc == 0)
		rc = engine_add_direct(p->env->engine, counter,
				       readings_are_unsigned(p->readings, p->counters.count),
				       &c.series, err);
	if (rc == 0 && !array_push(&p->counters, c))
		rc = error_no_memory(err);
	if (rc < 0)
		error_prefix(err, "%s", counter->id);
	return rc;
}

static int polled_open(struct source **out, const struct source_env *env, struct error *err)
{
	static const struct source_ops ops = {
		.start = start,
		.stop = stop,
		.finish = finish,
		.close = close_polled,
	};

	*out = NULL;
	struct polled *p = malloc(sizeof(*p));
	if (!p)
		return error_no_memory(err);
	*p = (struct polled){ .source.ops = &ops, .env = env, .quit_fd = -1 };

	int rc = readings_open(&p->readings, env->machine->root, err);
	for (size_t i = 0; rc == 0 && i < env->selection->count; i++)
		rc = add_counter(p, env->selection->items[i].counter, err);
	if (rc == 0 && p->counters.count)
		rc = latch_open(&p->quit_fd, err);
	if (rc < 0 || !p->counters.count) {
		close_polled(&p->source);
		return rc;
	}
	*out = &p->source;
	return 0;
}

const struct source_type polled_source = { .open = polled_open, .provider = &polled_provider };

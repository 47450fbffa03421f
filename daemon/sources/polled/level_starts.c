/*
 * What no event tells of a level: its first value, from `initial_path`, and which CPUs are offline
 * and so have no residency. Also says which counters need more than an application's events.
 */
#include <limits.h>
#include <stdlib.h>

#include "daemon/sources/polled/value_file.h"
#include "daemon/sources/source.h"
#include "events/catalogue/span_match.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define CPU_MARK "${cpu}"

struct level_starts {
	struct source source;
	const struct source_env *env;
};

static bool is_online(const struct machine *machine, unsigned cpu)
{
	char path[PATH_MAX];
	int64_t online = 1;
	text_format(path, sizeof(path), "%s/sys/devices/system/cpu/cpu%u/online", machine->root,
		    cpu);
	/* A CPU that cannot go offline has no such file. */
	return machine->cpus[cpu].present && (file_read_i64(path, &online) < 0 || online);
}

static int read_initial(const struct source_env *env, const struct counter *counter, unsigned cpu,
			struct error *err)
{
	struct buffer path = { 0 };
	const char *rest = counter->initial_path;
	for (const char *mark; (mark = strstr(rest, CPU_MARK)); rest = mark + strlen(CPU_MARK))
		buffer_printf(&path, "%.*s%u", (int)(mark - rest), rest, cpu);
	buffer_add_text(&path, rest);

	int64_t value;
	uint64_t now_ns = clock_now_ns();
	int rc = value_from_file(buffer_text(&path), NULL, &value, err);
	if (rc >= 0)
		engine_set_level(env->engine, counter, cpu, now_ns, value);
	buffer_free(&path);
	return rc;
}

/* For one CPU that has come online, or with NO_CPU for all. */
static void read_initials(const struct source_env *env, const struct counter *counter,
			  uint32_t only)
{
	struct error why;
	bool failed = false;
	for (unsigned cpu = 0; cpu < (counter->per_cpu ? env->machine->cpu_count : 1); cpu++)
		if (counter->per_cpu
			    ? cpu == only || (only == NO_CPU && is_online(env->machine, cpu))
			    : only == NO_CPU)
			failed |= read_initial(env, counter, cpu, &why) < 0;
	if (!failed)
		return;
	error_prefix(&why, "%s is not known until its first event", counter->id);
	engine_notice_now(env->engine, NOTICE_REMARK, NO_CPU, 0, why.text);
}

static void read_all(const struct source_env *env, uint32_t only)
{
	for (size_t i = 0; i < env->selection->count; i++)
		if (env->selection->items[i].counter->initial_path)
			read_initials(env, env->selection->items[i].counter, only);
}

static bool may_end_elsewhere(const struct counter *counter)
{
	struct span_match match;
	return counter->span_end && span_match_read(&match, counter->span_match, NULL) == 0 &&
	       !match.by_cpu && !match.by_thread;
}

/* From such a beginning on, the CPU is another program's, and the true end is not seen. */
static bool follows_cpu_past_switch(const struct counter *counter)
{
	struct span_match match;
	return counter->span_end && counter->tracepoint &&
	       text_ends_with(counter->tracepoint, "sched_switch") &&
	       span_match_read(&match, counter->span_match, NULL) == 0 && match.by_cpu &&
	       !match.by_thread;
}

/* An application's events are not the machine's. Only an entry's writer knows which it needs. */
static void note_scope(const struct source_env *env, const struct counter *counter)
{
	struct error text;
	bool is_level = counter->residency || counter_is_in_flight(counter);
	bool is_wrong = follows_cpu_past_switch(counter);
	if (env->scope->system_wide || counter->source != COUNTER_TRACE || counter->function ||
	    !(is_level || is_wrong || may_end_elsewhere(counter)))
		return;
	error_format(&text, 0,
		     "%s follows only the application's own events, so its %s what "
		     "interrupts and other programs %s; capture the whole machine for those",
		     counter->id, is_level ? "level misses" : "spans miss",
		     is_level ? "change" : "begin or end");
	engine_notice_now(env->engine, counter->builtin || is_wrong ? NOTICE_HIDDEN : NOTICE_REMARK,
			  NO_CPU, 0, text.text);
}

static int start(struct source *s, struct error *err)
{
	const struct source_env *env = ((struct level_starts *)s)->env;
	(void)err;
	for (unsigned cpu = 0; cpu < env->machine->cpu_count; cpu++)
		if (!is_online(env->machine, cpu))
			engine_cpu_changed(env->engine, cpu, false, env->origin_ns);
	for (size_t i = 0; i < env->selection->count; i++)
		note_scope(env, env->selection->items[i].counter);
	return 0;
}

/* Not before the tracepoints are on, or a change could fall in between. */
static void describe(struct source *s)
{
	read_all(((struct level_starts *)s)->env, NO_CPU);
}

/* The kernel tells of a change at once, so now is nearer than the earliest possible time. */
static void cpu_changed(struct source *s, unsigned cpu, bool online, uint64_t time_ns)
{
	const struct source_env *env = ((struct level_starts *)s)->env;
	(void)time_ns;
	engine_cpu_changed(env->engine, cpu, online, clock_now_ns());
	if (online)
		read_all(env, cpu);
}

static void close_starts(struct source *s)
{
	free(s);
}

static int open_starts(struct source **out, const struct source_env *env, struct error *err)
{
	static const struct source_ops ops = { .start = start,
					       .describe = describe,
					       .cpu_changed = cpu_changed,
					       .close = close_starts };
	bool has_work = false;
	for (size_t i = 0; i < env->selection->count; i++) {
		const struct counter *c = env->selection->items[i].counter;
		has_work |= c->residency || c->initial_path || counter_is_in_flight(c) ||
			    may_end_elsewhere(c) || follows_cpu_past_switch(c);
	}

	*out = NULL;
	if (!has_work)
		return 0;
	struct level_starts *s = malloc(sizeof(*s));
	if (!s)
		return error_no_memory(err);
	*s = (struct level_starts){ .source.ops = &ops, .env = env };
	*out = &s->source;
	return 0;
}

const struct source_type level_starts_source = { .open = open_starts };

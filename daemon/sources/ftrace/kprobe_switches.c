/* Looks at the machine-wide switches under which a kprobe is accepted, and then never fires. */
#include <stdlib.h>

#include "daemon/sources/source.h"
#include "support/array.h"
#include "support/file.h"

static const struct {
	const char *path;
	const char *text;
} switches[] = {
	{ "/sys/kernel/debug/kprobes/enabled",
	  "kprobes are switched off, so calls of kernel functions are missing; write 1 to "
	  "/sys/kernel/debug/kprobes/enabled" },
#if defined(__x86_64__) || defined(__i386__)
	/* Here a probe at a function's entry is a hook of the function tracer. */
	{ "/proc/sys/kernel/ftrace_enabled",
	  "the function tracer is switched off, so calls of kernel functions are missing; use "
	  "`sysctl kernel.ftrace_enabled=1`" },
#endif
};

struct switch_watch {
	struct source source;
	struct engine *engine;
	bool reported;
};

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct switch_watch *w = (struct switch_watch *)s;

	for (size_t i = 0; cpu == 0 && !w->reported && i < ARRAY_SIZE(switches); i++) {
		int64_t on;
		w->reported = file_read_i64(switches[i].path, &on) == 0 && !on;
		if (w->reported)
			engine_notice_now(w->engine, NOTICE_HIDDEN, NO_CPU, 0, switches[i].text);
	}
	return SOURCE_EMPTY;
}

static void close_watcher(struct source *s)
{
	free(s);
}

static int kprobe_switches_open(struct source **out, const struct source_env *env,
				struct error *err)
{
	static const struct source_ops ops = { .drain = drain, .close = close_watcher };
	bool wanted = false;

	*out = NULL;
	for (size_t i = 0; i < env->selection->count; i++) {
		const struct counter *counter = env->selection->items[i].counter;
		wanted |= counter->function && !counter_function_name(counter->function);
	}
	if (!wanted)
		return 0;

	struct switch_watch *w = malloc(sizeof(*w));
	if (!w)
		return error_no_memory(err);
	*w = (struct switch_watch){ .source.ops = &ops, .engine = env->engine };
	*out = &w->source;
	return 0;
}

const struct source_type kprobe_switches_source = { .open = kprobe_switches_open };

#include "daemon/perf/summary.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/perf/access.h"
#include "daemon/perf/pmu.h"
#include "daemon/perf/send.h"
#include "protocol/summary.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

/* The attributes that come before the sorted ones. */
#define LEADING_ATTRIBUTES 3

struct attributes {
	ARRAY(struct summary_attribute) list; /* owns its strings */
	bool failed;
};

static void add(struct attributes *a, const char *name, const char *value)
{
	char *name_copy = strdup(name);
	char *value_copy = strdup(value);

	if (name_copy && value_copy &&
	    array_push(&a->list, (struct summary_attribute){ name_copy, value_copy }))
		return;
	free(name_copy);
	free(value_copy);
	a->failed = true;
}

static void add_flag(struct attributes *a, const char *name, bool value)
{
	add(a, name, value ? "1" : "0");
}

static void add_kernel(struct attributes *a)
{
	struct utsname u = { 0 };
	char text[sizeof(u) + 16];

	(void)uname(&u);
	text_format(text, sizeof(text), "%s %s %s %s %s GNU/Linux", u.sysname, u.nodename,
		    u.release, u.version, u.machine);
	add(a, "uname", text);
	text_format(text, sizeof(text), "%d", getpagesize());
	add(a, "PAGESIZE", text);
	add(a, "nosync", "");
}

/* The file cpu/caps/max_precise becomes the attribute perf.devices.cpu.caps.max_precise. */
static void add_device_files(struct attributes *a, const char *root, const char *pattern)
{
	char path[PATH_MAX];
	glob_t found;

	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s", root, pattern);
	if (glob(path, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char name[PATH_MAX];
		char value[256];
		text_format(name, sizeof(name), "perf.devices%s",
			    found.gl_pathv[i] + strlen(root) + strlen(PMU_DEVICES));
		for (char *slash = name; (slash = strchr(slash, '/'));)
			*slash = '.';
		if (file_read_line(found.gl_pathv[i], value, sizeof(value)) == 0)
			add(a, name, value);
	}
	globfree(&found);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct summary_attribute *)left)->name,
		      ((const struct summary_attribute *)right)->name);
}

static void add_perf(struct attributes *a, const struct source_env *env)
{
	const struct machine *machine = env->machine;

	add_flag(a, "perf.can_access_tracepoints",
		 tracing_dir(env->tracing, NULL) &&
			 perf_access_probe(machine) == PERF_ACCESS_FIELDS);
	add_flag(a, "perf.has_attr_context_switch", machine_kernel_at_least(machine, 4, 3));
	add_flag(a, "perf.is_root", machine->is_root);
	add_flag(a, "perf.is_system_wide", env->scope->system_wide);
	add_device_files(a, machine->root, "*/type");
	add_device_files(a, machine->root, "*/caps/*");
	if (!a->failed)
		qsort(a->list.items + LEADING_ATTRIBUTES, a->list.count - LEADING_ATTRIBUTES,
		      sizeof(*a->list.items), by_name);
}

static uint64_t clock_at(clockid_t clock, uint64_t origin_ns)
{
	return clock_read_ns(clock) - (clock_now_ns() - origin_ns);
}

void summary_send_core(const struct source_env *env, unsigned cpu)
{
	const struct machine_cpu *core = &env->machine->cpus[cpu];
	const struct cluster *cluster = &env->machine->clusters[core->cluster];
	struct buffer frame = { 0 };

	if (!core->present || !cluster->core_name[0])
		return;
	summary_write_core_name(&frame, cpu, cluster->cpuid, cluster->core_name);
	perf_send(env, &frame);
}

void summary_send(const struct source_env *env)
{
	if (!env->outbox)
		return;

	const struct summary_clocks clocks = {
		.realtime_ns = clock_at(CLOCK_REALTIME, env->origin_ns),
		.boottime_ns = clock_at(CLOCK_BOOTTIME, env->origin_ns),
		.origin_ns = env->origin_ns,
		.monotonic_ns = clock_at(CLOCK_MONOTONIC, env->origin_ns),
	};
	struct attributes a = { 0 };
	struct buffer frame = { 0 };

	add_kernel(&a);
	if (env->settings->protocol == WIRE_PROTOCOL)
		add_perf(&a, env);
	summary_write(&frame, env->settings->protocol, &clocks, a.list.items, a.list.count);
	perf_send(env, &frame);
	for (size_t i = 0; i < a.list.count; i++) {
		free((char *)a.list.items[i].name);
		free((char *)a.list.items[i].value);
	}
	free(a.list.items);

	for (unsigned cpu = 0; cpu < env->machine->cpu_count; cpu++)
		summary_send_core(env, cpu);
}

#include "daemon/output/summary.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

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
static void add_device_file(struct attributes *a, const char *root, const char *file)
{
	char path[PATH_MAX];
	char name[PATH_MAX];
	char value[256];

	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s", root, file);
	text_format(name, sizeof(name), "perf.devices.%s", file);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	if (file_read_line(path, value, sizeof(value)) == 0)
		add(a, name, value);
}

/* Visits each entry of a folder under the devices. glibc's glob() can free twice at ENOMEM. */
static void add_each(struct attributes *a, const char *root, const char *folder,
		     void (*visit)(struct attributes *a, const char *root, const char *entry))
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s", root, folder);
	DIR *dir = opendir(path);
	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_name[0] != '.' &&
		    text_format(path, sizeof(path), "%s%s", folder, entry->d_name))
			visit(a, root, path);
	closedir(dir);
}

static void add_device(struct attributes *a, const char *root, const char *device)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/type", device);
	add_device_file(a, root, path);
	text_format(path, sizeof(path), "%s/caps/", device);
	add_each(a, root, path, add_device_file);
}

static int by_name(const void *left, const void *right)
{
	return strcmp(((const struct summary_attribute *)left)->name,
		      ((const struct summary_attribute *)right)->name);
}

static void add_perf(struct attributes *a, const struct machine *machine,
		     const struct raw_start *start)
{
	add_flag(a, "perf.can_access_tracepoints", start->reads_tracepoints);
	add_flag(a, "perf.has_attr_context_switch", machine_kernel_at_least(machine, 4, 3));
	add_flag(a, "perf.is_root", machine->is_root);
	add_flag(a, "perf.is_system_wide", start->system_wide);
	add_each(a, machine->root, "", add_device);
	if (!a->failed)
		qsort(a->list.items + LEADING_ATTRIBUTES, a->list.count - LEADING_ATTRIBUTES,
		      sizeof(*a->list.items), by_name);
}

static uint64_t clock_at(clockid_t clock, uint64_t origin_ns)
{
	return clock_read_ns(clock) - (clock_now_ns() - origin_ns);
}

bool summary_send_core(const struct encoder_config *config, unsigned cpu)
{
	const struct machine_cpu *core = &config->machine->cpus[cpu];
	const struct cluster *cluster = &config->machine->clusters[core->cluster];
	struct buffer frame = { 0 };

	if (!core->present || !cluster->core_name[0])
		return true;
	summary_write_core_name(&frame, cpu, cluster->cpuid, cluster->core_name);
	return outbox_describe_buffer(config->outbox, &frame);
}

bool summary_send(const struct encoder_config *config, const struct raw_start *start)
{
	const struct raw_clocks present = {
		.realtime_ns = clock_at(CLOCK_REALTIME, start->origin_ns),
		.boottime_ns = clock_at(CLOCK_BOOTTIME, start->origin_ns),
		.monotonic_ns = clock_at(CLOCK_MONOTONIC, start->origin_ns),
	};
	const struct raw_clocks *at = start->clocks ? start->clocks : &present;
	const struct summary_clocks clocks = { .realtime_ns = at->realtime_ns,
					       .boottime_ns = at->boottime_ns,
					       .origin_ns = start->origin_ns,
					       .monotonic_ns = at->monotonic_ns };
	struct attributes a = { 0 };
	struct buffer frame = { 0 };

	add_kernel(&a);
	if (config->settings->protocol == WIRE_PROTOCOL)
		add_perf(&a, config->machine, start);
	summary_write(&frame,
		      protocol_number(config->settings->protocol, config->settings->announced),
		      &clocks, a.list.items, a.list.count);
	bool whole = outbox_describe_buffer(config->outbox, &frame);
	for (size_t i = 0; i < a.list.count; i++) {
		free((char *)a.list.items[i].name);
		free((char *)a.list.items[i].value);
	}
	free(a.list.items);

	for (unsigned cpu = 0; cpu < config->machine->cpu_count; cpu++)
		whole &= summary_send_core(config, cpu);
	return whole;
}

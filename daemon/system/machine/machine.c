#include "daemon/system/machine/machine.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "daemon/system/machine/cores.h"
#include "support/file.h"
#include "support/text.h"

#define CPU_DIR "/sys/devices/system/cpu"
#define LIMIT_CPUS 65536
#define LIMIT_CPUINFO_BYTES (16U << 20)
#define LIMIT_LIST_BYTES (1U << 20)

static bool read_cpu_number(const char **text, unsigned *cpu)
{
	if (!isdigit((unsigned char)**text))
		return false;

	char *end;
	unsigned long number = strtoul(*text, &end, 10);
	*text = end;
	*cpu = (unsigned)number;
	return number < LIMIT_CPUS;
}

bool machine_parse_cpu_list(const char *list, void (*visit)(void *argument, unsigned cpu),
			    void *argument)
{
	for (bool more = *list && *list != '\n'; more; list += more) {
		unsigned first;
		if (!read_cpu_number(&list, &first))
			return false;

		unsigned last = first;
		if (*list == '-') {
			list++;
			if (!read_cpu_number(&list, &last) || last < first)
				return false;
		}
		for (unsigned cpu = first; cpu <= last; cpu++)
			visit(argument, cpu);
		more = *list == ',';
	}
	return list[*list == '\n'] == '\0';
}

static bool is_cpu_folder(const char *name, unsigned *cpu)
{
	if (!text_starts_with(name, "cpu"))
		return false;
	name += strlen("cpu");
	return read_cpu_number(&name, cpu) && *name == '\0';
}

static int list_cpus(struct machine *m, DIR *dir, struct error *err)
{
	unsigned cpu;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (is_cpu_folder(entry->d_name, &cpu) && cpu >= m->cpu_count)
			m->cpu_count = cpu + 1;
	if (!m->cpu_count)
		return error_set(err, ENODEV, "%s" CPU_DIR " lists no CPU", m->root);

	m->cpus = calloc(m->cpu_count, sizeof(*m->cpus));
	m->clusters = calloc(m->cpu_count, sizeof(*m->clusters));
	if (!m->cpus || !m->clusters)
		return error_no_memory(err);

	rewinddir(dir);
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (is_cpu_folder(entry->d_name, &cpu) && cpu < m->cpu_count)
			m->cpus[cpu].present = true;
	return 0;
}

static int find_cpus(struct machine *m, struct error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s" CPU_DIR, m->root);
	DIR *dir = opendir(path);
	if (!dir)
		return error_errno(err, errno, "cannot list the CPUs (is sysfs mounted?): %s",
				   path);

	int rc = list_cpus(m, dir, err);
	closedir(dir);
	return rc;
}

/* The only source of ids on 32-bit kernels. Like sysfs, it leaves offline CPUs out. */
static void apply_cpuinfo_line(struct machine *m, const char *key, const char *value, uint64_t *cpu)
{
	uint64_t number;
	if (strcmp(key, "Hardware") == 0)
		text_format(m->name, sizeof(m->name), "%s", value);
	else if (!text_to_u64(value, &number))
		return;
	else if (strcmp(key, "processor") == 0)
		*cpu = number;
	else if (*cpu < m->cpu_count && strcmp(key, "CPU implementer") == 0)
		m->cpus[*cpu].midr |= (uint32_t)(number & 0xff) << 24 | 0xf << 16;
	else if (*cpu < m->cpu_count && strcmp(key, "CPU variant") == 0)
		m->cpus[*cpu].midr |= (uint32_t)(number & 0xf) << 20;
	else if (*cpu < m->cpu_count && strcmp(key, "CPU part") == 0)
		m->cpus[*cpu].midr |= (uint32_t)(number & 0xfff) << 4;
	else if (*cpu < m->cpu_count && strcmp(key, "CPU revision") == 0)
		m->cpus[*cpu].midr |= (uint32_t)(number & 0xf);
}

static void read_cpuinfo(struct machine *m)
{
	char path[PATH_MAX];
	struct buffer text = { 0 };
	text_format(path, sizeof(path), "%s/proc/cpuinfo", m->root);
	if (file_read(path, LIMIT_CPUINFO_BYTES, &text, NULL) == 0 && *buffer_text(&text)) {
		uint64_t cpu = 0;
		char *rest = (char *)text.data;
		for (char *line; (line = strsep(&rest, "\n"));) {
			char *key = strsep(&line, ":");
			if (line)
				apply_cpuinfo_line(m, text_trim(key), text_trim(line), &cpu);
		}
	}
	buffer_free(&text);
}

static void read_midr(struct machine *m, unsigned cpu)
{
	char path[PATH_MAX];
	int64_t midr;
	text_format(path, sizeof(path), "%s" CPU_DIR "/cpu%u/regs/identification/midr_el1", m->root,
		    cpu);
	if (file_read_i64(path, &midr) == 0)
		m->cpus[cpu].midr = (uint32_t)midr;
}

static unsigned join_cluster(struct machine *m, uint32_t midr)
{
	struct cluster wanted = cores_describe(midr);
	for (unsigned i = 0; i < m->cluster_count; i++)
		if (strcmp(m->clusters[i].id, wanted.id) == 0)
			return i;
	m->clusters[m->cluster_count] = wanted;
	return m->cluster_count++;
}

/* An offline CPU has no id, and is not woken to get one: it joins the CPU before it. */
static void form_clusters(struct machine *m)
{
	unsigned cluster = 0;
	uint32_t largest_midr = 0;
	for (unsigned cpu = 0; cpu < m->cpu_count; cpu++) {
		read_midr(m, cpu);
		uint32_t midr = m->cpus[cpu].midr;
		if (midr)
			cluster = join_cluster(m, midr);
		if (midr > largest_midr)
			largest_midr = midr;
		m->cpus[cpu].cluster = cluster;
	}
	if (!m->cluster_count)
		join_cluster(m, 0);
	m->cpuid = largest_midr ? cores_cpuid(largest_midr) : MACHINE_UNKNOWN_CPUID;
}

static void read_model(struct machine *m)
{
	char path[PATH_MAX];
	char model[sizeof(m->name)];
	text_format(path, sizeof(path), "%s/proc/device-tree/model", m->root);
	if (file_read_line(path, model, sizeof(model)) == 0 && model[0])
		text_format(m->name, sizeof(m->name), "%s", model);
}

static bool booted_without_preemption(const struct machine *m)
{
	char path[PATH_MAX];
	char line[4096] = " ";
	text_format(path, sizeof(path), "%s/proc/cmdline", m->root);
	return file_read_line(path, line + 1, sizeof(line) - 1) == 0 &&
	       (strstr(line, " preempt=none") || strstr(line, " preempt=voluntary"));
}

static void read_kernel(struct machine *m)
{
	char path[PATH_MAX];
	struct utsname system = { 0 };
	text_format(path, sizeof(path), "%s/proc/sys/kernel/osrelease", m->root);
	if (file_read_line(path, system.release, sizeof(system.release)) < 0)
		uname(&system);

	char *next = system.release;
	for (int i = 0; i < 3 && isdigit((unsigned char)*next); i++) {
		m->kernel[i] = (unsigned)strtoul(next, &next, 10);
		next += *next == '.';
	}

	/* Before Linux 5.4 the two words had a space between them. */
	char version[256] = "";
	text_format(path, sizeof(path), "%s/proc/sys/kernel/version", m->root);
	if (file_read_line(path, version, sizeof(version)) < 0 && uname(&system) == 0)
		text_format(version, sizeof(version), "%s", system.version);
	m->preempt_rt = strstr(version, " PREEMPT_RT") || strstr(version, " PREEMPT RT");
	m->preempts = strstr(version, " PREEMPT") &&
		      !(strstr(version, " PREEMPT_DYNAMIC") && booted_without_preemption(m));

	int64_t paranoid;
	text_format(path, sizeof(path), "%s/proc/sys/kernel/perf_event_paranoid", m->root);
	m->perf_paranoid = file_read_i64(path, &paranoid) == 0 ? (int)paranoid : INT_MAX;
}

/* Under a 32-bit personality an arm64 kernel says "armv8l". A 32-bit kernel never does. */
static void read_architecture(struct machine *m)
{
	char path[PATH_MAX];
	struct utsname system = { 0 };
	text_format(path, sizeof(path), "%s/proc/sys/kernel/arch", m->root);
	if (file_read_line(path, system.machine, sizeof(system.machine)) < 0)
		uname(&system);

	if (text_starts_with(system.machine, "aarch64") ||
	    text_starts_with(system.machine, "armv8"))
		m->architecture = KERNEL_ARM64;
	else if (text_starts_with(system.machine, "arm"))
		m->architecture = KERNEL_ARM;
}

int machine_read(struct machine *m, const char *root, struct error *err)
{
	*m = (struct machine){ .root = root, .name = "unknown", .is_root = geteuid() == 0 };
	int rc = find_cpus(m, err);
	if (rc < 0) {
		machine_free(m);
		return rc;
	}
	read_cpuinfo(m);
	read_model(m);
	form_clusters(m);
	read_kernel(m);
	read_architecture(m);
	return 0;
}

void machine_free(struct machine *m)
{
	free(m->cpus);
	free(m->clusters);
	*m = (struct machine){ 0 };
}

const char *machine_alias(const struct machine *m, unsigned cluster)
{
	const char *former_id = m->clusters[cluster].former_id;
	for (unsigned i = 0; former_id && i < m->cluster_count; i++)
		if (text_equal(m->clusters[i].id, former_id) ||
		    (i < cluster && text_equal(m->clusters[i].former_id, former_id)))
			return NULL;
	return former_id;
}

bool machine_kernel_at_least(const struct machine *m, unsigned major, unsigned minor)
{
	return m->kernel[0] > major || (m->kernel[0] == major && m->kernel[1] >= minor);
}

struct online_set {
	bool *online;
	unsigned count;
};

static void mark_online(void *argument, unsigned cpu)
{
	struct online_set *set = argument;
	if (cpu < set->count)
		set->online[cpu] = true;
}

int machine_read_online(const struct machine *m, bool *online, struct error *err)
{
	char path[PATH_MAX];
	struct buffer list = { 0 };
	struct online_set set = { online, m->cpu_count };

	memset(online, 0, m->cpu_count * sizeof(*online));
	text_format(path, sizeof(path), "%s" CPU_DIR "/online", m->root);
	int rc = file_read(path, LIMIT_LIST_BYTES, &list, err);
	if (rc == 0 && !machine_parse_cpu_list(buffer_text(&list), mark_online, &set))
		rc = error_set(err, EINVAL, "%s does not hold a list of CPUs", path);
	buffer_free(&list);
	return rc;
}

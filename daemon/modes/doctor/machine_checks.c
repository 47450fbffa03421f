/* machine_checks.c: the checks of the kernel, its clock, PMU and limits, and of other tracers. */
#include <dirent.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "daemon/modes/doctor/cpu_tour.h"
#include "daemon/modes/doctor/exam.h"
#include "daemon/sources/perf/pmu.h"
#include "daemon/sources/source.h"
#include "daemon/system/machine/namespaces.h"
#include "daemon/system/tracefs/mount.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define CLOCK_STEPS 20
#define COARSE_STEP_NS (500 * NS_PER_US) /* no timer tick is shorter than twice this */
#define SPIN_ROUNDS 10000

/* For a capture of 16 events through perf. */
#define DESCRIPTORS_PER_CPU 16
#define SPARE_DESCRIPTORS 256
#define WANTED_LOCKED_BYTES ((size_t)1024 * 1024) /* for each CPU */

#define INSTANCES_NAMED 4

void examine_kernel(struct exam *e)
{
	const struct machine *machine = &e->daemon->machine;
	struct utsname system = { 0 };
	(void)uname(&system);
	if (machine_kernel_at_least(machine, 5, 10))
		exam_pass(e, "Linux %s on %s, %u CPU%s%s", system.release, system.machine,
			  machine->cpu_count, text_plural(machine->cpu_count),
			  machine->preempt_rt ? ", PREEMPT_RT" : "");
	else
		exam_warn(e, "some counters and features may be absent",
			  "Linux %s is older than any that Gavial is tested on; use 5.10 or later",
			  system.release);
}

/* The least, since a busy machine can only make a step look longer. */
static uint64_t clock_step_ns(void)
{
	uint64_t least_ns = UINT64_MAX;
	for (unsigned i = 0; i < CLOCK_STEPS; i++) {
		uint64_t from_ns = clock_now_ns(), to_ns;
		while ((to_ns = clock_now_ns()) == from_ns)
			;
		least_ns = to_ns - from_ns < least_ns ? to_ns - from_ns : least_ns;
	}
	return least_ns;
}

void examine_clock(struct exam *e)
{
	char source[64];
	struct timespec timer = { 0 };
	if (file_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource",
			   source, sizeof(source)) < 0)
		text_format(source, sizeof(source), "the clock");
	(void)clock_getres(CLOCK_MONOTONIC, &timer);
	uint64_t step_ns = clock_step_ns();

	if (in_shifted_time_namespace())
		exam_missing(e, "this time namespace shifts the clock away from the kernel's own; "
				"run gatord outside it");
	else if (step_ns >= COARSE_STEP_NS)
		exam_warn(e, "counts are exact, but anything shorter than a step cannot be timed",
			  "%s moves in steps of %" PRIu64 " us; enable the driver of the board's "
			  "timer, or take clocksource=jiffies off the kernel's command line",
			  source, step_ns / NS_PER_US);
	else if ((uint64_t)timer.tv_nsec >= COARSE_STEP_NS)
		exam_warn(e, "profiles get no more than one sample in that time",
			  "timers fire only every %" PRIu64 " us; build the kernel with "
			  "CONFIG_HIGH_RES_TIMERS, and do not boot it with highres=off",
			  (uint64_t)timer.tv_nsec / NS_PER_US);
	else
		exam_pass(e, "%s, in steps of %" PRIu64 " ns or less", source, step_ns);
}

/* False if it cannot be read, or is empty. */
static bool read_top_level(const struct exam *e, const char *file, char line[128])
{
	char path[PATH_MAX];
	return text_format(path, sizeof(path), "%s/%s", tracing_dir(e->tracing, NULL), file) &&
	       file_read_line(path, line, 128) == 0 && *line;
}

static bool is_switched_off(const struct exam *e, const char *file)
{
	char line[128];
	return read_top_level(e, file, line) && text_equal(line, "0");
}

void examine_markers(struct exam *e)
{
	const char *off = NULL;
	if (is_switched_off(e, "options/markers"))
		off = "options/markers";
	else if (!ftrace_can_copy_markers(e->tracing) && is_switched_off(e, "tracing_on"))
		off = "tracing_on";

	if (off)
		exam_missing(e, "the top level's %s is 0; run `echo 1 >%s/%s`", off,
			     tracing_dir(e->tracing, NULL), off);
	else
		exam_pass(e, "trace_marker is switched on");
}

/* Only their names are read: while a file of an instance is open, its owner cannot remove it. */
static void name_instances(const char *dir, struct error *out)
{
	char path[PATH_MAX];
	DIR *instances =
		text_format(path, sizeof(path), "%s/instances", dir) ? opendir(path) : NULL;
	if (!instances)
		return;

	unsigned count = 0;
	for (const struct dirent *entry; (entry = readdir(instances));)
		if (entry->d_name[0] != '.' && count++ < INSTANCES_NAMED)
			error_append(out, "%s%.64s", count > 1 ? ", " : "", entry->d_name);
	if (count > INSTANCES_NAMED)
		error_append(out, " and %u more", count - INSTANCES_NAMED);
	closedir(instances);
}

void examine_tracers(struct exam *e)
{
	static const char cost[] = "it slows the machine, and measured times include that";
	const char *dir = tracing_dir(e->tracing, NULL);
	char tracer[128], event[128];
	struct error instances = { "" };
	name_instances(dir, &instances);

	if (!read_top_level(e, "current_tracer", tracer))
		exam_skip(e, "the top level's current_tracer cannot be read");
	else if (!text_equal(tracer, "nop"))
		exam_warn(e, cost,
			  "the %s tracer is on; stop the tool that uses it, or run `echo nop "
			  ">%s/current_tracer`",
			  tracer, dir);
	else if (!is_switched_off(e, "tracing_on") && read_top_level(e, "set_event", event))
		exam_warn(e, cost,
			  "another tracer records events such as %s; stop it, or run `echo "
			  ">%s/set_event`",
			  event, dir);
	else if (*instances.text)
		exam_pass(e, "none at the top level; others' instances: %s", instances.text);
	else
		exam_pass(e, "nobody else uses ftrace");
}

void examine_limits(struct exam *e)
{
	const struct machine *machine = &e->daemon->machine;
	unsigned long long wanted_files =
		(unsigned long long)DESCRIPTORS_PER_CPU * machine->cpu_count + SPARE_DESCRIPTORS;
	size_t locked_bytes = perf_lockable_bytes(machine);
	struct rlimit files = { 0 };
	(void)getrlimit(RLIMIT_NOFILE, &files);

	if (files.rlim_max < wanted_files)
		exam_warn(
			e, "captures of many events or threads cannot start",
			"gatord may open only %llu files; start it after `ulimit -n %llu`, or more",
			(unsigned long long)files.rlim_max, wanted_files);
	else if (locked_bytes / machine->cpu_count < WANTED_LOCKED_BYTES)
		exam_warn(e, "perf's rings are small, so a burst of events is more likely lost",
			  "gatord may lock only %zu KiB of memory; run `sysctl "
			  "kernel.perf_event_mlock_kb=8192`, or raise `ulimit -l`",
			  locked_bytes / 1024);
	else if (locked_bytes == SIZE_MAX)
		exam_pass(e, "%llu open files, and perf rings of any size",
			  (unsigned long long)files.rlim_max);
	else
		exam_pass(e, "%llu open files, and %zu KiB for perf's rings",
			  (unsigned long long)files.rlim_max, locked_bytes / 1024);
}

struct cycle_counts {
	const struct exam *exam;
	struct pmus pmus;
	unsigned tried, counted;
	int rc; /* of the first CPU that did not count */
	struct error why;
};

/* The event is this thread's and not pinned, so it takes a counter from nobody. */
static int count_cycles(const struct exam *e, const struct pmu *pmu, unsigned cpu,
			struct error *err)
{
	struct perf_event_attr attr = pmu_attr(pmu, pmu->cycles_event);
	attr.exclude_kernel = e->perf_access < PERF_ACCESS_KERNEL;
	attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
	int fd = perf_open(&attr, 0, (int)cpu, -1);
	if (fd == -EACCES || fd == -EPERM)
		return perf_open_explain(&e->daemon->machine, &attr, 0, fd, err);
	if (fd < 0)
		return error_set(
			err, ENOENT, "the kernel has no PMU for CPU %u; %s", cpu,
			pmu->is_arm ? "it needs CONFIG_ARM_PMU and CONFIG_HW_PERF_EVENTS, and the "
				      "PMU in the device tree or ACPI. A virtual machine needs "
				      "one passed through"
				    : "a virtual machine needs one passed through, as with "
				      "QEMU's -cpu host. Otherwise `dmesg | grep -i perf` says "
				      "why");

	for (volatile unsigned i = 0; i < SPIN_ROUNDS;)
		i = i + 1;
	struct {
		uint64_t count, running_ns;
	} read_out = { 0 };
	bool is_read = read(fd, &read_out, sizeof(read_out)) == sizeof(read_out);
	close(fd);
	if (is_read && !read_out.running_ns)
		return error_set(err, EBUSY,
				 "every counter of CPU %u is in use; stop the other profiler", cpu);
	if (!read_out.count)
		return error_set(err, ENODATA,
				 "the PMU of CPU %u opens, but counts no cycles; have the firmware "
				 "or the hypervisor allow it to count",
				 cpu);
	return 0;
}

static void try_pmu(void *argument, unsigned cpu)
{
	struct cycle_counts *c = argument;
	for (size_t i = 0; i < c->pmus.list.count; i++) {
		if (!c->pmus.list.items[i].cpus[cpu])
			continue;
		int rc = count_cycles(c->exam, &c->pmus.list.items[i], cpu, c->rc ? NULL : &c->why);
		c->rc = c->rc ? c->rc : rc;
		c->tried++;
		c->counted += rc == 0;
	}
}

void examine_pmu(struct exam *e)
{
	if (e->perf_access == PERF_ACCESS_NONE) {
		exam_blame(e, EXAM_PERF);
		return;
	}

	const struct machine *machine = &e->daemon->machine;
	struct cycle_counts c = { .exam = e };
	struct cpu_tour tour = { .cpu_count = machine->cpu_count,
				 .visit = try_pmu,
				 .argument = &c };
	int rc = pmus_read(&c.pmus, machine, &c.why);
	if (rc == 0)
		rc = cpu_tour_prepare(&tour, &c.why);
	if (rc == 0)
		rc = cpu_tour_run(&tour, &c.why);
	pmus_free(&c.pmus);

	if (rc == 0 && c.rc == 0)
		exam_pass(e, "counts cycles on %u CPU%s", c.counted, text_plural(c.counted));
	else if (c.counted)
		exam_missing(e, "cycles are counted on only %u of %u CPUs, as %s", c.counted,
			     c.tried, c.why.text);
	else
		exam_refused(e, rc < 0 ? rc : c.rc, &c.why, NULL);
}

#include "daemon/sources/perf/access.h"

#include <limits.h>
#include <linux/capability.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "support/doctor_hint.h"
#include "support/file.h"
#include "support/text.h"

#ifndef CAP_PERFMON
#define CAP_PERFMON 38
#endif

static const struct {
	int paranoid;
	const char *what;
} levels[] = {
	[PERF_ACCESS_USER] = { 2, "using perf" },
	[PERF_ACCESS_KERNEL] = { 1, "seeing what happens in the kernel" },
	[PERF_ACCESS_MACHINE] = { 0, "watching the whole machine" },
	[PERF_ACCESS_FIELDS] = { -1, "reading the fields of a tracepoint" },
};

int perf_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd)
{
	/* The kernel writes to an attr whose size it refuses. */
	struct perf_event_attr copy = *attr;
	/*
	 * Hosts are told of this flag, as by Arm's gatord. But it makes an exiting thread write
	 * into the ring of every CPU, and a ring with two writers at once is corrupted or stalls.
	 */
	copy.inherit_stat = 0;
	long fd = syscall(SYS_perf_event_open, &copy, tid, cpu, group_fd, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? error_result(errno) : (int)fd;
}

int perf_query(int fd, unsigned long request, void *answer)
{
	return (int)syscall(SYS_ioctl, fd, request, answer);
}

struct perf_event_attr perf_attr(uint32_t type, uint64_t config)
{
	struct perf_event_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.size = sizeof(attr);
	attr.type = type;
	attr.config = config;
	attr.use_clockid = 1;
	attr.clockid = CLOCK_MONOTONIC_RAW;
	return attr;
}

struct perf_event_attr perf_attr_dummy(void)
{
	struct perf_event_attr attr = perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
	attr.exclude_kernel = 1;
	return attr;
}

bool process_has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capget, &header, data) == 0 &&
	       (data[CAP_TO_INDEX(capability)].effective >> (capability % 32) & 1);
}

int perf_paranoid_now(const struct machine *machine)
{
	int64_t level = machine->perf_paranoid;
	(void)file_read_i64("/proc/sys/kernel/perf_event_paranoid", &level);
	return (int)level;
}

static bool is_exempt(void)
{
	return process_has_capability(CAP_PERFMON) || process_has_capability(CAP_SYS_ADMIN);
}

static bool dummy_opens(bool in_kernel, pid_t tid, int cpu)
{
	struct perf_event_attr attr = perf_attr_dummy();
	attr.disabled = 1;
	attr.exclude_kernel = !in_kernel;

	int fd = perf_open(&attr, tid, cpu, -1);
	bool opened = fd >= 0;
	file_close(&fd);
	return opened;
}

enum perf_access perf_access_probe(const struct machine *machine)
{
	unsigned cpu = 0;
	(void)syscall(SYS_getcpu, &cpu, NULL, NULL);

	if (dummy_opens(true, -1, (int)cpu))
		return perf_paranoid_now(machine) < 0 || is_exempt() ? PERF_ACCESS_FIELDS
								     : PERF_ACCESS_MACHINE;
	if (dummy_opens(true, 0, -1))
		return PERF_ACCESS_KERNEL;
	return dummy_opens(false, 0, -1) ? PERF_ACCESS_USER : PERF_ACCESS_NONE;
}

bool perf_hides_kernel(enum perf_access access, const char *tracepoint)
{
	return access < PERF_ACCESS_KERNEL && text_starts_with(tracepoint, "syscalls/");
}

int perf_access_explain(const struct machine *machine, enum perf_access needed, struct error *err)
{
	const char *what = levels[needed].what;
	int level = levels[needed].paranoid;
	int paranoid = perf_paranoid_now(machine);

	if (paranoid == INT_MAX)
		return error_set(
			err, EACCES,
			"this kernel has no perf; build it with CONFIG_PERF_EVENTS" DOCTOR_HINT);
	if (paranoid <= level || is_exempt())
		return error_set(err, EACCES,
				 "%s is forbidden by a container, a security module or kernel "
				 "lockdown; a container needs CAP_PERFMON and a seccomp profile "
				 "that allows perf_event_open" DOCTOR_HINT,
				 what);
	return error_set(err, EACCES,
			 "%s needs kernel.perf_event_paranoid at %d or lower, and it is %d; run "
			 "as root or with CAP_PERFMON, or use `sysctl "
			 "kernel.perf_event_paranoid=%d`" DOCTOR_HINT,
			 what, level, paranoid, level);
}

/* The kernel waives the rule on fields for the system calls of one's own threads. */
static enum perf_access access_needed(const struct perf_event_attr *attr, pid_t tid)
{
	bool has_fields =
		attr->type == PERF_TYPE_TRACEPOINT && (attr->sample_type & PERF_SAMPLE_RAW);

	if (has_fields && (tid < 0 || !attr->exclude_kernel))
		return PERF_ACCESS_FIELDS;
	if (tid < 0)
		return PERF_ACCESS_MACHINE;
	return attr->exclude_kernel ? PERF_ACCESS_USER : PERF_ACCESS_KERNEL;
}

static int explain_refusal(const struct machine *machine, const struct perf_event_attr *attr,
			   pid_t tid, struct error *err)
{
	enum perf_access needed = access_needed(attr, tid);

	if (perf_access_probe(machine) < needed)
		return perf_access_explain(machine, needed, err);
	if (tid > 0 && !dummy_opens(false, tid, -1))
		return error_set(err, EACCES,
				 "thread %d belongs to another user or is set-user-ID; run as "
				 "root, or with CAP_PERFMON or CAP_SYS_PTRACE",
				 (int)tid);
	return error_set(err, EACCES,
			 "the kernel does not let perf use this event, perhaps because of lockdown "
			 "or a security module" DOCTOR_HINT);
}

int perf_open_explain(const struct machine *machine, const struct perf_event_attr *attr, pid_t tid,
		      int code, struct error *err)
{
	bool on_pmu = perf_attr_uses_pmu(attr);

	if (code == -EACCES || code == -EPERM || code == -ENOSYS)
		return explain_refusal(machine, attr, tid, err);
	if (!machine_kernel_at_least(machine, 4, 3))
		return error_set(err, -code, "collecting through perf needs Linux 4.3 or later");
	if (on_pmu && code == -EOPNOTSUPP)
		return error_set(err, -code,
				 "the PMU cannot sample, or cannot leave the kernel out; try it "
				 "without a count, or with -k no");
	if (on_pmu && (code == -ENOENT || code == -EINVAL))
		return error_set(err, -code, "the PMU lacks this event, or has no counter free");
	return error_errno(err, -code, "perf_event_open failed");
}

/* Each user has an allowance for each online CPU; what exceeds it counts as locked memory. */
size_t perf_lockable_bytes(const struct machine *machine)
{
	struct rlimit limit;
	if (perf_paranoid_now(machine) < 0 || process_has_capability(CAP_IPC_LOCK) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur >= SIZE_MAX / 2)
		return SIZE_MAX;

	int64_t allowance_kb = 0;
	(void)file_read_i64("/proc/sys/kernel/perf_event_mlock_kb", &allowance_kb);
	uint64_t bytes = (uint64_t)allowance_kb * 1024 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) +
			 limit.rlim_cur;
	return bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX;
}

/* access_checks.c: the checks of what this process may use: rights, lockdown, tracefs and perf. */
#include <linux/capability.h>
#include <stdio.h>
#include <sys/statvfs.h>

#include "daemon/modes/doctor/exam.h"
#include "daemon/system/machine/namespaces.h"
#include "daemon/system/tracefs/mount.h"
#include "protocol/documents/session.h"
#include "support/file.h"
#include "support/kallsyms.h"
#include "support/text.h"

#define LIMIT_COMMAND_LINE_BYTES 65536

void examine_rights(struct exam *e)
{
	e->is_privileged = geteuid() == 0 && in_initial_user_namespace() &&
			   process_has_capability(CAP_SYS_ADMIN);
	if (geteuid() != 0)
		exam_pass(e, "gatord runs as uid %u, not as root", (unsigned)geteuid());
	else if (!in_initial_user_namespace())
		exam_pass(e, "gatord is root only inside a user namespace");
	else
		exam_pass(e, "gatord runs as root%s",
			  e->is_privileged ? "" : ", but without CAP_SYS_ADMIN");
}

void examine_refusals(struct exam *e)
{
	struct doctor_check *rights = &e->checks[EXAM_RIGHTS];
	if (rights->status == DOCTOR_OK)
		return;

	rights->advice =
		geteuid() == 0
			? "run gatord as root outside the container, or give it CAP_SYS_ADMIN, "
			  "CAP_PERFMON and CAP_SYSLOG, and a seccomp profile that allows "
			  "perf_event_open and bpf"
			: "run gatord as root: with sudo here; through ssh as root, or with "
			  "GAVIAL_SSH_GATORD='sudo -n gatord'; on Android after `adb root`";
	if (geteuid() != 0 && *e->root_commands.text)
		rights->advice = arena_printf(
			&e->arena,
			"%s. Or, where users may watch each other, have root run %s, which allows "
			"all but ftrace, probes and BPF",
			rights->advice, e->root_commands.text);
}

static bool was_booted_with(const char *parameter)
{
	struct buffer line = { 0 };
	(void)file_read("/proc/cmdline", LIMIT_COMMAND_LINE_BYTES, &line, NULL);
	bool found = strstr(buffer_text(&line), parameter);
	buffer_free(&line);
	return found;
}

void examine_lockdown(struct exam *e)
{
	if (!mount_is_locked_down())
		exam_pass(e, "none that forbids tracing");
	else if (was_booted_with("lockdown=confidentiality"))
		exam_missing(e,
			     "the kernel is locked down; boot it with lockdown=integrity in place "
			     "of lockdown=confidentiality");
	else
		exam_missing(
			e, "the kernel is locked down; boot it with lockdown=integrity, and let "
			   "nothing write \"confidentiality\" to /sys/kernel/security/lockdown. If "
			   "it stays locked, switch Secure Boot off, or build it without "
			   "CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY");
}

void examine_container(struct exam *e)
{
	if (in_initial_pid_namespace())
		exam_pass(e, "gatord sees every process");
	else
		exam_warn(e,
			  "processes outside it have no names, and only perf can follow a command",
			  "gatord runs in a pid namespace; run it outside, or let the container "
			  "share the machine's process ids, as with --pid=host");
}

static const char *remount_command(struct exam *e, const char *dir)
{
	return arena_printf(&e->arena, "mount -o remount,mode=750,gid=%u %s", (unsigned)getegid(),
			    dir);
}

void examine_tracefs(struct exam *e)
{
	char dir[PATH_MAX] = "";
	const struct format *format;
	struct error why;

	int rc = mount_find(dir, &why);
	if (rc == -EPERM)
		exam_blame(e, EXAM_LOCKDOWN);
	else if (rc == -ENOENT && geteuid() != 0)
		exam_missing(e,
			     "tracefs is not mounted; run gatord as root, which mounts it for "
			     "itself, or have root run `" MOUNT_COMMAND "` and `%s`",
			     remount_command(e, MOUNT_USUAL_DIR));
	else if (rc < 0 || (rc = formats_find(tracing_formats(e->tracing), "sched/sched_switch",
					      &format, &why)) < 0)
		exam_refused(e, rc, &why, remount_command(e, dir));
	else
		exam_pass(e, "mounted at %s", dir);
}

void examine_syscalls(struct exam *e)
{
	const struct format *format;
	struct error why;

	int rc = formats_find(tracing_formats(e->tracing), "syscalls/sys_enter_close", &format,
			      &why);
	if (rc == -ENOENT)
		exam_missing(e, "there are no syscalls/ tracepoints; build the kernel with "
				"CONFIG_FTRACE_SYSCALLS");
	else if (rc < 0)
		exam_refused(e, rc, &why, NULL);
	else
		exam_pass(e, "each system call has its tracepoints");
}

void examine_ftrace(struct exam *e)
{
	struct error why;
	const char *dir = tracing_dir(e->tracing, NULL);
	struct statvfs status;
	if (tracing_can_use_ftrace(e->tracing, &why))
		exam_pass(e, "gatord may make trace instances");
	else if (dir && statvfs(dir, &status) == 0 && (status.f_flag & ST_RDONLY))
		exam_missing(e, "tracefs is read-only; run `mount -o remount,rw %s`", dir);
	else
		exam_refused(e, -EACCES, &why, NULL);
}

void examine_perf(struct exam *e)
{
	const struct machine *machine = &e->daemon->machine;
	int paranoid = perf_paranoid_now(machine);
	struct error why;

	if (e->perf_access == PERF_ACCESS_FIELDS) {
		exam_pass(e, "may watch the whole machine; kernel.perf_event_paranoid is %d",
			  paranoid);
		return;
	}
	int rc = perf_access_explain(machine, PERF_ACCESS_FIELDS, &why);
	if (paranoid == INT_MAX || paranoid < 0)
		exam_missing(e, "%s", why.text);
	else
		exam_refused(e, rc, &why, "sysctl kernel.perf_event_paranoid=-1");
}

/* The kernel lowers the limit by itself when its samples take too long. */
void examine_sampling(struct exam *e)
{
	int64_t limit_hz = 0;
	if (e->perf_access == PERF_ACCESS_NONE)
		exam_blame(e, EXAM_PERF);
	else if (file_read_i64("/proc/sys/kernel/perf_event_max_sample_rate", &limit_hz) < 0)
		exam_skip(e, "kernel.perf_event_max_sample_rate cannot be read");
	else if (limit_hz < session_rate_hz(SESSION_RATE_NORMAL))
		exam_warn(e, "profiles at the normal rate are throttled, and so incomplete",
			  "perf may take only %lld samples a second; run `sysctl "
			  "kernel.perf_event_max_sample_rate=100000`, or record with -r low",
			  (long long)limit_hz);
	else
		exam_pass(e, "up to %lld samples a second%s", (long long)limit_hz,
			  limit_hz < session_rate_hz(SESSION_RATE_HIGH) ? ", too few for -r high"
									: "");
}

/* The kernel hides every address or none. */
static int read_first_function(FILE *kallsyms, struct error *err)
{
	char line[1024];
	struct kallsyms_function function = { 0 };
	while (fgets(line, sizeof(line), kallsyms) && !kallsyms_read_function(line, &function))
		;
	return function.address ? 0
				: error_set(err, EACCES,
					    "/proc/kallsyms hides its addresses; give gatord "
					    "CAP_SYSLOG");
}

void examine_kallsyms(struct exam *e)
{
	struct error why;
	int64_t restriction = 0;
	(void)file_read_i64("/proc/sys/kernel/kptr_restrict", &restriction);

	FILE *kallsyms = fopen("/proc/kallsyms", "re");
	int rc = kallsyms ? read_first_function(kallsyms, &why)
			  : error_errno(&why, errno, "cannot read /proc/kallsyms");
	if (kallsyms)
		fclose(kallsyms);

	if (rc == 0)
		exam_pass(e, "shows the kernel's addresses");
	else if (rc == -ENOENT)
		exam_missing(e,
			     "there is no /proc/kallsyms; build the kernel with CONFIG_KALLSYMS");
	else if (restriction > 1)
		exam_missing(e,
			     "/proc/kallsyms hides its addresses even from root; run `sysctl "
			     "kernel.kptr_restrict=%d`",
			     e->is_privileged);
	else if (e->is_privileged)
		exam_missing(e, "%s", why.text);
	else
		exam_refused(e, rc, &why, restriction ? "sysctl kernel.kptr_restrict=0" : NULL);
}

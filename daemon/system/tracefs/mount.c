#include "daemon/system/tracefs/mount.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/doctor_hint.h"
#include "support/file.h"
#include "support/text.h"

#define LIMIT_FILESYSTEMS_BYTES 65536

#define LOCKED_DOWN                                                                   \
	"; the kernel is locked down, which forbids ftrace and probes: boot it with " \
	"lockdown=integrity"

/* The best mount so far. */
struct mount_choice {
	enum {
		NOT_FOUND,
		REFUSED,
		READ_ONLY,
		WRITABLE
	} rank;
	int code; /* 0, or the errno of looking into it */
	char *dir;
};

/* Opens a folder, since access() would leave the caller's capabilities out of account. */
static void consider(struct mount_choice *best, const char *dir)
{
	char events[PATH_MAX];
	if (!text_format(events, sizeof(events), "%s/events/.", dir))
		return;

	struct mount_choice found = { .dir = best->dir };
	struct statvfs status;
	int fd = open(events, O_PATH | O_CLOEXEC);
	if (fd < 0) {
		/* There it is debugfs that refuses, and the cure is a mount of its own. */
		found.code = errno;
		found.rank = errno == ENOENT || text_ends_with(dir, "/debug/tracing") ? NOT_FOUND
										      : REFUSED;
	} else {
		bool read_only = fstatvfs(fd, &status) == 0 && (status.f_flag & ST_RDONLY);
		found.rank = read_only ? READ_ONLY : WRITABLE;
		close(fd);
	}
	if (found.rank > best->rank) {
		*best = found;
		text_format(best->dir, PATH_MAX, "%s", dir);
	}
}

static void search_mounts(struct mount_choice *best, const char *type, const char *below)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char text[2 * PATH_MAX];

	while (mounts && best->rank != WRITABLE &&
	       getmntent_r(mounts, &entry, text, sizeof(text))) {
		char candidate[PATH_MAX];
		if (strcmp(entry.mnt_type, type) == 0 &&
		    text_format(candidate, sizeof(candidate), "%s%s", entry.mnt_dir, below))
			consider(best, candidate);
	}
	if (mounts)
		endmntent(mounts);
}

static bool kernel_lacks_tracefs(void)
{
	struct buffer types = { 0 };
	bool lacks = file_read("/proc/filesystems", LIMIT_FILESYSTEMS_BYTES, &types, NULL) == 0 &&
		     !strstr(buffer_text(&types), "\ttracefs\n");
	buffer_free(&types);
	return lacks;
}

int mount_find(char dir[PATH_MAX], struct error *err)
{
	struct mount_choice best = { .code = ENOENT, .dir = dir };
	search_mounts(&best, "tracefs", "");
	search_mounts(&best, "debugfs", "/tracing");

	int code = best.code;
	if (code == 0)
		return 0;
	if (code != ENOENT)
		return mount_explain(error_errno(err, code, "cannot read tracefs at %s", dir), err);

	if (kernel_lacks_tracefs())
		return error_set(
			err, ENODEV,
			"this kernel has no tracefs; build it with CONFIG_FTRACE and "
			"CONFIG_FTRACE_SYSCALLS, which select CONFIG_EVENT_TRACING" DOCTOR_HINT);
	/* A kernel that boots so leaves tracefs empty. */
	if (mount_is_locked_down())
		return error_set(err, EPERM, "tracefs cannot be used" LOCKED_DOWN DOCTOR_HINT);
	if (access(MOUNT_USUAL_DIR, F_OK) < 0)
		return error_set(err, ENODEV,
				 "there is no " MOUNT_USUAL_DIR
				 "; mount sysfs, and in a container the "
				 "host's tracefs too" DOCTOR_HINT);
	return error_set(
		err, ENOENT,
		"tracefs is not mounted, and mounting it needs CAP_SYS_ADMIN; run gatord as "
		"root outside a container, or first run `" MOUNT_COMMAND "`" DOCTOR_HINT);
}

int mount_privately(struct error *err)
{
	/* As a slave, the namespace still sees later mounts, and passes none of its own back. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
	    mount("nodev", MOUNT_USUAL_DIR, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return error_errno(err, errno, "cannot mount tracefs on " MOUNT_USUAL_DIR);
	return 0;
}

/* No event can have neither a thread nor a CPU, so nothing is opened. */
static bool perf_forbids(uint64_t sample_type)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.sample_type = sample_type,
					.exclude_kernel = 1,
					.sample_regs_intr = 1 };
	return syscall(SYS_perf_event_open, &attr, -1, -1, -1, 0) < 0 && errno == EPERM;
}

/* Few boards mount securityfs. The same level also keeps the interrupted registers from perf. */
bool mount_is_locked_down(void)
{
	char modes[128];
	if (file_read_line("/sys/kernel/security/lockdown", modes, sizeof(modes)) == 0)
		return strstr(modes, "[confidentiality]");
	return perf_forbids(PERF_SAMPLE_REGS_INTR) && !perf_forbids(0);
}

int mount_explain(int rc, struct error *err)
{
	if (rc == -EPERM && mount_is_locked_down())
		error_append(err, LOCKED_DOWN);
	else if (rc == -EROFS)
		error_append(err, "; mount tracefs read-write");
	else if ((rc == -EACCES || rc == -EPERM) && geteuid() != 0)
		error_append(err, "; run gatord as root, or give your group access to tracefs "
				  "(mount -o remount,mode=750,gid=GROUP " MOUNT_USUAL_DIR ")");
	else if (rc == -EACCES || rc == -EPERM)
		error_append(err, "; root was refused too, so look for kernel lockdown, a security "
				  "module or a container's limits");
	else
		return rc;
	error_append(err, DOCTOR_HINT);
	return -EACCES;
}

int mount_append(const char *dir, const char *file, const char *line)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s", dir, file);
	int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
	if (fd < 0)
		return error_result(errno);

	int rc = file_write_all(fd, line, strlen(line));
	close(fd);
	return rc;
}

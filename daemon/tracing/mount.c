#include "daemon/tracing/mount.h"

#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include <tracefs.h>

#include "support/file.h"
#include "support/text.h"

#define USUAL_DIR "/sys/kernel/tracing"

/* Returns 0 or an errno. */
static int try_dir(const char *dir)
{
	char events[PATH_MAX];
	if (!text_format(events, sizeof(events), "%s/events", dir))
		return ENAMETOOLONG;
	return eaccess(events, X_OK) == 0 ? 0 : errno;
}

/* Returns 0 with dir set, or an errno, with dir set to a mount that refused us, if any did. */
static int search_mounts(const char *type, const char *below, char dir[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	char text[2 * PATH_MAX];
	int result = ENOENT;

	while (mounts && result != 0 && getmntent_r(mounts, &entry, text, sizeof(text))) {
		char candidate[PATH_MAX];
		if (strcmp(entry.mnt_type, type) != 0 ||
		    !text_format(candidate, sizeof(candidate), "%s%s", entry.mnt_dir, below))
			continue;

		int code = try_dir(candidate);
		if (code != ENOENT) {
			result = code;
			memcpy(dir, candidate, PATH_MAX);
		}
	}
	if (mounts)
		endmntent(mounts);
	return result;
}

int mount_find(char dir[PATH_MAX], struct error *err)
{
	int code = search_mounts("tracefs", "", dir);
	if (code == ENOENT)
		code = search_mounts("debugfs", "/tracing", dir);
	if (code == 0)
		return 0;
	if (code != ENOENT)
		return mount_explain(error_errno(err, code, "cannot read tracefs at %s", dir), err);

	if (access(USUAL_DIR, F_OK) < 0)
		return error_set(err, EACCES,
				 "there is no " USUAL_DIR ": the kernel needs CONFIG_FTRACE, and a "
				 "container needs the host's tracefs mounted in it");
	return error_set(
		err, EACCES,
		"tracefs is not mounted, and mounting it needs CAP_SYS_ADMIN; run gatord as "
		"root outside a container, or first run: mount -t tracefs nodev " USUAL_DIR);
}

int mount_privately(struct error *err)
{
	/* As a slave, the namespace still sees later mounts, and passes none of its own back. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0 ||
	    mount("nodev", USUAL_DIR, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) < 0)
		return error_errno(err, errno, "cannot mount tracefs on " USUAL_DIR);
	return 0;
}

bool mount_is_locked_down(void)
{
	char modes[128];
	return file_read_line("/sys/kernel/security/lockdown", modes, sizeof(modes)) == 0 &&
	       strstr(modes, "[confidentiality]");
}

int mount_explain(int rc, struct error *err)
{
	if (rc == -EPERM && mount_is_locked_down())
		error_append(err, "; the kernel is locked down, which forbids ftrace and probes: "
				  "boot it with "
				  "lockdown=integrity or lockdown=none");
	else if (rc == -EROFS)
		error_append(err, "; mount tracefs read-write");
	else if ((rc == -EACCES || rc == -EPERM) && geteuid() != 0)
		error_append(err, "; run gatord as root, or give your group access to tracefs "
				  "(mount -o remount,mode=750,gid=GROUP " USUAL_DIR ")");
	else if (rc == -EACCES || rc == -EPERM)
		error_append(err, "; root was refused too, so look for kernel lockdown, a security "
				  "module or a container's limits");
	else
		return rc;
	return -EACCES;
}

int mount_append(const char *dir, const char *file, const char *line)
{
	struct tracefs_instance *top = tracefs_instance_alloc(dir, NULL);
	if (!top)
		return -ENOENT;

	int rc = tracefs_instance_file_append(top, file, line) < 0 ? error_result(errno) : 0;
	tracefs_instance_free(top);
	return rc;
}

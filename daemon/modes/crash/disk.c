#include "daemon/modes/crash/disk.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "protocol/folder_stage.h"
#include "support/file.h"
#include "support/text.h"

/* EINVAL means that the file system cannot sync a folder. */
int disk_sync(const char *folder, struct error *err)
{
	int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int rc = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL)
			 ? 0
			 : error_errno(err, errno, "cannot write in %s", folder);
	file_close(&fd);
	return rc;
}

static int sync_parent(const char *path, struct error *err)
{
	char copy[PATH_MAX];
	text_format(copy, sizeof(copy), "%s", path);
	return disk_sync(dirname(copy), err);
}

int disk_make(const char *path, struct error *err)
{
	if (mkdir(path, 0700) == 0)
		return sync_parent(path, err);
	return errno == EEXIST ? 0 : error_errno(err, errno, "cannot create %s", path);
}

int disk_move(const char *from, const char *to, struct error *err)
{
	int rc = disk_remove(to, err);
	if (rc == 0 && rename(from, to) < 0)
		rc = error_errno(err, errno, "cannot rename %s", from);
	return rc < 0 ? rc : sync_parent(to, err);
}

int disk_remove(const char *path, struct error *err)
{
	int rc = stage_remove_tree(path);
	return rc < 0 ? error_errno(err, -rc, "cannot remove %s", path) : sync_parent(path, err);
}

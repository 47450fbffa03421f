#include "daemon/system/tracefs/owner.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/file.h"
#include "support/text.h"

int owner_open_lock_file(const char *dir)
{
	char path[PATH_MAX];
	return text_format(path, sizeof(path), "%s/README", dir) ? open(path, O_RDONLY | O_CLOEXEC)
								 : -1;
}

int owner_lock(const char *dir)
{
	struct flock lock = { .l_type = F_RDLCK, .l_start = getpid(), .l_len = 1 };
	int fd = owner_open_lock_file(dir);
	if (fd >= 0 && fcntl(fd, F_OFD_SETLK, &lock) < 0)
		file_close(&fd);
	return fd;
}

static bool is_locked(const char *dir, long pid)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = pid, .l_len = 1 };
	int fd = owner_open_lock_file(dir);
	bool locked = fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	file_close(&fd);
	return locked;
}

/* Gavial 0.1.0 takes no lock. */
static bool is_daemon(long pid)
{
	char path[64];
	char stat[512];
	text_format(path, sizeof(path), "/proc/%ld/stat", pid);
	if (pid == getpid() || file_read_line(path, stat, sizeof(stat)) < 0)
		return false;

	const char *after_name = strrchr(stat, ')');
	return after_name && !text_starts_with(after_name, ") Z") && strstr(stat, " (gator");
}

bool owner_lives(const char *dir, const char *digits)
{
	char *end;
	long pid = strtol(digits, &end, 10);
	bool is_foreign_name = end == digits;
	return is_foreign_name || is_locked(dir, pid) || is_daemon(pid);
}

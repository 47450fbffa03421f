#include "daemon/modes/crash/rescue.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>

#include "daemon/modes/crash/disk.h"
#include "support/file.h"
#include "support/text.h"

#define UNFINISHED ".part"
#define RING_LIMIT_BYTES (1U << 30)

/*
 * The pages that wait for the disk are at most this share of those still in the ring. A second
 * crash then costs few, and old ones, and yet there are only some dozens of waits.
 */
#define UNSYNCED_SHARE 8

static void name_file(char path[PATH_MAX], const char *dir, unsigned cpu, const char *suffix)
{
	text_format(path, PATH_MAX, "%s/cpu%u%s", dir, cpu, suffix);
}

static int check_room(const struct reserved *r, const char *dir, struct error *err)
{
	uint64_t needed = 0;
	for (unsigned cpu = 0; cpu < r->machine->cpu_count; cpu++) {
		uint64_t bytes;
		int rc = reserved_count_bytes(r, cpu, &bytes, err);
		if (rc < 0)
			return rc;
		/* A page may be half empty, and the file system needs blocks of its own. */
		needed += bytes ? 2 * bytes + 4 * (uint64_t)getpagesize() : 0;
	}

	struct statvfs disk;
	if (statvfs(dir, &disk) < 0)
		return error_errno(err, errno, "cannot look at %s", dir);
	if (disk.f_blocks && (uint64_t)disk.f_bfree * disk.f_frsize < needed)
		return error_set(err, ENOSPC, "%s lacks the %" PRIu64 " kB that they may need", dir,
				 needed / 1000);
	return 0;
}

/* Returns the descriptor, at the file's end; or -1 and errno. */
static int open_unfinished(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0 || errno != EEXIST)
		return fd;

	fd = open(path, O_WRONLY | O_CLOEXEC);
	off_t whole = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
	if (whole < 0) {
		file_close(&fd);
		return -1;
	}
	whole -= whole % getpagesize();
	if (ftruncate(fd, whole) < 0 || ftruncate(fd, whole + getpagesize()) < 0 ||
	    lseek(fd, 0, SEEK_END) < 0)
		file_close(&fd);
	return fd;
}

static int move_pages(int ring_fd, int file_fd, uint64_t ring_bytes)
{
	size_t page_bytes = (size_t)getpagesize();
	uint8_t *page = malloc(page_bytes);
	uint64_t unsynced = 0;
	int rc = page ? 0 : -ENOMEM;

	while (rc == 0) {
		ssize_t got = read(ring_fd, page, page_bytes);
		if (got <= 0) {
			/* ENODEV is a CPU that has not been online in this boot. */
			rc = got == 0 || errno == EAGAIN || errno == ENODEV ? 0 : -errno;
			break;
		}
		rc = file_write_all(file_fd, page, (size_t)got);
		ring_bytes -= ring_bytes < page_bytes ? ring_bytes : page_bytes;
		unsynced += page_bytes;
		if (rc == 0 && unsynced * UNSYNCED_SHARE >= ring_bytes) {
			rc = fdatasync(file_fd) < 0 ? -errno : 0;
			unsynced = 0;
		}
	}
	free(page);
	return rc == 0 && fdatasync(file_fd) < 0 ? -errno : rc;
}

static int rescue_ring(const struct reserved *r, const char *dir, unsigned cpu, struct error *err)
{
	char path[PATH_MAX], unfinished[PATH_MAX];
	name_file(path, dir, cpu, "");
	name_file(unfinished, dir, cpu, UNFINISHED);
	if (access(path, F_OK) == 0)
		return 1;

	uint64_t bytes;
	int rc = reserved_count_bytes(r, cpu, &bytes, err);
	if (rc < 0 || (!bytes && access(unfinished, F_OK) < 0))
		return rc;
	int ring_fd = reserved_open_ring(r, cpu, err);
	if (ring_fd < 0)
		return ring_fd;

	int file_fd = open_unfinished(unfinished);
	rc = file_fd < 0 ? error_errno(err, errno, "cannot write %s", unfinished)
			 : disk_sync(dir, err);
	if (rc == 0) {
		int code = -move_pages(ring_fd, file_fd, bytes);
		if (code || rename(unfinished, path) < 0)
			rc = error_errno(err, code ? code : errno, "cannot write %s", path);
	}
	file_close(&file_fd);
	close(ring_fd);
	return rc < 0 ? rc : 1;
}

int rescue_pages(const struct reserved *r, const char *dir, struct error *err)
{
	bool any = false;
	int rc = check_room(r, dir, err);
	if (rc == 0)
		rc = instance_write(r->instance, "tracing_on", "0", err);
	for (unsigned cpu = 0; rc >= 0 && cpu < r->machine->cpu_count; cpu++) {
		rc = rescue_ring(r, dir, cpu, err);
		any |= rc > 0;
	}
	if (rc >= 0 && any)
		rc = disk_sync(dir, err);
	return rc < 0 ? rc : any;
}

int rescue_read(const char *dir, unsigned cpu, struct buffer *pages, struct error *err)
{
	char path[PATH_MAX];
	name_file(path, dir, cpu, "");
	int rc = file_read(path, RING_LIMIT_BYTES, pages, err);
	return rc == -ENOENT ? 0 : rc;
}

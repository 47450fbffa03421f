#include "support/file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/text.h"

#define READ_BYTES 16384

static int read_rest(int fd, size_t limit_bytes, struct buffer *out)
{
	for (size_t total = 0; total <= limit_bytes;) {
		uint8_t *room = buffer_room(out, READ_BYTES);
		if (!room)
			return -ENOMEM;

		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, READ_BYTES));
		if (got <= 0)
			return got < 0 ? -errno : 0;
		out->length += (size_t)got;
		total += (size_t)got;
	}
	return -EFBIG;
}

int file_read(const char *path, size_t limit_bytes, struct buffer *out, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, errno, "cannot open %s", path);

	int rc = read_rest(fd, limit_bytes, out);
	close(fd);
	if (rc == -EFBIG)
		return error_set(err, EFBIG, "%s is larger than the limit of %zu bytes", path,
				 limit_bytes);
	return rc < 0 ? error_errno(err, -rc, "cannot read %s", path) : 0;
}

int file_read_line(const char *path, char *line, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_result(errno);

	ssize_t got = TEMP_FAILURE_RETRY(read(fd, line, size - 1));
	int rc = got < 0 ? error_result(errno) : 0;
	close(fd);
	line[got < 0 ? 0 : got] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return rc;
}

int file_read_i64(const char *path, int64_t *value)
{
	char line[64];
	int rc = file_read_line(path, line, sizeof(line));
	if (rc < 0)
		return rc;
	return text_to_i64(line, value) ? 0 : -EINVAL;
}

int file_write_all(int fd, const void *bytes, size_t length)
{
	for (const uint8_t *next = bytes; length;) {
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, next, length));
		if (written < 0)
			return error_result(errno);
		next += written;
		length -= (size_t)written;
	}
	return 0;
}

bool file_await_room(int fd, int timeout_ms)
{
	struct pollfd wait = { .fd = fd, .events = POLLOUT };
	return TEMP_FAILURE_RETRY(poll(&wait, 1, timeout_ms)) != 0;
}

/* O_NONBLOCK is no way to do this: the flag is shared with whoever else has the stream. */
int file_write_unless_stalled(int fd, const void *bytes, size_t length, int patience_ms)
{
	int rc = 0;
	for (size_t done = 0; rc == 0 && done < length; done += PIPE_BUF) {
		size_t size = length - done < PIPE_BUF ? length - done : PIPE_BUF;
		rc = file_await_room(fd, patience_ms)
			     ? file_write_all(fd, (const uint8_t *)bytes + done, size)
			     : -ETIMEDOUT;
	}
	return rc;
}

void file_make_unwritable(int fd)
{
	int null_fd = open("/dev/null", O_RDONLY);
	if (null_fd >= 0 && null_fd != fd) {
		dup2(null_fd, fd);
		close(null_fd);
	}
}

void file_fill_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			file_make_unwritable(fd);
}

int file_replace(const char *path, const void *bytes, size_t length, struct error *err)
{
	char temporary[PATH_MAX];
	if (!text_format(temporary, sizeof(temporary), "%s.XXXXXX", path))
		return error_errno(err, ENAMETOOLONG, "cannot write %s", path);

	int fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, errno, "cannot write %s", path);

	struct stat old;
	mode_t mode = stat(path, &old) == 0 ? old.st_mode & 0777 : 0644;
	/* Some file systems, such as FAT, have no modes; the content matters more. */
	(void)fchmod(fd, mode);

	int rc = file_write_all(fd, bytes, length);
	if (rc == 0 && (fsync(fd) < 0 || rename(temporary, path) < 0))
		rc = error_result(errno);
	close(fd);
	if (rc < 0) {
		unlink(temporary);
		return error_errno(err, -rc, "cannot write %s", path);
	}
	return 0;
}

void file_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

bool file_leave_stdio(void)
{
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	bool left = null_fd >= 0 && dup2(null_fd, STDIN_FILENO) >= 0 &&
		    dup2(STDERR_FILENO, STDOUT_FILENO) >= 0;
	file_close(&null_fd);
	return left;
}

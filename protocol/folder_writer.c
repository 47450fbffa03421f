#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/folder.h"
#include "protocol/frame.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define BATCH_BYTES (256U << 10)
#define COPY_BYTES 65536
#define STAGE_PREFIX ".gavial-new-"
#define MAX_OPEN_FOLDERS 16

/* Streamline reuses this folder without reading the data again, so it goes with the old data. */
#define STREAMLINE_DATABASE "db"

/* What is deleted of an earlier capture. captured.xml is first: without it nothing is read. */
static const char *const capture_files[] = {
	FOLDER_CAPTURED, FOLDER_SIDE,	 FOLDER_DATA, FOLDER_COUNTERS,
	FOLDER_EVENTS,	 FOLDER_SESSION, FOLDER_LOG,  FOLDER_PAGE,
};

struct output {
	int fd;
	struct buffer pending;
};

struct folder_writer {
	char path[PATH_MAX];
	char stage[PATH_MAX]; /* empty once published */
	bool replaces;	      /* path exists, and the stage is inside it */
	int dir_fd;	      /* the stage, and later the final folder */

	struct output data;
	struct output side;
	uint64_t data_bytes; /* written and pending */
	uint64_t side_bytes;

	int failure;
	struct error failure_text;
};

static int final_path(char *out, size_t size, const char *path, struct error *err)
{
	size_t length = strlen(path);
	while (length && path[length - 1] == '/')
		length--;
	if (!length)
		return error_set(err, EINVAL, "\"%s\" is no name for a capture folder", path);

	if (length + sizeof(FOLDER_SUFFIX) > size)
		return error_errno(err, ENAMETOOLONG, "cannot create %s", path);
	text_format(out, size, "%.*s", (int)length, path);
	if (!text_ends_with(out, FOLDER_SUFFIX))
		text_format(out + length, size - length, "%s", FOLDER_SUFFIX);
	return 0;
}

static bool is_dot_entry(const char *name)
{
	return !strcmp(name, ".") || !strcmp(name, "..");
}

/* A stage left by a killed run does not make a folder someone else's. */
static bool is_capture_or_empty(DIR *dir)
{
	bool empty = true;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		if (!strcmp(entry->d_name, FOLDER_DATA) || !strcmp(entry->d_name, FOLDER_CAPTURED))
			return true;
		if (!is_dot_entry(entry->d_name) && !text_starts_with(entry->d_name, STAGE_PREFIX))
			empty = false;
	}
	return empty;
}

/* A writer holds a lock on its data file. */
static bool is_being_written(int dir_fd)
{
	int fd = openat(dir_fd, FOLDER_DATA, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool locked = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	file_close(&fd);
	return locked;
}

static int check_replaceable(const char *path, struct error *err)
{
	DIR *dir = opendir(path);
	if (!dir && errno != ENOTDIR)
		return error_errno(err, errno, "cannot open %s", path);

	int rc = 0;
	if (!dir || !is_capture_or_empty(dir))
		rc = error_set(err, EEXIST,
			       "%s exists and is not a capture; move it or choose another name",
			       path);
	else if (is_being_written(dirfd(dir)))
		rc = error_set(err, EBUSY,
			       "another capture is being written to %s; choose another name", path);
	if (dir)
		closedir(dir);
	return rc;
}

/* The stage is on the final folder's file system, even if that is a link or a mount point. */
static int make_stage(struct folder_writer *w, struct error *err)
{
	const char *slash = strrchr(w->path, '/');
	int parent = slash ? (int)(slash + 1 - w->path) : 0;

	char stage[PATH_MAX];
	if (!text_format(stage, sizeof(stage), "%.*s%s" STAGE_PREFIX "%d-%llx",
			 w->replaces ? (int)strlen(w->path) : parent, w->path,
			 w->replaces ? "/" : "", (int)getpid(), (unsigned long long)clock_now_ns()))
		return error_errno(err, ENAMETOOLONG, "cannot create %s", w->path);
	if (mkdir(stage, 0775) < 0)
		return error_errno(err, errno, "cannot create %s", w->path);
	memcpy(w->stage, stage, sizeof(stage));

	w->dir_fd = open(stage, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return w->dir_fd < 0 ? error_errno(err, errno, "cannot create %s", w->path) : 0;
}

/* Never follows a link, nor writes into a file that someone else has put there. */
static int create_file(const struct folder_writer *w, const char *name)
{
	int fd = openat(w->dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0664);
	return fd < 0 ? error_result(errno) : fd;
}

static int write_error(const struct folder_writer *w, const char *name, int rc, struct error *err)
{
	return error_errno(err, -rc, "cannot write %s/%s", w->path, name);
}

static int start(struct folder_writer *w, const char *path, struct error *err)
{
	int rc = final_path(w->path, sizeof(w->path), path, err);
	if (rc < 0)
		return rc;

	struct stat existing;
	w->replaces = lstat(w->path, &existing) == 0;
	if (w->replaces)
		rc = check_replaceable(w->path, err);
	if (rc == 0)
		rc = make_stage(w, err);
	if (rc < 0)
		return rc;

	w->data.fd = create_file(w, FOLDER_DATA);
	if (w->data.fd < 0)
		return write_error(w, FOLDER_DATA, w->data.fd, err);
	/* Some file systems have no locks; the capture matters more than the guard. */
	(void)flock(w->data.fd, LOCK_EX | LOCK_NB);
	return 0;
}

int folder_writer_open(struct folder_writer **out, const char *path, struct error *err)
{
	struct folder_writer *w = calloc(1, sizeof(*w));
	if (!w)
		return error_no_memory(err);
	w->dir_fd = w->data.fd = w->side.fd = -1;

	int rc = start(w, path, err);
	if (rc < 0) {
		folder_writer_close(w);
		return rc;
	}
	*out = w;
	return 0;
}

const char *folder_writer_path(const struct folder_writer *w)
{
	return w->path;
}

uint64_t folder_writer_bytes(const struct folder_writer *w)
{
	return w->data_bytes + w->side_bytes;
}

#define PARTIAL_FILE STAGE_PREFIX "file"

static int begin_file(const struct folder_writer *w)
{
	unlinkat(w->dir_fd, PARTIAL_FILE, 0);
	return create_file(w, PARTIAL_FILE);
}

/* Gives the file its name if rc, the result of writing it, is good. */
static int end_file(const struct folder_writer *w, int fd, const char *name, int rc,
		    struct error *err)
{
	if (fd >= 0 && close(fd) < 0 && rc == 0)
		rc = error_result(errno);
	if (rc == 0 && renameat(w->dir_fd, PARTIAL_FILE, w->dir_fd, name) < 0)
		rc = error_result(errno);
	if (rc == 0)
		return 0;
	unlinkat(w->dir_fd, PARTIAL_FILE, 0);
	return write_error(w, name, rc, err);
}

int folder_writer_put(struct folder_writer *w, const char *name, const void *bytes, size_t length,
		      struct error *err)
{
	int fd = begin_file(w);
	return end_file(w, fd, name, fd < 0 ? fd : file_write_all(fd, bytes, length), err);
}

static int copy_bytes(int from, int to)
{
	uint8_t bytes[COPY_BYTES];
	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(from, bytes, sizeof(bytes)));
		if (got <= 0)
			return got < 0 ? error_result(errno) : 0;
		int rc = file_write_all(to, bytes, (size_t)got);
		if (rc < 0)
			return rc;
	}
}

static bool is_capture_file(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(capture_files); i++)
		if (!strcmp(name, capture_files[i]))
			return true;
	return false;
}

int folder_writer_copy(struct folder_writer *w, const char *source, struct error *err)
{
	const char *slash = strrchr(source, '/');
	const char *name = slash ? slash + 1 : source;
	if (is_capture_file(name))
		return error_set(err, EEXIST, "cannot copy %s: a capture has its own %s", source,
				 name);

	int from = open(source, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (from < 0)
		return error_errno(err, errno, "cannot open %s", source);

	int rc;
	struct stat status;
	if (fstat(from, &status) < 0 || !S_ISREG(status.st_mode)) {
		rc = error_set(err, EINVAL, "cannot copy %s: not a regular file", source);
	} else {
		int to = begin_file(w);
		rc = end_file(w, to, name, to < 0 ? to : copy_bytes(from, to), err);
	}
	close(from);
	return rc;
}

static int earlier_failure(const struct folder_writer *w, struct error *err)
{
	if (w->failure && err)
		*err = w->failure_text;
	return w->failure;
}

static void write_pending(struct folder_writer *w, struct output *out, const char *name)
{
	if (w->failure || (!out->pending.length && !out->pending.failed))
		return;

	int rc = out->pending.failed ? -ENOMEM : 0;
	if (rc == 0 && out->fd < 0) {
		out->fd = create_file(w, name);
		rc = out->fd < 0 ? out->fd : 0;
	}
	if (rc == 0)
		rc = file_write_all(out->fd, out->pending.data, out->pending.length);
	if (rc < 0)
		w->failure = write_error(w, name, rc, &w->failure_text);
	buffer_clear(&out->pending);
}

/*
 * The side file goes first. It says how to read the data that follows, so wherever a crash or a
 * full disk cuts the two files, what a reader gets is a true beginning of the capture.
 */
int folder_writer_flush(struct folder_writer *w, struct error *err)
{
	write_pending(w, &w->side, FOLDER_SIDE);
	write_pending(w, &w->data, FOLDER_DATA);
	return earlier_failure(w, err);
}

static void add_to_side(struct folder_writer *w, const void *frame, size_t length)
{
	struct buffer *out = &w->side.pending;
	if (!w->side_bytes) {
		buffer_add_text(out, FOLDER_SIDE_MAGIC);
		pack_le32(out, FOLDER_SIDE_VERSION);
		w->side_bytes = FOLDER_SIDE_HEADER_BYTES;
	}
	pack_le32(out, (uint32_t)length);
	pack_le32(out, (uint32_t)w->data_bytes);
	pack_le32(out, (uint32_t)(w->data_bytes >> 32));
	buffer_add(out, frame, length);
	w->side_bytes += FOLDER_SIDE_PREFIX_BYTES + length;
}

int folder_writer_add(struct folder_writer *w, const void *frame, size_t length, struct error *err)
{
	if (w->failure || !length)
		return earlier_failure(w, err);

	struct cursor c;
	if (frame_open(&c, frame, length) == FRAME_EXTENSION) {
		add_to_side(w, frame, length);
	} else {
		pack_le32(&w->data.pending, (uint32_t)length);
		buffer_add(&w->data.pending, frame, length);
		w->data_bytes += FOLDER_DATA_PREFIX_BYTES + length;
	}
	if (w->data.pending.length + w->side.pending.length < BATCH_BYTES)
		return 0;
	return folder_writer_flush(w, err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

/* Follows no link and enters no other file system. */
static int remove_tree(const char *path)
{
	if (nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0)
		return 0;
	return errno == ENOENT ? 0 : error_result(errno);
}

static int remove_old_capture(const struct folder_writer *w, int final_fd)
{
	char database[PATH_MAX];
	if (!text_format(database, sizeof(database), "%s/" STREAMLINE_DATABASE, w->path))
		return -ENAMETOOLONG;

	struct stat status;
	int rc = 0;
	if (lstat(database, &status) == 0 && S_ISDIR(status.st_mode))
		rc = remove_tree(database);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(capture_files); i++)
		if (unlinkat(final_fd, capture_files[i], 0) < 0 && errno != ENOENT)
			rc = error_result(errno);
	return rc;
}

/* captured.xml is last, for the same reason that it is removed first. */
static int move_files(const struct folder_writer *w, int final_fd)
{
	DIR *dir = opendir(w->stage);
	if (!dir)
		return error_result(errno);

	int rc = 0;
	for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));) {
		const char *name = entry->d_name;
		if (!is_dot_entry(name) && strcmp(name, FOLDER_CAPTURED) != 0 &&
		    renameat(w->dir_fd, name, final_fd, name) < 0)
			rc = error_result(errno);
	}
	closedir(dir);
	if (rc == 0 && renameat(w->dir_fd, FOLDER_CAPTURED, final_fd, FOLDER_CAPTURED) < 0 &&
	    errno != ENOENT)
		rc = error_result(errno);
	return rc;
}

/* File by file, because the old folder may hold the user's own files, which must stay. */
static int replace_capture(struct folder_writer *w, struct error *err)
{
	int rc = check_replaceable(w->path, err);
	if (rc < 0)
		return rc;

	int final_fd = open(w->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	rc = final_fd < 0 ? error_result(errno) : remove_old_capture(w, final_fd);
	if (rc == 0)
		rc = move_files(w, final_fd);
	if (rc < 0) {
		file_close(&final_fd);
		return error_errno(err, -rc, "cannot replace the capture in %s", w->path);
	}
	rmdir(w->stage);
	close(w->dir_fd);
	w->dir_fd = final_fd;
	return 0;
}

int folder_writer_publish(struct folder_writer *w, struct error *err)
{
	if (!w->stage[0])
		return 0;

	int rc = folder_writer_flush(w, err);
	if (rc < 0)
		return rc;
	if (w->replaces)
		rc = replace_capture(w, err);
	else if (rename(w->stage, w->path) < 0)
		rc = error_errno(err, errno, "cannot create %s", w->path);
	if (rc == 0)
		w->stage[0] = '\0';
	return rc;
}

/* A full disk can show as late as this. EINVAL means that the file system cannot sync at all. */
static int sync_output(const struct folder_writer *w, const struct output *out, const char *name,
		       struct error *err)
{
	if (out->fd < 0 || fdatasync(out->fd) == 0 || errno == EINVAL)
		return 0;
	return write_error(w, name, error_result(errno), err);
}

int folder_writer_finish(struct folder_writer *w, struct error *err)
{
	int rc = folder_writer_flush(w, err);
	if (rc == 0)
		rc = folder_writer_publish(w, err);
	if (rc == 0)
		rc = sync_output(w, &w->side, FOLDER_SIDE, err);
	if (rc == 0)
		rc = sync_output(w, &w->data, FOLDER_DATA, err);
	return rc;
}

void folder_writer_close(struct folder_writer *w)
{
	if (!w)
		return;
	if (w->stage[0])
		remove_tree(w->stage);
	else
		folder_writer_flush(w, NULL);
	file_close(&w->dir_fd);
	file_close(&w->data.fd);
	file_close(&w->side.fd);
	buffer_free(&w->data.pending);
	buffer_free(&w->side.pending);
	free(w);
}

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/folder.h"
#include "protocol/folder_stage.h"
#include "protocol/frame.h"
#include "support/file.h"

#define BATCH_BYTES (256U << 10)
#define DIRECT_BYTES (64U << 10) /* from here, a write of its own costs less than a copy */
#define COPY_BYTES 65536
#define PARTIAL_FILE STAGE_PREFIX "file"

struct folder_output {
	int fd;
	struct buffer pending;
};

struct folder_writer {
	struct stage stage;
	struct folder_output data;
	struct folder_output side;
	uint64_t data_bytes; /* written and pending */
	bool has_side_header;

	int failure;
	struct error failure_text;
};

/* Never follows a link, nor writes into a file that someone else has put there. */
static int create_file(const struct folder_writer *w, const char *name)
{
	int fd = openat(w->stage.dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0664);
	return fd < 0 ? error_result(errno) : fd;
}

static int write_error(const struct folder_writer *w, const char *name, int rc, struct error *err)
{
	return error_errno(err, -rc, "cannot write %s/%s", w->stage.path, name);
}

static int start(struct folder_writer *w, const char *path, struct error *err)
{
	int rc = stage_open(&w->stage, path, err);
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
	w->data.fd = w->side.fd = -1;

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
	return w->stage.path;
}

static int begin_file(const struct folder_writer *w)
{
	unlinkat(w->stage.dir_fd, PARTIAL_FILE, 0);
	return create_file(w, PARTIAL_FILE);
}

/* Gives the file its name if rc, the result of writing it, is good. */
static int end_file(const struct folder_writer *w, int fd, const char *name, int rc,
		    struct error *err)
{
	if (fd >= 0 && close(fd) < 0 && rc == 0)
		rc = error_result(errno);
	if (rc == 0 && renameat(w->stage.dir_fd, PARTIAL_FILE, w->stage.dir_fd, name) < 0)
		rc = error_result(errno);
	if (rc == 0)
		return 0;
	unlinkat(w->stage.dir_fd, PARTIAL_FILE, 0);
	return write_error(w, name, rc, err);
}

int folder_writer_put(struct folder_writer *w, const char *name, const void *bytes, size_t length,
		      struct error *err)
{
	int fd = begin_file(w);
	return end_file(w, fd, name, fd < 0 ? fd : file_write_all(fd, bytes, length), err);
}

static int copy_bytes(int from, uint64_t length, int to)
{
	uint8_t bytes[COPY_BYTES];
	for (uint64_t done = 0; done < length;) {
		size_t wanted =
			length - done < sizeof(bytes) ? (size_t)(length - done) : sizeof(bytes);
		ssize_t got = TEMP_FAILURE_RETRY(pread(from, bytes, wanted, (off_t)done));
		if (got <= 0)
			return got < 0 ? error_result(errno) : -ENODATA;
		int rc = file_write_all(to, bytes, (size_t)got);
		if (rc < 0)
			return rc;
		done += (uint64_t)got;
	}
	return 0;
}

int folder_writer_copy(struct folder_writer *w, const char *source, struct error *err)
{
	const char *slash = strrchr(source, '/');
	const char *name = slash ? slash + 1 : source;
	if (stage_is_capture_file(name))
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
		rc = end_file(w, to, name,
			      to < 0 ? to : copy_bytes(from, (uint64_t)status.st_size, to), err);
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

static void write_pending(struct folder_writer *w, struct folder_output *out, const char *name)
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
	if (!w->has_side_header) {
		buffer_add_text(out, FOLDER_SIDE_MAGIC);
		pack_le32(out, FOLDER_SIDE_VERSION);
		w->has_side_header = true;
	}
	pack_le32(out, (uint32_t)length);
	pack_le32(out, (uint32_t)w->data_bytes);
	pack_le32(out, (uint32_t)(w->data_bytes >> 32));
	buffer_add(out, frame, length);
}

/* Writes all that precedes a frame whose bytes will go straight to the data file. */
static int begin_direct(struct folder_writer *w, size_t length, struct error *err)
{
	pack_le32(&w->data.pending, (uint32_t)length);
	w->data_bytes += FOLDER_DATA_PREFIX_BYTES + length;
	return folder_writer_flush(w, err);
}

static int end_direct(struct folder_writer *w, int rc, struct error *err)
{
	if (rc < 0)
		w->failure = write_error(w, FOLDER_DATA, rc, &w->failure_text);
	return earlier_failure(w, err);
}

int folder_writer_add(struct folder_writer *w, const void *frame, size_t length, struct error *err)
{
	if (w->failure || !length)
		return earlier_failure(w, err);

	struct cursor c;
	if (frame_open(&c, frame, length) == FRAME_EXTENSION) {
		add_to_side(w, frame, length);
	} else if (length >= DIRECT_BYTES) {
		int rc = begin_direct(w, length, err);
		return rc < 0 ? rc : end_direct(w, file_write_all(w->data.fd, frame, length), err);
	} else {
		pack_le32(&w->data.pending, (uint32_t)length);
		buffer_add(&w->data.pending, frame, length);
		w->data_bytes += FOLDER_DATA_PREFIX_BYTES + length;
	}
	if (w->data.pending.length + w->side.pending.length < BATCH_BYTES)
		return 0;
	return folder_writer_flush(w, err);
}

int folder_writer_add_file(struct folder_writer *w, int fd, size_t length, struct error *err)
{
	if (!length)
		return earlier_failure(w, err);

	int rc = begin_direct(w, length, err);
	return rc < 0 ? rc : end_direct(w, copy_bytes(fd, length, w->data.fd), err);
}

int folder_writer_publish(struct folder_writer *w, struct error *err)
{
	if (stage_is_published(&w->stage))
		return 0;
	int rc = folder_writer_flush(w, err);
	return rc < 0 ? rc : stage_publish(&w->stage, err);
}

/* A full disk can show as late as this. EINVAL means that the file system cannot sync at all. */
static int sync_output(const struct folder_writer *w, const struct folder_output *out,
		       const char *name, struct error *err)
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
	if (stage_is_published(&w->stage))
		folder_writer_flush(w, NULL);
	stage_close(&w->stage);
	file_close(&w->data.fd);
	file_close(&w->side.fd);
	buffer_free(&w->data.pending);
	buffer_free(&w->side.pending);
	free(w);
}

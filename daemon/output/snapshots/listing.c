#include "daemon/output/snapshots/listing.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "protocol/folder.h"
#include "protocol/folder_stage.h"
#include "support/file.h"
#include "support/text.h"

#define PIECE_BYTES (1U << 20)
#define BLOCK_BYTES 512

/* Opens what this user owns and is of this type, following no link. Else a negative errno. */
static int open_own(int dir_fd, const char *name, mode_t type)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return error_result(errno);

	struct stat status;
	if (fstat(fd, &status) == 0 && (status.st_mode & S_IFMT) == type &&
	    status.st_uid == geteuid())
		return fd;
	close(fd);
	return -EPERM;
}

static int read_own(int dir_fd, const char *name, uint64_t offset, struct buffer *out)
{
	int fd = open_own(dir_fd, name, S_IFREG);
	if (fd < 0)
		return fd;
	uint8_t *room = buffer_room(out, PIECE_BYTES);
	ssize_t got = room ? TEMP_FAILURE_RETRY(pread(fd, room, PIECE_BYTES, (off_t)offset)) : 0;
	int rc = !room ? -ENOMEM : got < 0 ? error_result(errno) : 0;
	out->length += rc == 0 ? (size_t)got : 0;
	close(fd);
	return rc;
}

/* Adds the label to `labels`, and returns the open folder. Hidden ones are not whole. */
static int open_snapshot(int folder_fd, const char *name, struct snapshots_document *labels)
{
	int fd = *name == '.' || strchr(name, '/') ? -ENOENT : open_own(folder_fd, name, S_IFDIR);
	if (fd < 0)
		return fd;

	struct buffer text = { 0 };
	struct error ignored;
	size_t before = labels->list.count;
	int rc = read_own(fd, SNAPSHOT_LABEL, 0, &text);
	if (rc == 0)
		rc = snapshots_read(labels, SNAPSHOT_LABEL, text.data, text.length, &ignored);
	buffer_free(&text);
	if (rc == 0 && labels->list.count == before + 1)
		return fd;
	close(fd);
	return rc < 0 ? rc : -EINVAL;
}

static uint64_t disk_bytes_of(const struct stat *status)
{
	uint64_t allotted = (uint64_t)status->st_blocks * BLOCK_BYTES;
	return allotted > (uint64_t)status->st_size ? allotted : (uint64_t)status->st_size;
}

/* Closes fd. */
static int measure(int fd, struct snapshot_size *size)
{
	*size = (struct snapshot_size){ 0 };
	DIR *dir = fdopendir(fd);
	if (!dir) {
		int rc = error_result(errno);
		close(fd);
		return rc;
	}
	for (const struct dirent *entry; (entry = readdir(dir));) {
		const char *name = entry->d_name;
		struct stat status;
		if (!strcmp(name, "..") || fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		size->disk_bytes += disk_bytes_of(&status);
		if (stage_is_capture_file(name) && strcmp(name, FOLDER_PAGE) != 0)
			size->bytes += (uint64_t)status.st_size;
		else if (strcmp(name, ".") != 0 && strcmp(name, SNAPSHOT_LABEL) != 0)
			size->has_others = true;
	}
	closedir(dir);
	return 0;
}

int snapshot_measure(const char *path, struct snapshot_size *size)
{
	int fd = open_own(AT_FDCWD, path, S_IFDIR);
	return fd < 0 ? fd : measure(fd, size);
}

/* Fails only for want of resources: whatever else cannot be read is not one of ours. */
static int add_entry(struct snapshot_listing *l, int folder_fd, const char *name)
{
	struct snapshot_size size;
	int fd = open_snapshot(folder_fd, name, &l->labels);
	int rc = fd < 0 ? fd : measure(fd, &size);
	if (rc < 0)
		return rc == -ENOMEM || rc == -EMFILE || rc == -ENFILE ? rc : 0;

	struct listed_snapshot s = { l->labels.list.items[l->labels.list.count - 1],
				     size.disk_bytes };
	s.info.is_kept = size.has_others || strcmp(s.info.name, name) != 0;
	s.info.name = arena_copy(&l->labels.arena, name);
	s.info.bytes = size.bytes;
	return !l->labels.arena.failed && array_push(&l->list, s) ? 0 : -ENOMEM;
}

static int compare_ages(const void *left, const void *right)
{
	const struct listed_snapshot *a = left, *b = right;
	if (a->info.number != b->info.number)
		return a->info.number < b->info.number ? -1 : 1;
	return strcmp(a->info.name, b->info.name);
}

int snapshot_listing_read(struct snapshot_listing *l, const char *folder, struct error *err)
{
	*l = (struct snapshot_listing){ 0 };
	DIR *dir = opendir(folder);
	if (!dir)
		return errno == ENOENT ? 0 : error_errno(err, errno, "cannot read %s", folder);

	int rc = 0;
	for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));)
		rc = add_entry(l, dirfd(dir), entry->d_name);
	closedir(dir);
	if (l->list.count)
		qsort(l->list.items, l->list.count, sizeof(*l->list.items), compare_ages);
	return rc < 0 ? error_errno(err, -rc, "cannot read %s", folder) : 0;
}

void snapshot_listing_free(struct snapshot_listing *l)
{
	free(l->list.items);
	snapshots_free(&l->labels);
}

static int write_listing(const char *folder, struct buffer *out, struct error *err)
{
	struct snapshot_listing l;
	struct snapshots_document d = { 0 };
	int rc = snapshot_listing_read(&l, folder, err);
	for (size_t i = 0; rc == 0 && i < l.list.count; i++)
		out->failed |= !array_push(&d.list, l.list.items[i].info);
	if (rc == 0)
		snapshots_write(d.list.items, d.list.count, out);
	snapshots_free(&d);
	snapshot_listing_free(&l);
	return rc == 0 && out->failed ? error_no_memory(err) : rc;
}

static int read_piece(const char *folder, const char *name, const char *file, uint64_t offset,
		      struct buffer *out, struct error *err)
{
	if (!stage_is_capture_file(file))
		return error_set(err, EINVAL, "\"%s\" is not one of a capture's files", file);

	struct snapshots_document labels = { 0 };
	int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int fd = folder_fd < 0 ? -ENOENT : open_snapshot(folder_fd, name, &labels);
	file_close(&folder_fd);
	snapshots_free(&labels);
	if (fd < 0)
		return error_set(err, ENOENT, "there is no snapshot \"%s\"", name);

	int rc = read_own(fd, file, offset, out);
	close(fd);
	return rc < 0 && rc != -ENOENT ? error_errno(err, -rc, "cannot read %s/%s", name, file) : 0;
}

int snapshot_answer(const char *folder, const struct request *request, struct buffer *out,
		    struct error *err)
{
	if (!folder)
		return error_set(
			err, ENOENT,
			"this gatord keeps no snapshots; start it with --snapshots FOLDER");
	if (request->type == REQUEST_SNAPSHOTS)
		return write_listing(folder, out, err);
	return read_piece(folder, request->snapshot, request->file, request->offset, out, err);
}

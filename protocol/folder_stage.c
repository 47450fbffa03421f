#include "protocol/folder_stage.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/folder.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

/* A stage this new may be one whose writer has yet to take its lock. */
#define STAGE_GRACE_S 60
#define MAX_OPEN_FOLDERS 16

/* Streamline reuses this folder without reading the data again, so it goes with the old data. */
#define STREAMLINE_DATABASE "db"

/* What is deleted of an earlier capture. captured.xml is first: without it nothing is read. */
static const char *const capture_files[] = {
	FOLDER_CAPTURED, FOLDER_SIDE,	 FOLDER_DATA, FOLDER_COUNTERS,
	FOLDER_EVENTS,	 FOLDER_SESSION, FOLDER_LOG,  FOLDER_PAGE,
};

bool stage_is_capture_file(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(capture_files); i++)
		if (!strcmp(name, capture_files[i]))
			return true;
	return false;
}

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

/* A writer holds a lock on its data file. Returns 0 if there is none, or a negative errno. */
static int try_lock(int dir_fd, const char *data_file)
{
	int fd = openat(dir_fd, data_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int rc = fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) == 0 ? 0 : error_result(errno);
	file_close(&fd);
	return rc;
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
	else if (try_lock(dirfd(dir), FOLDER_DATA) == -EWOULDBLOCK)
		rc = error_set(err, EBUSY,
			       "another capture is being written to %s; choose another name", path);
	if (dir)
		closedir(dir);
	return rc;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	return remove(path);
}

int stage_remove_tree(const char *path)
{
	if (nftw(path, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0)
		return 0;
	return errno == ENOENT ? 0 : error_result(errno);
}

static bool is_abandoned(const char *stage)
{
	char data_file[PATH_MAX];
	struct stat status;
	return lstat(stage, &status) == 0 && S_ISDIR(status.st_mode) &&
	       status.st_uid == geteuid() && time(NULL) - status.st_mtime > STAGE_GRACE_S &&
	       text_format(data_file, sizeof(data_file), "%s/" FOLDER_DATA, stage) &&
	       try_lock(AT_FDCWD, data_file) == 0;
}

/* Removes the stages of runs that were killed before their capture started. */
static void sweep(const char *parent)
{
	DIR *dir = opendir(parent);
	if (!dir)
		return;
	for (const struct dirent *entry; (entry = readdir(dir));) {
		char stage[PATH_MAX];
		if (text_starts_with(entry->d_name, STAGE_PREFIX) &&
		    text_format(stage, sizeof(stage), "%s/%s", parent, entry->d_name) &&
		    is_abandoned(stage))
			stage_remove_tree(stage);
	}
	closedir(dir);
}

/* The stage is on the final folder's file system, even if that is a link or a mount point. */
static int make_hidden(struct stage *s, struct error *err)
{
	char parent[PATH_MAX], hidden[PATH_MAX];
	memcpy(parent, s->path, sizeof(parent));
	const char *home = s->replaces ? parent : dirname(parent);
	sweep(home);

	if (!text_format(hidden, sizeof(hidden), "%s/" STAGE_PREFIX "%d-%llx", home, (int)getpid(),
			 (unsigned long long)clock_now_ns()))
		return error_errno(err, ENAMETOOLONG, "cannot create %s", s->path);
	if (mkdir(hidden, 0775) < 0)
		return error_errno(err, errno, "cannot create %s", s->path);
	memcpy(s->hidden, hidden, sizeof(hidden));

	s->dir_fd = open(hidden, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return s->dir_fd < 0 ? error_errno(err, errno, "cannot create %s", s->path) : 0;
}

int stage_open(struct stage *s, const char *path, struct error *err)
{
	*s = (struct stage){ .dir_fd = -1 };
	int rc = final_path(s->path, sizeof(s->path), path, err);
	if (rc < 0)
		return rc;

	struct stat existing;
	s->replaces = lstat(s->path, &existing) == 0;
	if (s->replaces)
		rc = check_replaceable(s->path, err);
	return rc < 0 ? rc : make_hidden(s, err);
}

static int remove_old_capture(const struct stage *s, int final_fd)
{
	char database[PATH_MAX];
	if (!text_format(database, sizeof(database), "%s/" STREAMLINE_DATABASE, s->path))
		return -ENAMETOOLONG;

	struct stat status;
	int rc = 0;
	if (lstat(database, &status) == 0 && S_ISDIR(status.st_mode))
		rc = stage_remove_tree(database);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(capture_files); i++)
		if (unlinkat(final_fd, capture_files[i], 0) < 0 && errno != ENOENT)
			rc = error_result(errno);
	return rc;
}

/* captured.xml is last, for the same reason that it is removed first. */
static int move_files(const struct stage *s, int final_fd)
{
	DIR *dir = opendir(s->hidden);
	if (!dir)
		return error_result(errno);

	int rc = 0;
	for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));) {
		const char *name = entry->d_name;
		if (!is_dot_entry(name) && strcmp(name, FOLDER_CAPTURED) != 0 &&
		    renameat(s->dir_fd, name, final_fd, name) < 0)
			rc = error_result(errno);
	}
	closedir(dir);
	if (rc == 0 && renameat(s->dir_fd, FOLDER_CAPTURED, final_fd, FOLDER_CAPTURED) < 0 &&
	    errno != ENOENT)
		rc = error_result(errno);
	return rc;
}

/* File by file, because the old folder may hold the user's own files, which must stay. */
static int replace_capture(struct stage *s, struct error *err)
{
	int rc = check_replaceable(s->path, err);
	if (rc < 0)
		return rc;

	int final_fd = open(s->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	rc = final_fd < 0 ? error_result(errno) : remove_old_capture(s, final_fd);
	if (rc == 0)
		rc = move_files(s, final_fd);
	if (rc < 0) {
		file_close(&final_fd);
		return error_errno(err, -rc, "cannot replace the capture in %s", s->path);
	}
	rmdir(s->hidden);
	close(s->dir_fd);
	s->dir_fd = final_fd;
	return 0;
}

int stage_publish(struct stage *s, struct error *err)
{
	int rc = 0;
	if (s->replaces)
		rc = replace_capture(s, err);
	else if (rename(s->hidden, s->path) < 0)
		rc = error_errno(err, errno, "cannot create %s", s->path);
	if (rc == 0)
		s->hidden[0] = '\0';
	return rc;
}

void stage_close(struct stage *s)
{
	if (!stage_is_published(s))
		stage_remove_tree(s->hidden);
	file_close(&s->dir_fd);
}

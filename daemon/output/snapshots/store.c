#include "daemon/output/snapshots/store.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "daemon/output/snapshots/listing.h"
#include "protocol/folder.h"
#include "protocol/folder_stage.h"
#include "support/file.h"
#include "support/string_map.h"
#include "support/text.h"

/* Holds what is being written or deleted. Only the holder of the folder's lock has one. */
#define WORKSHOP ".gavial-unfinished"

/* It keeps the listing quick, and within what a host reads. */
#define LIMIT_SNAPSHOTS 10000
#define NAME_CAUSE_BYTES 64

struct store_visit {
	const struct snapshot_store *store;
	int folder_fd;
	char workshop[PATH_MAX];
	char capture[PATH_MAX];
};

static int cannot_write(const struct snapshot_store *s, int code, struct error *err)
{
	error_format(err, code, "cannot write in %s", s->folder);
	if (code == EROFS)
		error_append(err, "; the service may write only under /var/lib/gatord, or where "
				  "ReadWritePaths= lets it");
	return error_result(code);
}

/* Snapshots tell what every user's programs did, so a new folder is private. */
static bool make_folder(const char *folder)
{
	char above[PATH_MAX];
	/* A failure shows in the last step. */
	for (const char *slash = folder; (slash = strchr(slash + 1, '/')) && slash[1];)
		if (text_format(above, sizeof(above), "%.*s", (int)(slash - folder), folder))
			(void)mkdir(above, 0755);
	return mkdir(folder, 0700) == 0 || errno == EEXIST;
}

static int enter(struct store_visit *v, const struct snapshot_store *s, int lock, struct error *err)
{
	*v = (struct store_visit){ .store = s, .folder_fd = -1 };
	if (!text_format(v->workshop, sizeof(v->workshop), "%s/" WORKSHOP, s->folder) ||
	    !text_format(v->capture, sizeof(v->capture), "%s/new" FOLDER_SUFFIX, v->workshop))
		return cannot_write(s, ENAMETOOLONG, err);
	if (!make_folder(s->folder))
		return cannot_write(s, errno, err);
	v->folder_fd = open(s->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (v->folder_fd < 0)
		return cannot_write(s, errno, err);

	/* Some file systems have no locks; one daemon alone needs none. */
	if (TEMP_FAILURE_RETRY(flock(v->folder_fd, lock)) < 0 && errno == EWOULDBLOCK) {
		file_close(&v->folder_fd);
		return -EWOULDBLOCK;
	}
	int rc = stage_remove_tree(v->workshop);
	if (rc == 0 && mkdir(v->workshop, 0700) < 0)
		rc = error_result(errno);
	return rc < 0 ? cannot_write(s, -rc, err) : 0;
}

static void leave(struct store_visit *v)
{
	if (v->folder_fd < 0)
		return;
	/* What cannot be removed now is the next visit's error. */
	(void)stage_remove_tree(v->workshop);
	/* A child that was forked meanwhile shares the lock, so closing would not be enough. */
	flock(v->folder_fd, LOCK_UN);
	file_close(&v->folder_fd);
}

int snapshot_store_prepare(const struct snapshot_store *s, struct error *err)
{
	struct store_visit v;
	int rc = enter(&v, s, LOCK_EX | LOCK_NB, err);
	leave(&v);
	/* Another process is writing there, and a disk that is full now may have room later. */
	return rc == -EWOULDBLOCK || rc == -ENOSPC || rc == -EDQUOT ? 0 : rc;
}

/* The clock may be wrong or go back, so the number comes first. */
static void make_name(char *name, size_t size, const struct snapshot_info *info)
{
	char when[32] = "", cause[NAME_CAUSE_BYTES];
	time_t seconds = (time_t)info->unix_s;
	struct tm parts;
	if (!gmtime_r(&seconds, &parts) || !strftime(when, sizeof(when), "%Y%m%dT%H%M%SZ", &parts))
		when[0] = '\0';

	text_format(cause, sizeof(cause), "%.*s", (int)strcspn(info->causes, ","), info->causes);
	for (char *c = cause; *c; c++)
		*c = isalnum((unsigned char)*c) ? *c : '_';
	text_format(name, size, "%06" PRIu64 "-%s-%s" FOLDER_SUFFIX, info->number, when, cause);
}

static int write_label(const struct store_visit *v, const struct snapshot_info *info,
		       struct error *err)
{
	char path[PATH_MAX];
	struct buffer text = { 0 };
	snapshots_write(info, 1, &text);
	int rc = text.failed ? error_no_memory(err)
		 : text_format(path, sizeof(path), "%s/" SNAPSHOT_LABEL, v->capture)
			 ? file_replace(path, text.data, text.length, err)
			 : cannot_write(v->store, ENAMETOOLONG, err);
	buffer_free(&text);
	return rc;
}

/* EINVAL means that the file system cannot sync at all. */
static int sync_entry(int dir_fd, const char *name)
{
	int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC);
	int rc = fd >= 0 && (fsync(fd) == 0 || errno == EINVAL) ? 0 : error_result(errno);
	file_close(&fd);
	return rc;
}

static int sync_capture(const char *path)
{
	DIR *dir = opendir(path);
	if (!dir)
		return error_result(errno);
	int rc = 0;
	for (const struct dirent *entry; rc == 0 && (entry = readdir(dir));)
		if (entry->d_name[0] != '.')
			rc = sync_entry(dirfd(dir), entry->d_name);
	if (rc == 0)
		rc = sync_entry(dirfd(dir), ".");
	closedir(dir);
	return rc;
}

/* It loses its name, on the disk too, before it loses any file. */
static int delete_snapshot(const struct store_visit *v, const char *name)
{
	char old[PATH_MAX];
	if (!text_format(old, sizeof(old), "%s/old", v->workshop))
		return -ENAMETOOLONG;
	if (renameat(v->folder_fd, name, AT_FDCWD, old) < 0)
		return errno == ENOENT ? 0 : error_result(errno);
	int rc = sync_entry(v->folder_fd, ".");
	return rc < 0 ? rc : stage_remove_tree(old);
}

/* What the snapshots that may be deleted take. */
struct store_usage {
	struct string_map by_causes;
	uint64_t bytes;
	size_t count;
};

static bool count_in(struct store_usage *u, const struct listed_snapshot *s)
{
	struct string_entry *same = string_map_find(&u->by_causes, s->info.causes);
	if (!same && !(same = string_map_put(&u->by_causes, s->info.causes, 0)))
		return false;
	same->value += s->disk_bytes;
	u->bytes += s->disk_bytes;
	u->count++;
	return true;
}

/* The oldest of the kind that takes most room, so that a frequent trigger spares a rare one's. */
static struct listed_snapshot *take_victim(struct store_usage *u, struct snapshot_listing *l)
{
	struct listed_snapshot *victim = NULL;
	struct string_entry *most = NULL;
	for (struct listed_snapshot *s = l->list.items; s && s < l->list.items + l->list.count;
	     s++) {
		struct string_entry *same =
			s->info.is_kept ? NULL : string_map_find(&u->by_causes, s->info.causes);
		if (same && (!most || same->value > most->value)) {
			victim = s;
			most = same;
		}
	}
	if (victim) {
		most->value -= victim->disk_bytes;
		u->bytes -= victim->disk_bytes;
		u->count--;
		victim->info.is_kept = true; /* so that it is not taken twice */
	}
	return victim;
}

static int make_room(struct snapshot_store *s, const struct store_visit *v,
		     struct snapshot_listing *l, const struct listed_snapshot *added,
		     struct error *err)
{
	if (added->disk_bytes > s->cap_bytes)
		return error_set(err, EFBIG,
				 "its %" PRIu64 " bytes are more than the cap of %" PRIu64
				 "; raise --snapshot-cap, or shorten --history",
				 added->disk_bytes, s->cap_bytes);

	struct store_usage u = { 0 };
	bool counted = count_in(&u, added);
	for (size_t i = 0; counted && i < l->list.count; i++)
		counted = l->list.items[i].info.is_kept || count_in(&u, &l->list.items[i]);

	int rc = counted ? 0 : error_no_memory(err);
	const struct listed_snapshot *victim;
	while (rc == 0 && (u.bytes > s->cap_bytes || u.count > LIMIT_SNAPSHOTS) &&
	       (victim = take_victim(&u, l))) {
		rc = delete_snapshot(v, victim->info.name);
		if (rc < 0)
			error_format(err, -rc, "cannot delete %s/%s", s->folder, victim->info.name);
		else
			log_info(s->log,
				 "Deleted the snapshot %s to stay within --snapshot-cap (%" PRIu64
				 " deleted so far)",
				 victim->info.name, ++s->deleted);
	}
	string_map_free(&u.by_causes);
	return rc;
}

static int publish(struct snapshot_store *s, const struct store_visit *v,
		   struct snapshot_listing *l, const struct snapshot_info *about, struct error *err)
{
	char name[NAME_MAX + 1];
	struct listed_snapshot added = { .info = *about };
	added.info.number = l->list.count ? l->list.items[l->list.count - 1].info.number + 1 : 1;
	added.info.name = name;
	make_name(name, sizeof(name), &added.info);
	int rc = write_label(v, &added.info, err);
	if (rc < 0)
		return rc;

	struct snapshot_size size = { 0 };
	rc = sync_capture(v->capture);
	if (rc == 0)
		rc = snapshot_measure(v->capture, &size);
	if (rc < 0)
		return cannot_write(s, -rc, err);
	added.disk_bytes = size.disk_bytes;
	rc = make_room(s, v, l, &added, err);
	if (rc < 0)
		return rc;

	if (renameat(AT_FDCWD, v->capture, v->folder_fd, name) < 0)
		return cannot_write(s, errno, err);
	rc = sync_entry(v->folder_fd, ".");
	if (rc < 0) {
		(void)delete_snapshot(v, name);
		return cannot_write(s, -rc, err);
	}
	log_info(s->log, "Wrote the snapshot %s/%s: %s", s->folder, name, about->summary);
	return 0;
}

int snapshot_store_add(struct snapshot_store *s, const struct snapshot_info *about,
		       snapshot_writer *write_capture, void *context, struct error *err)
{
	struct store_visit v;
	struct snapshot_listing l = { 0 };
	int rc = enter(&v, s, LOCK_EX, err);
	if (rc == 0)
		rc = write_capture(context, v.capture, err);
	if (rc == 0)
		rc = snapshot_listing_read(&l, s->folder, err);
	if (rc == 0)
		rc = publish(s, &v, &l, about, err);
	snapshot_listing_free(&l);
	leave(&v);
	return rc;
}

#include "daemon/system/process/thread_source.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/system/machine/namespaces.h"
#include "support/file.h"
#include "support/processes.h"
#include "support/text.h"

#define FILE_LIMIT_BYTES (1U << 20)
#define REMOVED_CGROUP " (deleted)"

/* With a newline in front, so that every line starts with one. */
static const char *read_lines(int32_t tid, const char *file, struct buffer *text)
{
	char path[64];
	text_format(path, sizeof(path), "/proc/%d/%s", (int)tid, file);
	buffer_clear(text);
	buffer_add_byte(text, '\n');
	return file_read(path, FILE_LIMIT_BYTES, text, NULL) == 0 ? buffer_text(text) : "";
}

static bool read_cgroup(int32_t tid, struct buffer *text, struct buffer *cgroup)
{
	const char *path = strstr(read_lines(tid, "cgroup", text), "\n0::");
	if (!path)
		return false;
	path += strlen("\n0::");
	buffer_add(cgroup, path, strcspn(path, "\n"));
	if (text_ends_with(buffer_text(cgroup), REMOVED_CGROUP))
		cgroup->length -= strlen(REMOVED_CGROUP);
	return true;
}

/* /proc shows more than the name that records have: a worker's job, and a long name whole. */
static bool read_name(int32_t tid, struct buffer *text, char name[THREAD_NAME_BYTES])
{
	const char *shown = read_lines(tid, "comm", text);
	if (strlen(shown) < 2)
		return false;
	size_t length = strlen(++shown) - 1;
	if (text_starts_with(shown, "kworker/") && !text_starts_with(shown, "kworker/R"))
		length = strcspn(shown, "-+\n");
	text_format(name, THREAD_NAME_BYTES, "%.*s", (int)length, shown);
	return true;
}

static bool look_up(int32_t tid, int32_t *pid, char name[THREAD_NAME_BYTES], struct buffer *cgroup)
{
	struct buffer text = { 0 };
	*pid = thread_group_of(tid);
	bool found = *pid > 0 && read_name(tid, &text, name);
	if (found && cgroup)
		read_cgroup(tid, &text, cgroup);
	buffer_free(&text);
	return found;
}

/* A mount may show only a part of the hierarchy, so each is tried. The root has no type. */
static bool is_domain(const char *cgroup)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	struct mntent entry;
	struct buffer type = { 0 };
	char line[2 * PATH_MAX], path[PATH_MAX];
	while (mounts && !type.length && getmntent_r(mounts, &entry, line, sizeof(line)))
		if (text_equal(entry.mnt_type, "cgroup2") &&
		    text_format(path, sizeof(path), "%s%s/cgroup.type", entry.mnt_dir, cgroup))
			file_read(path, FILE_LIMIT_BYTES, &type, NULL);
	if (mounts)
		endmntent(mounts);

	bool found = text_equal(buffer_text(&type), "domain\n");
	buffer_free(&type);
	return found;
}

static int check(bool with_cgroups, struct error *err)
{
	if (!in_initial_pid_namespace())
		return error_set(
			err, ENOTSUP,
			"inside a pid namespace, /proc does not know the threads that "
			"records name; run gatord outside it, or group by a field or @tid");
	if (!with_cgroups)
		return 0;
	if (!in_initial_cgroup_namespace())
		return error_set(err, ENOTSUP,
				 "inside a cgroup namespace, /proc gives other paths than records "
				 "do; run gatord outside it");

	struct buffer text = { 0 }, own = { 0 };
	bool has_cgroups = read_cgroup(getpid(), &text, &own);
	buffer_free(&text);
	buffer_free(&own);
	return has_cgroups ? 0 : error_set(err, ENOTSUP, "@cgroup needs cgroup v2 to be mounted");
}

const struct thread_source proc_thread_source = { check, look_up, is_domain };

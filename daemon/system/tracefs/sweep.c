/* Removes what killed daemons left in the kernel. */
#include <dirent.h>
#include <unistd.h>

#include "daemon/system/tracefs/mount.h"
#include "daemon/system/tracefs/owner.h"
#include "daemon/system/tracefs/tracing.h"
#include "support/file.h"
#include "support/text.h"

static void sweep_instances(const char *dir, const struct log *log)
{
	char path[PATH_MAX];
	DIR *instances =
		text_format(path, sizeof(path), "%s/instances", dir) ? opendir(path) : NULL;
	if (!instances)
		return;

	for (const struct dirent *entry; (entry = readdir(instances));) {
		const char *name = entry->d_name;
		if (text_starts_with(name, INSTANCE_PREFIX) &&
		    !owner_lives(dir, name + strlen(INSTANCE_PREFIX)) &&
		    text_format(path, sizeof(path), "%s/instances/%s", dir, name) &&
		    rmdir(path) == 0)
			log_info(log, "Removed the trace instance %s, which a killed daemon left",
				 name);
	}
	closedir(instances);
}

/* A line reads: r4096:gavial_812/return_5be1c07d vfs_read sp=$stack */
static void sweep_probes(const char *dir, const char *file, const struct log *log)
{
	char path[PATH_MAX];
	struct buffer list = { 0 };
	if (text_format(path, sizeof(path), "%s/%s", dir, file))
		file_read(path, 16U << 20, &list, NULL);

	for (const char *line = buffer_text(&list); *line;) {
		size_t length = strcspn(line, "\n");
		const char *name = line + strcspn(line, ":\n");
		char removal[256];
		if (text_starts_with(name, ":" PROBE_GROUP_PREFIX) &&
		    !owner_lives(dir, name + strlen(":" PROBE_GROUP_PREFIX)) &&
		    text_format(removal, sizeof(removal), "-%.*s", (int)strcspn(name, " \n"),
				name) &&
		    mount_append(dir, file, removal) == 0)
			log_info(log, "Removed the probe %s, which a killed daemon left",
				 removal + 2);
		line += length + (line[length] == '\n');
	}
	buffer_free(&list);
}

void tracing_sweep(const struct log *log)
{
	char dir[PATH_MAX];
	if (mount_find(dir, NULL) < 0)
		return;

	/* Instances first: a probe that one of them has switched on cannot be removed. */
	sweep_instances(dir, log);
	sweep_probes(dir, "kprobe_events", log);
	sweep_probes(dir, "uprobe_events", log);
}

#include "daemon/tracing/instance.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tracefs.h>

#include "daemon/tracing/mount.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_INSTANCES 4096

struct instance {
	struct tracefs_instance *handle;
	char path[PATH_MAX];
	int free_buffer_fd;
};

/* tracefs_instance_create() would adopt an instance of the same name, which may be in use. */
static int make_folder(struct instance *i, const char *dir, struct error *err)
{
	for (unsigned n = 0; n < MAX_INSTANCES; n++) {
		char name[64];
		text_format(name, sizeof(name), INSTANCE_PREFIX "%d-%u", getpid(), n);
		text_format(i->path, sizeof(i->path), "%s/instances/%s", dir, name);
		if (mkdir(i->path, 0750) == 0) {
			i->handle = tracefs_instance_alloc(dir, name);
			if (i->handle)
				return 0;
			rmdir(i->path);
			return error_no_memory(err);
		}
		if (errno != EEXIST)
			break;
	}
	return mount_explain(
		error_errno(err, errno, "cannot create the trace instance %s", i->path), err);
}

static int open_file(struct instance *i, const char *file, int flags, struct error *err)
{
	int fd = tracefs_instance_file_open(i->handle, file, flags | O_CLOEXEC);
	if (fd >= 0)
		return fd;
	if (errno == EMFILE)
		return error_set(err, EMFILE,
				 "too many open files: each trace instance needs one for each CPU; "
				 "raise the limit (ulimit -n)");
	return mount_explain(error_errno(err, errno, "cannot open %s/%s", i->path, file), err);
}

static int prepare(struct instance *i, struct error *err)
{
	int rc = instance_write(i, "tracing_on", "0", err);
	if (rc == 0)
		rc = instance_write(i, "options/disable_on_free", "1", err);
	if (rc < 0)
		return rc;

	i->free_buffer_fd = open_file(i, "free_buffer", O_WRONLY, err);
	if (i->free_buffer_fd < 0)
		return i->free_buffer_fd;

	/*
	 * An instance inherits the top level's options. Overwriting is wanted, as only then does
	 * the stream show where records were lost. record-cmd is left alone although it costs a
	 * little: changing it in one instance changes it for every tracer's events.
	 */
	instance_set_option(i, "overwrite", true);
	instance_set_option(i, "stacktrace", false);
	instance_set_option(i, "userstacktrace", false);
	return instance_write(i, "trace_clock", "mono_raw", err);
}

int instance_create(struct instance **out, const struct tracing *tracing, struct error *err)
{
	const char *dir = tracing_dir(tracing, err);
	if (!dir)
		return -EACCES;

	struct instance *i = calloc(1, sizeof(*i));
	if (!i)
		return error_no_memory(err);
	i->free_buffer_fd = -1;

	int rc = make_folder(i, dir, err);
	if (rc == 0)
		rc = prepare(i, err);
	if (rc < 0) {
		instance_remove(i);
		return rc;
	}
	*out = i;
	return 0;
}

void instance_remove(struct instance *i)
{
	if (!i)
		return;
	file_close(&i->free_buffer_fd);
	if (i->handle) {
		/* Someone looking at its files can make this fail; the next sweep then has it. */
		if (tracefs_instance_destroy(i->handle) < 0)
			instance_write(i, "events/enable", "0", NULL);
		tracefs_instance_free(i->handle);
	}
	free(i);
}

int instance_write(struct instance *i, const char *file, const char *text, struct error *err)
{
	if (tracefs_instance_file_write(i->handle, file, text) >= 0)
		return 0;
	return mount_explain(
		error_errno(err, errno, "cannot write %.64s to %s/%s", text, i->path, file), err);
}

bool instance_set_option(struct instance *i, const char *option, bool on)
{
	char file[64];
	text_format(file, sizeof(file), "options/%s", option);
	return instance_write(i, file, on ? "1" : "0", NULL) == 0;
}

int instance_open(struct instance *i, const char *file, struct error *err)
{
	return open_file(i, file, O_RDONLY | O_NONBLOCK, err);
}

int64_t instance_read_number(struct instance *i, const char *file, int64_t fallback)
{
	long long value;
	return tracefs_instance_file_read_number(i->handle, file, &value) == 0 ? value : fallback;
}

int instance_set_filter(struct instance *i, const char *tracepoint, const char *filter,
			struct error *err)
{
	char file[PATH_MAX];
	text_format(file, sizeof(file), "events/%s/filter", tracepoint);
	int rc = instance_write(i, file, filter, err);
	if (rc != -EINVAL)
		return rc;

	/* The file now holds the filter, a caret, and a line with the reason. */
	char *verdict = tracefs_instance_file_read(i->handle, file, NULL);
	const char *reason = verdict ? strstr(verdict, "parse_error: ") : NULL;
	error_format(err, 0, "the kernel refuses the filter \"%s\" for %s", filter, tracepoint);
	if (reason) {
		reason += strlen("parse_error: ");
		error_append(err, ": %.*s", (int)strcspn(reason, "\n"), reason);
	}
	free(verdict);
	return rc;
}

int instance_enable(struct instance *i, const char *tracepoint, struct error *err)
{
	char file[PATH_MAX];
	text_format(file, sizeof(file), "events/%s/enable", tracepoint);
	return instance_write(i, file, "1", err);
}

bool instance_is_enabled(struct instance *i, const char *tracepoint)
{
	char file[PATH_MAX];
	text_format(file, sizeof(file), "events/%s/enable", tracepoint);
	return instance_read_number(i, file, 0) == 1;
}

uint64_t instance_stat(const char *stats, const char *name)
{
	for (const char *line = stats; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (text_starts_with(line, name) && line[strlen(name)] == ':')
			return strtoull(line + strlen(name) + 1, NULL, 10);
	}
	return 0;
}

uint64_t instance_lost(struct instance *i, unsigned cpu)
{
	char file[64];
	text_format(file, sizeof(file), "per_cpu/cpu%u/stats", cpu);
	char *stats = tracefs_instance_file_read(i->handle, file, NULL);
	if (!stats)
		return 0;

	uint64_t lost = instance_stat(stats, "overrun") + instance_stat(stats, "commit overrun") +
			instance_stat(stats, "dropped events");
	free(stats);
	return lost;
}

#include "daemon/system/tracefs/instance.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <tracefs.h>

#include "daemon/system/tracefs/mount.h"
#include "daemon/system/tracefs/owner.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_INSTANCES 4096
#define LONGEST_MARKER_BYTES 4096

struct instance {
	struct tracefs_instance *handle;
	char path[PATH_MAX];
	int free_buffer_fd;
	int lock_fd;
	bool is_borrowed;
};

#ifdef OLD_LIBTRACEFS
/* libtracefs 1.0 cannot be told of a mount. It finds one itself, and adopts our new folder. */
#define tracefs_instance_alloc(dir, name) tracefs_instance_create(name)
#endif

static int attach(struct instance *i, const char *dir, const char *name, struct error *err)
{
	(void)dir;
	i->handle = tracefs_instance_alloc(dir, name);
	if (i->handle)
		return 0;
	if (errno == EOVERFLOW)
		return error_set(err, EOVERFLOW,
				 "libtracefs was built with a 32-bit time_t, and the date is past "
				 "January 2038; set the clock, or use --collector perf");
	return error_no_memory(err);
}

/* tracefs_instance_create() would adopt an instance of the same name, which may be in use. */
static int make_folder(struct instance *i, const char *dir, struct error *err)
{
	for (unsigned n = 0; n < MAX_INSTANCES; n++) {
		char name[64];
		text_format(name, sizeof(name), INSTANCE_PREFIX "%d-%u", getpid(), n);
		text_format(i->path, sizeof(i->path), "%s/instances/%s", dir, name);
		if (mkdir(i->path, 0750) == 0) {
			int rc = attach(i, dir, name, err);
			if (rc < 0)
				rmdir(i->path);
			return rc;
		}
		if (errno != EEXIST)
			break;
	}
	return mount_explain(
		error_errno(err, errno, "cannot create the trace instance %s", i->path), err);
}

static int open_file(struct instance *i, const char *file, int flags, struct error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s", i->path, file);
	int fd = open(path, flags | O_CLOEXEC);
	if (fd >= 0)
		return fd;
	if (errno == EMFILE)
		return error_set(err, EMFILE,
				 "too many open files: each trace instance needs one for each CPU; "
				 "raise the limit (ulimit -n)");
	return mount_explain(error_errno(err, errno, "cannot open %s", path), err);
}

static int prepare(struct instance *i, struct error *err)
{
	int rc = instance_write(i, "tracing_on", "0", err);
	if (rc == 0)
		rc = instance_write(i, "options/disable_on_free", "1", err);
	if (rc < 0)
		return rc;

	i->free_buffer_fd = open_file(i, "free_buffer", O_WRONLY, err);
	return i->free_buffer_fd < 0 ? i->free_buffer_fd : instance_set_up(i, err);
}

int instance_set_up(struct instance *i, struct error *err)
{
	/*
	 * An instance inherits the top level's options. Overwriting is wanted, as only then does
	 * the stream show where records were lost. record-cmd is left alone although it costs a
	 * little: changing it in one instance changes it for every tracer's events.
	 */
	instance_set_option(i, "overwrite", true);
	instance_set_option(i, "pause-on-trace", false);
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
	i->lock_fd = owner_lock(dir);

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

static int lock_folder(struct instance *i, const char *name, struct error *err)
{
	i->lock_fd = open(i->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (i->lock_fd >= 0 && flock(i->lock_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno == ENOENT)
		return error_set(err, ENOENT, "there is no trace instance %s", name);
	if (errno == EWOULDBLOCK)
		return error_set(err, EBUSY, "another gatord has the trace instance %s", name);
	return mount_explain(error_errno(err, errno, "cannot open %s", i->path), err);
}

int instance_borrow(struct instance **out, const struct tracing *tracing, const char *name,
		    struct error *err)
{
	if (!tracing_can_use_ftrace(tracing, err))
		return -EACCES;
	struct instance *i = malloc(sizeof(*i));
	if (!i)
		return error_no_memory(err);

	const char *dir = tracing_dir(tracing, NULL);
	*i = (struct instance){ .free_buffer_fd = -1, .is_borrowed = true };
	text_format(i->path, sizeof(i->path), "%s/instances/%s", dir, name);
	int rc = lock_folder(i, name, err);
	if (rc == 0)
		rc = attach(i, dir, name, err);
	if (rc < 0)
		instance_remove(i);
	else
		*out = i;
	return rc;
}

void instance_remove(struct instance *i)
{
	if (!i)
		return;
	file_close(&i->free_buffer_fd);
	if (i->handle) {
		/* Someone looking at its files can make this fail; the next sweep then has it. */
		if (!i->is_borrowed && rmdir(i->path) < 0)
			instance_write(i, "events/enable", "0", NULL);
		tracefs_instance_free(i->handle);
	}
	file_close(&i->lock_fd);
	free(i);
}

static int write_failed(struct instance *i, const char *file, const char *text, struct error *err)
{
	return mount_explain(
		error_errno(err, errno, "cannot write %.64s to %s/%s", text, i->path, file), err);
}

int instance_write(struct instance *i, const char *file, const char *text, struct error *err)
{
	if (tracefs_instance_file_write(i->handle, file, text) < 0)
		return write_failed(i, file, text, err);
	return 0;
}

bool instance_takes_long_marker(struct instance *i)
{
	char marker[LONGEST_MARKER_BYTES + 1] = "";
	memset(marker, '.', LONGEST_MARKER_BYTES);

	instance_write(i, "tracing_on", "1", NULL);
	int taken = tracefs_instance_file_write(i->handle, "trace_marker", marker);
	instance_write(i, "tracing_on", "0", NULL);
	return taken == LONGEST_MARKER_BYTES;
}

int instance_append(struct instance *i, const char *file, const char *text, struct error *err)
{
	errno = -mount_append(i->path, file, text);
	return errno ? write_failed(i, file, text, err) : 0;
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
	char *text = tracefs_instance_file_read(i->handle, file, NULL);
	int64_t value = text && isdigit((unsigned char)*text) ? strtoll(text, NULL, 10) : fallback;
	free(text);
	return value;
}

bool instance_file_holds(struct instance *i, const char *file, const char *text)
{
	char *content = tracefs_instance_file_read(i->handle, file, NULL);
	bool holds = content && strstr(content, text);
	free(content);
	return holds;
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
	error_format(err, 0, "the kernel refuses the filter \"%.400s\" for %s", filter, tracepoint);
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
	/* "0*" is waiting for a trigger. */
	return instance_file_holds(i, file, "1") || instance_file_holds(i, file, "*");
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

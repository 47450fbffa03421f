#include "daemon/system/tracefs/tracing.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/system/tracefs/instance.h"
#include "daemon/system/tracefs/mount.h"
#include "support/file.h"
#include "support/text.h"

#define MAX_FORMAT_BYTES (1U << 20)
#define MAX_LIST_BYTES (16U << 20)

struct tracing {
	char dir[PATH_MAX];
	bool mounted;
	struct error why_not;
	struct formats *formats;
	struct buffer available; /* "group/event" strings, read when first needed */
	struct instance *trial;
};

void tracing_prepare(const struct log *log)
{
	char dir[PATH_MAX];
	struct error err;

	if (mount_find(dir, NULL) < 0 && mount_privately(&err) < 0)
		log_debug(log, "%s", err.text);
	tracing_sweep(log);
}

/* A name from XML must not lead anywhere but to an event's folder. */
static bool is_tracepoint_name(const char *name)
{
	const char *slash = strchr(name, '/');
	return slash && slash != name && slash[1] && !strchr(slash + 1, '/') && name[0] != '.' &&
	       slash[1] != '.';
}

static int read_format(void *context, const char *tracepoint, struct buffer *out, struct error *err)
{
	const struct tracing *t = context;
	char path[PATH_MAX];

	if (!tracing_dir(t, err))
		return -EACCES;
	if (!is_tracepoint_name(tracepoint) ||
	    !text_format(path, sizeof(path), "%s/events/%s/format", t->dir, tracepoint))
		return -ENOENT;

	int rc = file_read(path, MAX_FORMAT_BYTES, out, err);
	return rc == -ENOTDIR || rc == -ENAMETOOLONG ? -ENOENT : mount_explain(rc, err);
}

int tracing_read(const struct tracing *t, const char *file, struct buffer *out, struct error *err)
{
	char path[PATH_MAX];
	if (!tracing_dir(t, err))
		return -EACCES;
	if (!text_format(path, sizeof(path), "%s/%s", t->dir, file))
		return error_errno(err, ENAMETOOLONG, "cannot read %s", file);
	return mount_explain(file_read(path, MAX_LIST_BYTES, out, err), err);
}

static int read_strings(void *context, struct buffer *out, struct error *err)
{
	return tracing_read(context, "printk_formats", out, err);
}

/* One file is far quicker than a walk through thousands of folders. */
static void read_available(struct tracing *t)
{
	tracing_read(t, "available_events", &t->available, NULL);
	for (size_t i = 0; i < t->available.length; i++) {
		if (t->available.data[i] == ':')
			t->available.data[i] = '/';
		else if (t->available.data[i] == '\n')
			t->available.data[i] = '\0';
	}
}

static void list_tracepoints(void *context, const char *group,
			     void (*visit)(void *argument, const char *tracepoint), void *argument)
{
	struct tracing *t = context;

	if (!t->available.length)
		read_available(t);

	const char *names = buffer_text(&t->available);
	for (size_t at = 0; at < t->available.length; at += strlen(names + at) + 1) {
		const char *slash = strchr(names + at, '/');
		if (slash && (!group || (text_starts_with(names + at, group) &&
					 names + at + strlen(group) == slash)))
			visit(argument, names + at);
	}
}

int tracing_open(struct tracing **out, struct error *err)
{
	struct tracing *t = calloc(1, sizeof(*t));
	if (!t)
		return error_no_memory(err);

	struct format_source source = { .context = t,
					.read_format = read_format,
					.read_strings = read_strings,
					.list = list_tracepoints };
	t->mounted = mount_find(t->dir, &t->why_not) == 0;
	int rc = formats_open(&t->formats, &source, err);
	if (rc < 0) {
		free(t);
		return rc;
	}
	*out = t;
	return 0;
}

void tracing_close(struct tracing *t)
{
	if (!t)
		return;
	tracing_checks_done(t);
	formats_close(t->formats);
	buffer_free(&t->available);
	free(t);
}

const char *tracing_dir(const struct tracing *t, struct error *err)
{
	if (!t->mounted && err)
		*err = t->why_not;
	return t->mounted ? t->dir : NULL;
}

bool tracing_can_use_ftrace(const struct tracing *t, struct error *err)
{
	char path[PATH_MAX];
	if (!tracing_dir(t, err) || !text_format(path, sizeof(path), "%s/instances", t->dir))
		return false;

	/* The kernel decides, capabilities and all. To make an instance would take 100 ms. */
	int code = faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) < 0 ? errno : 0;
	if (!code && mount_is_locked_down())
		code = EPERM;
	if (!code)
		return true;
	mount_explain(error_errno(err, code, "cannot create a trace instance in %s", path), err);
	return false;
}

struct formats *tracing_formats(struct tracing *t)
{
	return t->formats;
}

int tracing_try_filter(struct tracing *t, const char *tracepoint, const char *filter,
		       struct error *err)
{
	int rc = t->trial ? 0 : instance_create(&t->trial, t, err);
	return rc < 0 ? rc : instance_set_filter(t->trial, tracepoint, filter, err);
}

void tracing_checks_done(struct tracing *t)
{
	instance_remove(t->trial);
	t->trial = NULL;
}

bool tracing_is_forwardable(const struct counter *counter)
{
	const char *tracepoint = counter->tracepoint ? counter->tracepoint : counter->enable;
	return counter->source == COUNTER_TRACE && counter_is_classic(counter) &&
	       !counter->residency && !counter->initial_path && tracepoint &&
	       (counter->tracepoint || counter->regex) && !text_starts_with(tracepoint, "ftrace/");
}

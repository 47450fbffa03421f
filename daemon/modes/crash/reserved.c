#include "daemon/modes/crash/reserved.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>

#include "support/file.h"
#include "support/text.h"

/* Several fit a page, and no kernel cuts one short. */
#define MARKER_BYTES 1000

/* Linux gives this file only to an instance in reserved memory. */
#define SIGN_OF_RESERVED "last_boot_info"

static int read_file(const struct reserved *r, const char *file, struct buffer *text,
		     struct error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "instances/%s/%s", r->name, file);
	return tracing_read(r->tracing, path, text, err);
}

int reserved_open(struct reserved *r, const char *name, const struct machine *machine,
		  struct error *err)
{
	*r = (struct reserved){ .name = name, .machine = machine };
	int rc = tracing_open(&r->tracing, err);
	if (rc == 0)
		rc = instance_borrow(&r->instance, r->tracing, name, err);
	if (rc == 0) {
		int fd = instance_open(r->instance, SIGN_OF_RESERVED, err);
		if (fd == -ENOENT)
			rc = error_set(err, EINVAL,
				       "the trace instance %s is not in reserved memory", name);
		else if (fd < 0)
			rc = fd;
		file_close(&fd);
	}
	if (rc == -ENOENT || rc == -EINVAL)
		error_append(err,
			     "; boot Linux 6.12 or later with reserve_mem=8M:2M:trace "
			     "trace_instance=%s^traceoff@trace",
			     name);
	return rc;
}

void reserved_close(struct reserved *r)
{
	instance_remove(r->instance);
	tracing_close(r->tracing);
}

int reserved_check_unused(const struct reserved *r, struct error *err)
{
	struct buffer on = { 0 };
	int rc = read_file(r, "set_event", &on, err);
	if (rc == 0 && !on.length)
		rc = read_file(r, "current_tracer", &on, err);

	const char *text = buffer_text(&on);
	if (rc == 0 && !text_equal(text, "nop\n"))
		rc = error_set(err, EBUSY,
			       "something else has switched %.*s on in the trace instance %s; "
			       "switch it off, or give gatord an instance of its own",
			       (int)strcspn(text, "\n"), text, r->name);
	buffer_free(&on);
	return rc;
}

int reserved_count_bytes(const struct reserved *r, unsigned cpu, uint64_t *bytes, struct error *err)
{
	char file[64];
	struct buffer stats = { 0 };
	text_format(file, sizeof(file), "per_cpu/cpu%u/stats", cpu);
	int rc = r->machine->cpus[cpu].present ? read_file(r, file, &stats, err) : 0;
	const char *text = buffer_text(&stats);
	*bytes = instance_stat(text, "entries") ? instance_stat(text, "bytes") : 0;
	buffer_free(&stats);
	return rc;
}

int reserved_open_ring(const struct reserved *r, unsigned cpu, struct error *err)
{
	char file[64];
	text_format(file, sizeof(file), "per_cpu/cpu%u/trace_pipe_raw", cpu);
	return instance_open(r->instance, file, err);
}

static int remove_filters(const struct reserved *r, struct error *err)
{
	struct buffer events = { 0 };
	int rc = read_file(r, "set_event", &events, err);
	for (const char *line = buffer_text(&events); rc == 0 && *line;) {
		char tracepoint[256];
		size_t length = strcspn(line, "\n");
		text_format(tracepoint, sizeof(tracepoint), "%.*s", (int)length, line);
		char *colon = strchr(tracepoint, ':');
		if (colon)
			*colon = '/';
		rc = instance_set_filter(r->instance, tracepoint, "0", err);
		line += length + (line[length] == '\n');
	}
	buffer_free(&events);
	return rc;
}

/*
 * The first write to an `enable` file after a boot empties the rings, so that must come before the
 * stamps. Truncating the instance's `trace` passes over the CPUs that are offline.
 */
int reserved_clear(const struct reserved *r, struct error *err)
{
	int rc = instance_write(r->instance, "tracing_on", "0", err);
	if (rc == 0)
		rc = remove_filters(r, err);
	if (rc == 0)
		rc = instance_write(r->instance, "events/enable", "0", err);
	if (rc == 0)
		rc = instance_write(r->instance, "trace", "", err);

	for (unsigned cpu = 0; rc == 0 && cpu < r->machine->cpu_count; cpu++) {
		char file[64];
		uint64_t bytes;
		text_format(file, sizeof(file), "per_cpu/cpu%u/trace", cpu);
		rc = reserved_count_bytes(r, cpu, &bytes, err);
		if (rc == 0 && bytes)
			rc = instance_write(r->instance, file, "", err);
	}
	return rc;
}

int reserved_start(const struct reserved *r, struct error *err)
{
	int rc = instance_set_up(r->instance, err);
	if (rc == 0)
		rc = instance_write(r->instance, "set_event_pid", "", err);
	if (rc == 0)
		rc = instance_write(r->instance, "set_event_notrace_pid", "", err);
	if (rc == 0)
		rc = instance_write(r->instance, "options/markers", "1", err);
	return rc < 0 ? rc : instance_write(r->instance, "tracing_on", "1", err);
}

static int write_markers(const struct reserved *r, const char *stamp, struct error *err)
{
	char marker[MARKER_BYTES + 1];
	int rc = 0;
	text_format(marker, sizeof(marker), "%-*s", MARKER_BYTES, stamp);
	for (int i = 0; rc == 0 && i <= getpagesize() / MARKER_BYTES; i++)
		rc = instance_write(r->instance, "trace_marker", marker, err);
	if (rc == -EBADF)
		error_append(err, "; the instance's tracing_cpumask must hold every CPU");
	return rc;
}

static int take_first_page(const struct reserved *r, unsigned cpu, struct error *err)
{
	int fd = reserved_open_ring(r, cpu, err);
	if (fd < 0)
		return fd;

	size_t page_bytes = (size_t)getpagesize();
	uint8_t *page = malloc(page_bytes);
	int rc = page ? 0 : error_no_memory(err);
	if (page && read(fd, page, page_bytes) < 0)
		rc = error_errno(err, errno, "cannot read CPU %u's ring", cpu);
	free(page);
	close(fd);
	return rc;
}

int reserved_stamp(const struct reserved *r, unsigned cpu, const char *stamp, struct error *err)
{
	cpu_set_t before, only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof(before), &before) < 0 ||
	    sched_setaffinity(0, sizeof(only), &only) < 0)
		return 0;
	int rc = write_markers(r, stamp, err);
	(void)sched_setaffinity(0, sizeof(before), &before);

	if (rc == 0)
		rc = take_first_page(r, cpu, err);
	return rc < 0 ? rc : 1;
}

int reserved_enable(const struct reserved *r, const struct channel_event *event, struct error *err)
{
	const char *tracepoint = event->format->tracepoint;
	int rc = instance_set_filter(r->instance, tracepoint, event->filter ? event->filter : "0",
				     err);
	if (rc == 0)
		rc = instance_enable(r->instance, tracepoint, err);
	if (rc < 0)
		error_prefix(err, "%s", event->counter->id);
	return rc;
}

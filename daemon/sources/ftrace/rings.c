#include "daemon/sources/ftrace/rings.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/system/machine/namespaces.h"
#include "events/decode/page.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

/* A reader is woken when its ring is this full, which leaves the rest for it to get a CPU. */
#define WAKE_PERCENT "25"

#define LEAST_SUB_BUFFERS 16

/* The kernel drops a record that fits no sub-buffer, and does not count it. This holds two paths.
 */
#define LEAST_SUB_BUFFER_BYTES (16 * 1024)

/* A sub-buffer's, and a large record's. */
#define HEADERS_BYTES 24

#define EXEC_TRACEPOINT "sched/sched_process_exec"
#define EXEC_TRIGGER "events/" EXEC_TRACEPOINT "/trigger"

static int size_rings(struct ftrace_rings *r, enum rings_form form, struct error *err)
{
	size_t ring_bytes = r->env->ring_bytes;
	char text[32];

	/* From Linux 6.8. The kernel keeps the old size if it finds no memory for the new. */
	bool large =
		form == RINGS_PAGES && ring_bytes >= (size_t)LEAST_SUB_BUFFERS * FTRACE_READ_BYTES;
	text_format(text, sizeof(text), "%d",
		    (large ? FTRACE_READ_BYTES : LEAST_SUB_BUFFER_BYTES) / 1024 - 1);
	if (form != RINGS_SYSTEM_PAGES)
		instance_write(r->instance, "buffer_subbuf_size_kb", text, NULL);

	int64_t page_kb = instance_read_number(r->instance, "buffer_subbuf_size_kb",
					       sysconf(_SC_PAGESIZE) / 1024);
	r->read_bytes = form >= RINGS_TEXT ? FTRACE_READ_BYTES : (size_t)page_kb * 1024;

	/* Linux 6.12, for one, keeps the limit of a system page however large the sub-buffers are.
	 */
	bool limit_grew = (form == RINGS_PAGES || form == RINGS_TEXT) && r->channel->event_count &&
			  page_kb * 1024 > sysconf(_SC_PAGESIZE) &&
			  instance_takes_long_marker(r->instance);
	r->record_limit_bytes =
		(size_t)(limit_grew ? page_kb * 1024 : sysconf(_SC_PAGESIZE)) - HEADERS_BYTES;
	if (r->read_bytes > FTRACE_READ_BYTES)
		return error_set(err, ENOTSUP,
				 "trace pages of %zu bytes are not supported; use --collector perf",
				 r->read_bytes);

	instance_write(r->instance, "buffer_percent", WAKE_PERCENT, NULL);
	text_format(text, sizeof(text), "%zu", ring_bytes / 1024);
	int rc = instance_write(r->instance, "buffer_size_kb", text, err);
	if (rc == -ENOMEM)
		error_append(err, "; choose smaller rings with --mmap-pages");
	return rc;
}

/* A 32-bit daemon may run on a 64-bit kernel. */
static int read_long_size(struct ftrace_rings *r, struct error *err)
{
	struct buffer header = { 0 };
	int rc = tracing_read(r->env->tracing, "events/header_page", &header, err);
	struct page_layout layout;
	bool understood = page_read_layout(buffer_text(&header), &layout);

	r->long_bytes = layout.long_bytes;
	buffer_free(&header);
	if (rc == 0 && !understood)
		return error_set(
			err, EPROTO,
			"this kernel's events/header_page is not understood; use --collector perf");
	return rc;
}

/* The instance has inherited whatever layout someone chose for the top level. */
static void set_plain_text(struct instance *instance, enum rings_form form)
{
	static const char *const unwanted[] = {
		"latency-format", "raw", "hex", "bin", "verbose", "fields", "printk-msg-only"
	};

	for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
		instance_set_option(instance, unwanted[i], false);
	/* With this off, Linux 6.1 prints nothing for a %s. */
	instance_set_option(instance, "hash-ptr", true);
	instance_set_option(instance, "context-info", true);
	instance_set_option(instance, "irq-info", form == RINGS_MERGED_TEXT);
}

bool ftrace_follows_both_tasks(const struct format *format)
{
	return text_equal(format->tracepoint, "sched/sched_switch") ||
	       text_starts_with(format->tracepoint, "sched/sched_wak");
}

/* Inside a pid namespace only markers and forwarded records come this way, and cannot be narrowed.
 */
static int follow_scope(struct ftrace_rings *r, struct error *err)
{
	const struct scope *scope = r->env->scope;
	if (scope->system_wide || !in_initial_pid_namespace())
		return 0;

	for (size_t i = 0; i < r->channel->event_count; i++)
		if (ftrace_follows_both_tasks(r->channel->events[i].format))
			engine_notice(
				r->env->engine,
				&(struct notice){ .kind = NOTICE_REMARK,
						  .cpu = NO_CPU,
						  .text = "through ftrace, an application's "
							  "switches and wake-ups include those to "
							  "it, not only those from it" });

	struct buffer tids = { 0 };
	for (size_t i = 0; i < scope->tid_count; i++)
		buffer_printf(&tids, "%d ", scope->tids[i]);

	int rc = tids.failed ? error_no_memory(err)
			     : instance_write(r->instance, "options/event-fork",
					      scope->inherit ? "1" : "0", err);
	if (rc == 0)
		rc = instance_write(r->instance, "set_event_pid", buffer_text(&tids), err);
	buffer_free(&tids);
	return rc;
}

/*
 * Before Linux 5.17 a traceon trigger switches the top level on, and not its own instance. Nor does
 * it let the event through that fires it. The other way is slow to undo for many events.
 */
static enum rings_start choose_start(const struct ftrace_rings *r)
{
	const struct scope *scope = r->env->scope;
	if (scope->system_wide || !in_initial_pid_namespace() || !scope->on_exec ||
	    scope->tid_count != 1)
		return START_AT_ONCE;

	for (size_t i = 0; i < r->channel->event_count; i++)
		if (text_equal(r->channel->events[i].format->tracepoint, EXEC_TRACEPOINT))
			return START_EVENTS_AT_EXEC;
	return machine_kernel_at_least(r->env->machine, 5, 17) ? START_RINGS_AT_EXEC
							       : START_EVENTS_AT_EXEC;
}

static int trigger_at_exec(struct ftrace_rings *r, const char *action, struct error *err)
{
	char trigger[256];
	text_format(trigger, sizeof(trigger), "%s:1 if pid == %d", action, r->env->scope->tids[0]);
	return instance_append(r->instance, EXEC_TRIGGER, trigger, err);
}

static int enable_event(struct ftrace_rings *r, const struct format *format, struct error *err)
{
	if (text_starts_with(format->tracepoint, "ftrace/"))
		return error_set(err, EINVAL,
				 "only perf can collect %s; use --collector perf, or name the "
				 "function in a `function` counter",
				 format->tracepoint);
	if (r->start != START_EVENTS_AT_EXEC || text_equal(format->tracepoint, EXEC_TRACEPOINT))
		return instance_enable(r->instance, format->tracepoint, err);

	char action[192];
	text_format(action, sizeof(action), "enable_event:%.*s:%s",
		    (int)(format->event - format->tracepoint) - 1, format->tracepoint,
		    format->event);
	return trigger_at_exec(r, action, err);
}

static int enable_events(struct ftrace_rings *r, struct error *err)
{
	for (size_t i = 0; i < r->channel->event_count; i++) {
		const struct channel_event *event = &r->channel->events[i];
		const char *tracepoint = event->format->tracepoint;
		int rc = event->filter
				 ? instance_set_filter(r->instance, tracepoint, event->filter, err)
				 : 0;
		if (rc == 0)
			rc = enable_event(r, event->format, err);
		if (rc < 0) {
			error_prefix(err, "%s", event->counter->id);
			return rc;
		}
	}
	return 0;
}

static int open_for_cpu(struct ftrace_rings *r, unsigned cpu, const char *name, int *fd,
			struct error *err)
{
	char file[64];
	text_format(file, sizeof(file), "per_cpu/cpu%u/%s", cpu, name);
	int rc = instance_open(r->instance, file, err);
	*fd = rc < 0 ? -1 : rc;
	return rc >= 0 || (rc == -ENOENT && !r->env->machine->cpus[cpu].present) ? 0 : rc;
}

/* A reader of an offline CPU stays valid, and gets that CPU's records when it returns. */
static int open_readers(struct ftrace_rings *r, enum rings_form form, struct error *err)
{
	const char *reader = form == RINGS_TEXT ? "trace_pipe" : "trace_pipe_raw";
	int rc = 0;
	for (unsigned cpu = 0; rc == 0 && cpu < r->env->machine->cpu_count; cpu++) {
		rc = open_for_cpu(r, cpu, "stats", &r->cpus[cpu].stats_fd, err);
		if (rc == 0 && !r->is_merged)
			rc = open_for_cpu(r, cpu, reader, &r->cpus[cpu].fd, err);
	}
	if (rc == 0 && r->is_merged)
		rc = r->cpus[0].fd = instance_open(r->instance, "trace_pipe", err);
	return rc < 0 ? rc : 0;
}

int ftrace_rings_open(struct ftrace_rings *r, const struct source_env *env,
		      const struct channel *channel, enum rings_form form, struct error *err)
{
	unsigned cpu_count = env->machine->cpu_count;
	*r = (struct ftrace_rings){ .env = env,
				    .channel = channel,
				    .is_merged = form == RINGS_MERGED_TEXT,
				    .cpus = calloc(cpu_count, sizeof(*r->cpus)) };
	if (!r->cpus)
		return error_no_memory(err);
	for (unsigned cpu = 0; cpu < cpu_count; cpu++)
		r->cpus[cpu].fd = r->cpus[cpu].stats_fd = -1;

	r->start = choose_start(r);
	int rc = instance_create(&r->instance, env->tracing, err);
	if (rc == 0)
		rc = size_rings(r, form, err);
	if (rc == 0 && form >= RINGS_TEXT)
		set_plain_text(r->instance, form);
	else if (rc == 0)
		rc = read_long_size(r, err);
	if (rc == 0)
		rc = follow_scope(r, err);
	if (rc == 0)
		rc = enable_events(r, err);
	return rc < 0 ? rc : open_readers(r, form, err);
}

void ftrace_rings_close(struct ftrace_rings *r)
{
	for (unsigned cpu = 0; r->cpus && cpu < r->env->machine->cpu_count; cpu++) {
		file_close(&r->cpus[cpu].fd);
		file_close(&r->cpus[cpu].stats_fd);
	}
	free(r->cpus);
	instance_remove(r->instance);
}

void ftrace_rings_report_switched_off(struct ftrace_rings *r)
{
	bool awaits_exec = r->start == START_RINGS_AT_EXEC &&
			   instance_file_holds(r->instance, EXEC_TRIGGER, "count=1");

	if (!awaits_exec && instance_file_holds(r->instance, "tracing_on", "0"))
		engine_notice_now(r->env->engine, NOTICE_HIDDEN, NO_CPU, 0,
				  "another program switched off tracing_on in the capture's trace "
				  "instance; have it leave instances/gavial-* alone, or use "
				  "--collector perf");
}

int ftrace_rings_switch(struct ftrace_rings *r, bool on, struct error *err)
{
	if (on && r->start == START_RINGS_AT_EXEC)
		return trigger_at_exec(r, "traceon", err);
	if (!on)
		ftrace_rings_report_switched_off(r);
	r->stopped = !on;
	return instance_write(r->instance, "tracing_on", on ? "1" : "0", err);
}

void ftrace_rings_report_vanished(struct ftrace_rings *r)
{
	for (size_t i = 0; i < r->channel->event_count; i++) {
		const char *tracepoint = r->channel->events[i].format->tracepoint;
		if (instance_is_enabled(r->instance, tracepoint))
			continue;

		struct error why;
		error_format(
			&why, 0,
			"the tracepoint %s went away during the capture, as when its module is "
			"unloaded; the kernel then discards unread records, so other counters may "
			"miss some too; load the module and capture again",
			tracepoint);
		engine_notice_now(r->env->engine, NOTICE_SOURCE_FAILED, NO_CPU, 0, why.text);
	}
}

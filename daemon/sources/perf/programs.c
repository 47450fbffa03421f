/*
 * programs.c: looks out for programs that the kernel keeps from the other sources. perf stops
 * following a thread that gains rights by exec(), and syscalls/ events pass over 32-bit programs.
 */
#include <stdlib.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/set.h"
#include "daemon/sources/source.h"
#include "daemon/system/process/tasks.h"
#include "events/decode/page.h"
#include "support/array.h"
#include "support/file.h"
#include "support/map.h"
#include "support/processes.h"
#include "support/text.h"

#define RING_BYTES ((size_t)512 * 1024)

/* In /proc/PID/stat, counted from the end of the name. */
#define STACK_START_FIELD 26

/* What a thread last did about exec(). Its records may lie in the rings of several CPUs. */
struct exec_trail {
	uint64_t exec_ns;
	uint64_t mapped_ns;
	char name[TASK_NAME_BYTES];
};

/* Something to judge once every ring has been read past it. */
struct finding {
	uint64_t time_ns;
	int32_t tid;
	bool is_exit; /* else it has mapped the kernel's code for 32-bit programs */
};

struct programs {
	struct source source;
	const struct source_env *env;
	enum notice_harm if_detached;
	bool counts_calls; /* on a 64-bit kernel */
	struct perf_request request;
	struct perf_set *set; /* NULL, with the reason in `blind`, if perf cannot be used */
	struct error blind;
	struct map histories; /* by thread; the values are pointers */
	ARRAY(struct finding) findings;
	bool missed_records;
};

static struct programs *of(struct source *s)
{
	return (struct programs *)s;
}

static struct exec_trail *history_at(const uint64_t *value)
{
	return value ? (struct exec_trail *)(uintptr_t)*value : NULL;
}

static struct exec_trail *history_of(struct programs *p, int32_t tid)
{
	struct exec_trail *h = history_at(map_find(&p->histories, (uint64_t)tid));
	if (h)
		return h;

	h = calloc(1, sizeof(*h));
	if (h && map_put(&p->histories, (uint64_t)tid, (uintptr_t)h))
		return h;
	free(h);
	p->missed_records = true;
	return NULL;
}

static void report_32_bit(const struct programs *p, const char *name)
{
	char text[256];
	text_format(text, sizeof(text),
		    "%s is a 32-bit program, whose calls syscalls/ events do not see on a 64-bit "
		    "kernel; count raw_syscalls/sys_enter, with a filter on its id",
		    *name ? name : "a process");
	engine_notice_now(p->env->engine, NOTICE_HIDDEN, NO_CPU, 0, text);
}

static void report_detached(const struct programs *p, const char *name)
{
	bool totals = p->if_detached == HARMS_TOTALS;
	char text[320];
	text_format(
		text, sizeof(text),
		"perf stopped following %s and its children, as it does any program that is "
		"set-user-ID, set-group-ID, given capabilities or unreadable; capture the whole "
		"system%s",
		name, totals ? ", or for tracepoints use --collector ftrace" : "");
	engine_notice_now(p->env->engine, totals ? NOTICE_HIDDEN : NOTICE_LOST_SCHEDULER, NO_CPU, 0,
			  text);
}

/* The kernel tells of a thread that it detaches as if it had exited, before its code is mapped. */
static void judge(struct programs *p, const struct finding *f)
{
	struct exec_trail *h = history_at(map_find(&p->histories, (uint64_t)f->tid));
	if (!f->is_exit) {
		report_32_bit(p, h ? h->name : "");
		return;
	}
	/* An id passes on: to a thread that calls exec(), or to a new one. */
	if (!h || h->exec_ns > f->time_ns)
		return;
	if (h->exec_ns > h->mapped_ns && p->if_detached && !p->missed_records)
		report_detached(p, h->name);
	map_remove(&p->histories, (uint64_t)f->tid);
	free(h);
}

static bool is_32_bit_vdso(const struct perf_mapping *mapping)
{
	return mapping->start <= UINT32_MAX &&
	       (text_equal(mapping->path, "[vdso]") || text_equal(mapping->path, "[sigpage]"));
}

static void take_record(struct programs *p, const struct perf_record *r)
{
	bool is_exec = r->type == PERF_RECORD_COMM && r->comm.is_exec;
	bool is_map = r->type == PERF_RECORD_MMAP;
	struct exec_trail *h = is_exec || is_map ? history_of(p, r->tid) : NULL;

	if (h && is_map && r->time_ns > h->mapped_ns)
		h->mapped_ns = r->time_ns;
	if (h && is_exec && r->time_ns > h->exec_ns) {
		h->exec_ns = r->time_ns;
		text_format(h->name, sizeof(h->name), "%s", r->comm.name);
	}

	struct finding finding = { r->time_ns, r->tid, .is_exit = r->type == PERF_RECORD_EXIT };
	if (finding.is_exit || (is_map && p->counts_calls && is_32_bit_vdso(&r->mapping)))
		p->missed_records |= !array_push(&p->findings, finding);
}

static void read_ring(struct programs *p, struct perf_ring *ring)
{
	const struct perf_layout layout = { .sample_type = p->request.attr.sample_type,
					    .sample_id_all = true };
	const uint64_t *words;
	size_t count;

	perf_ring_begin(ring);
	while ((words = perf_ring_next(ring, &count))) {
		struct perf_record record;
		p->missed_records |= perf_set_account(p->set, ring->cpu, words, count) > 0;
		if (perf_record_decode(&record, &layout, words, count))
			take_record(p, &record);
	}
	perf_ring_release(ring);
}

static void read_rings(struct programs *p)
{
	size_t ripe = p->findings.count;

	for (unsigned cpu = 0; cpu < p->env->machine->cpu_count; cpu++)
		if (perf_set_ring(p->set, cpu))
			read_ring(p, perf_set_ring(p->set, cpu));
	if (!ripe)
		return;
	for (size_t i = 0; i < ripe; i++)
		judge(p, &p->findings.items[i]);
	p->findings.count -= ripe;
	memmove(p->findings.items, p->findings.items + ripe,
		p->findings.count * sizeof(*p->findings.items));
}

/* One thread reads every ring, so that the histories need no lock. */
static uint64_t drain(struct source *s, unsigned cpu)
{
	if (cpu == 0 && of(s)->set)
		read_rings(of(s));
	return SOURCE_EMPTY;
}

/* The start of the stack reads 0 for a kernel thread, and for a process that we may not inspect. */
static void check_running(const struct programs *p, long id)
{
	char path[64];
	struct buffer stat = { 0 };
	text_format(path, sizeof(path), "/proc/%ld/task/%ld/stat", id, id);
	(void)file_read(path, 4096, &stat, NULL);

	const char *name = strchr(buffer_text(&stat), '(');
	const char *end = strrchr(buffer_text(&stat), ')');
	const char *field = name ? end : NULL;
	for (unsigned i = 0; field && i < STACK_START_FIELD; i++)
		field = strchr(field + 1, ' ');

	uint64_t stack = field ? strtoull(field, NULL, 10) : 0;
	if (stack && stack <= UINT32_MAX) {
		char copy[TASK_NAME_BYTES];
		text_format(copy, sizeof(copy), "%.*s", (int)(end - name - 1), name + 1);
		report_32_bit(p, copy);
	}
	buffer_free(&stat);
}

static void describe(struct source *s)
{
	const struct programs *p = of(s);
	const struct scope *scope = p->env->scope;
	if (!p->counts_calls || scope->on_exec)
		return;

	for (size_t i = 0; i < scope->tid_count; i++)
		if (scope->tids[i] != scope->command_pid)
			check_running(p, scope->tids[i]);

	pid_list all = { 0 };
	if (scope->system_wide)
		(void)processes_list_ids("/proc", &all);
	for (size_t i = 0; i < all.count; i++)
		check_running(p, all.items[i]);
	free(all.items);
}

static int start(struct source *s, struct error *err)
{
	(void)err;
	if (of(s)->set)
		perf_set_start(of(s)->set);
	return 0;
}

static int wake_fd(struct source *s, unsigned cpu)
{
	return of(s)->set ? perf_set_wake_fd(of(s)->set, cpu) : -1;
}

static void cpu_changed(struct source *s, unsigned cpu, bool online, uint64_t time_ns)
{
	if (of(s)->set)
		perf_set_cpu_changed(of(s)->set, cpu, online, time_ns);
}

static void stop(struct source *s)
{
	if (of(s)->set)
		perf_set_stop(of(s)->set);
}

static void report_blindness(struct source *s)
{
	const struct programs *p = of(s);
	struct error why = p->blind;

	if (p->missed_records)
		error_format(&why, 0, "some records of exec() were lost");
	if (!why.text[0])
		return;
	error_prefix(&why, "a set-user-ID or 32-bit program may have gone uncounted");
	bool harms_totals =
		p->missed_records && (p->counts_calls || p->if_detached == HARMS_TOTALS);
	engine_notice_now(p->env->engine, harms_totals ? NOTICE_HIDDEN : NOTICE_REMARK, NO_CPU, 0,
			  why.text);
}

static void finish(struct source *s)
{
	struct programs *p = of(s);

	for (unsigned cpu = 0; p->set && cpu < p->env->machine->cpu_count; cpu++)
		p->missed_records |= perf_set_final_loss(p->set, cpu) > 0;
	if (p->set)
		read_rings(p);
	report_blindness(s);
}

static void close_programs(struct source *s)
{
	struct programs *p = of(s);

	perf_set_close(p->set);
	for (size_t i = 0; i < p->histories.capacity; i++)
		if (p->histories.slots[i].used)
			free(history_at(&p->histories.slots[i].value));
	map_free(&p->histories);
	free(p->findings.items);
	free(p);
}

static bool is_system_call(const char *tracepoint)
{
	return tracepoint && text_starts_with(tracepoint, "syscalls/");
}

bool source_env_counts_calls(const struct source_env *env)
{
	for (size_t c = 0; c < engine_channel_count(env->engine); c++) {
		const struct channel *channel = engine_channel(env->engine, c);
		for (size_t i = 0; i < channel->event_count; i++)
			if (is_system_call(channel->events[i].format->tracepoint))
				return true;
	}
	/* A counter that is forwarded has no channel. */
	for (size_t i = 0; i < env->selection->count; i++) {
		const struct counter *counter = env->selection->items[i].counter;
		if (is_system_call(counter->tracepoint) || is_system_call(counter->enable))
			return true;
	}
	return false;
}

static bool kernel_has_64_bits(const struct source_env *env)
{
	if (sizeof(long) == 8)
		return true;

	struct buffer header = { 0 };
	struct page_layout layout;
	(void)tracing_read(env->tracing, "events/header_page", &header, NULL);
	bool wide = page_read_layout(buffer_text(&header), &layout) && layout.long_bytes == 8;
	buffer_free(&header);
	return wide;
}

static int open_set(struct programs *p, struct error *err)
{
	const struct source_env *env = p->env;
	struct perf_event_attr attr = perf_attr_dummy();

	attr.comm = attr.comm_exec = attr.mmap = attr.task = attr.sample_id_all = 1;
	attr.sample_type = PERF_SAMPLE_TIME;
	attr.read_format = machine_kernel_at_least(env->machine, 6, 0) ? PERF_READ_LOST : 0;
	attr.inherit = !env->scope->system_wide && env->scope->inherit;
	p->request = (struct perf_request){ .attr = attr, .name = "watching exec()" };

	const struct perf_set_config config = {
		.env = env,
		.scope = env->scope,
		.requests = &p->request,
		.request_count = 1,
		/* Other programs' starts must not fill a ring that was sized for few hits. */
		.ring_bytes = env->scope->system_wide || env->ring_bytes > RING_BYTES
				      ? RING_BYTES
				      : env->ring_bytes,
		.what = "records of exec()",
		.harm = HARMS_NOTHING,
	};
	return perf_set_open(&p->set, &config, err);
}

int perf_programs_open(struct source **out, const struct source_env *env,
		       enum notice_harm if_detached, struct error *err)
{
	static const struct source_ops ops = { .start = start,
					       .describe = describe,
					       .wake_fd = wake_fd,
					       .drain = drain,
					       .cpu_changed = cpu_changed,
					       .stop = stop,
					       .audit = report_blindness,
					       .finish = finish,
					       .close = close_programs };
	struct programs wanted = {
		.source.ops = &ops,
		.env = env,
		.if_detached = env->scope->system_wide ? HARMS_NOTHING : if_detached,
		.counts_calls = source_env_counts_calls(env) && kernel_has_64_bits(env),
	};
	*out = NULL;
	if (!wanted.if_detached && !wanted.counts_calls)
		return 0;

	struct programs *p = malloc(sizeof(*p));
	if (!p)
		return error_no_memory(err);
	*p = wanted;

	struct error why;
	if (open_set(p, &why) < 0)
		p->blind = why;
	*out = &p->source;
	return 0;
}

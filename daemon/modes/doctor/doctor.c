/* doctor.c: runs the checks in order, and traces each that cannot run to its first cause. */
#include "daemon/modes/doctor/doctor.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>

#include "daemon/modes/doctor/exam.h"
#include "daemon/system/process/signals.h"
#include "support/doctor_hint.h"
#include "support/text.h"

#define NEEDS(id) (1U << EXAM_##id)
#define NEEDS_CAPTURE (NEEDS(CLOCK) | NEEDS(TRACEFS))
#define WRONG_TOTALS "this collector cannot be relied on here"

static const struct {
	const char *name;
	void (*run)(struct exam *e);
} steps[] = {
#define STEP(id, name) { #name, examine_##name },
	EXAM_CHECKS(STEP)
};

/* What each check rests on, and what it means if the thing is missing. */
static const struct {
	unsigned needs;
	bool is_essential;
	const char *cost;
} stakes[EXAM_COUNT] = {
	[EXAM_LOCKDOWN] = { 0, true,
			    "ftrace and probes are refused even to root, and a kernel that boots "
			    "so has no tracepoints at all" },
	[EXAM_CLOCK] = { 0, true, "no capture starts" },
	[EXAM_TRACEFS] = { 0, true,
			   "no tracepoint can be counted, which rules out most counters and "
			   "analyses" },
	[EXAM_SYSCALLS] = { NEEDS(TRACEFS), false,
			    "system calls can be counted only by number, through raw_syscalls/" },
	[EXAM_FTRACE] = { NEEDS(TRACEFS) | NEEDS(LOCKDOWN), false,
			  "tracepoints go through perf, which costs more, and there are no markers "
			  "or probes" },
	[EXAM_MARKERS] = { NEEDS(FTRACE), false,
			   "phases that programs write to trace_marker are lost" },
	[EXAM_PERF] = { 0, true,
			"profiles, scheduler data and the CPU's counters are missing or limited" },
	[EXAM_PMU] = { 0, false, "cycles, instructions and cache misses cannot be counted" },
	[EXAM_KALLSYMS] = { 0, false, "the kernel's functions have no names in profiles" },
	[EXAM_KPROBES] = { NEEDS_CAPTURE | NEEDS(FTRACE), false,
			   "the kernel's functions cannot be counted or timed" },
	[EXAM_UPROBES] = { NEEDS_CAPTURE | NEEDS(FTRACE), false,
			   "programs' functions and static probes cannot be counted or timed" },
	[EXAM_BTF] = { 0, false,
		       "without BPF, system calls and task switches cost more to count; totals are "
		       "the same" },
	[EXAM_BPF] = { NEEDS_CAPTURE | NEEDS(BTF), false,
		       "system calls and task switches cost more to count; totals are the same" },
	[EXAM_TRACERS] = { .needs = NEEDS(TRACEFS) | NEEDS(LOCKDOWN) },
	[EXAM_BY_FTRACE] = { NEEDS_CAPTURE | NEEDS(FTRACE), true, WRONG_TOTALS },
	[EXAM_BY_PERF] = { NEEDS_CAPTURE | NEEDS(PERF), true, WRONG_TOTALS },
	[EXAM_BY_BPF] = { NEEDS(BPF), false, WRONG_TOTALS },
};

static PRINTF_LIKE(4, 0) void conclude(struct exam *e, enum doctor_status status, const char *cost,
				       const char *format, va_list args)
{
	struct error message;
	vsnprintf(message.text, sizeof(message.text), format, args);
	char *hint = strstr(message.text, DOCTOR_HINT);
	if (hint)
		*hint = '\0';

	struct doctor_check *check = &e->checks[e->now];
	char *cure = status == DOCTOR_OK ? NULL : strstr(message.text, "; ");
	if (cure) {
		*cure = '\0';
		check->advice = arena_copy(&e->arena, cure + 2);
	} else if (status != DOCTOR_OK) {
		check->advice = "no cure is known; look in the kernel's log, and run again with "
				"--debug";
	}
	check->status = status;
	check->cost = cost;
	check->found = arena_copy(&e->arena, message.text);
}

void exam_pass(struct exam *e, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	conclude(e, DOCTOR_OK, NULL, format, args);
	va_end(args);
}

void exam_skip(struct exam *e, const char *why)
{
	e->checks[e->now].status = DOCTOR_SKIPPED;
	e->checks[e->now].found = arena_copy(&e->arena, why);
}

void exam_warn(struct exam *e, const char *cost, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	conclude(e, DOCTOR_WARNING, cost, format, args);
	va_end(args);
}

void exam_missing(struct exam *e, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	conclude(e, stakes[e->now].is_essential ? DOCTOR_FAILED : DOCTOR_WARNING,
		 stakes[e->now].cost, format, args);
	va_end(args);
	e->is_missing[e->now] = true;
}

void exam_blame(struct exam *e, enum exam_id cause)
{
	const struct doctor_check *earlier = &e->checks[cause];
	e->checks[e->now].status = DOCTOR_SKIPPED;
	e->checks[e->now].cause = earlier->cause ? earlier->cause : earlier->name;
	e->is_missing[e->now] = true;
}

static void blame_rights(struct exam *e, const char *root_command)
{
	struct doctor_check *rights = &e->checks[EXAM_RIGHTS];
	enum doctor_status status = stakes[e->now].is_essential ? DOCTOR_FAILED : DOCTOR_WARNING;
	const char *cost = stakes[e->now].cost;

	exam_blame(e, EXAM_RIGHTS);
	rights->status = status > rights->status ? status : rights->status;
	rights->cost = rights->cost ? arena_printf(&e->arena, "%s; %s", rights->cost, cost) : cost;
	if (root_command)
		error_append(&e->root_commands, "%s`%s`", *e->root_commands.text ? " and " : "",
			     root_command);
}

void exam_refused(struct exam *e, int rc, const struct error *why, const char *root_command)
{
	bool is_refusal = rc == -EACCES || rc == -EPERM;
	if (is_refusal && !e->is_privileged)
		blame_rights(e, root_command);
	else if (is_refusal && e->is_missing[EXAM_LOCKDOWN])
		exam_blame(e, EXAM_LOCKDOWN);
	else
		exam_missing(e, "%s", why->text);
}

static void run_step(struct exam *e)
{
	e->checks[e->now].name = steps[e->now].name;
	for (enum exam_id earlier = 0; earlier < e->now; earlier++) {
		if (stakes[e->now].needs & 1U << earlier && e->is_missing[earlier]) {
			exam_blame(e, earlier);
			return;
		}
	}
	steps[e->now].run(e);
}

static int run_steps(struct exam *e, struct error *err)
{
	for (e->now = 0; e->now < EXAM_COUNT; e->now++) {
		if (signals_pending(e->daemon->signal_fd))
			return error_set(err, ECANCELED, "gatord was told to stop");
		log_debug(&e->daemon->log, "checking %s", steps[e->now].name);
		run_step(e);
	}
	examine_refusals(e);
	return 0;
}

int doctor_write(const struct daemon *d, struct buffer *out, struct error *err)
{
	struct exam e = { .daemon = d, .perf_access = perf_access_probe(&d->machine) };
	int rc = tracing_open(&e.tracing, err);
	if (rc < 0)
		return rc;

	/* As for any capture; but a command that this process runs later must not inherit it. */
	struct rlimit files = { 0 };
	bool raised =
		getrlimit(RLIMIT_NOFILE, &files) == 0 &&
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) == 0;
	rc = run_steps(&e, err);
	if (raised)
		(void)setrlimit(RLIMIT_NOFILE, &files);

	const struct checks_document checks = { .version = GAVIAL_VERSION,
						.items = e.checks,
						.count = EXAM_COUNT };
	if (rc == 0)
		checks_write(&checks, out);
	if (rc == 0 && (e.arena.failed || out->failed))
		rc = error_no_memory(err);
	tracing_close(e.tracing);
	arena_free(&e.arena);
	return rc;
}

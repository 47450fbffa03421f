/* exam.h: one run of the doctor's checks, and how a check gives its result. */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "daemon/modes/doctor/short_capture.h"
#include "daemon/sources/perf/access.h"
#include "protocol/documents/checks.h"

/* In the order in which they run and are shown. */
#define EXAM_CHECKS(X)               \
	X(KERNEL, kernel)            \
	X(RIGHTS, rights)            \
	X(LOCKDOWN, lockdown)        \
	X(CONTAINER, container)      \
	X(CLOCK, clock)              \
	X(TRACEFS, tracefs)          \
	X(SYSCALLS, syscalls)        \
	X(FTRACE, ftrace)            \
	X(MARKERS, markers)          \
	X(PERF, perf)                \
	X(SAMPLING, sampling)        \
	X(PMU, pmu)                  \
	X(KALLSYMS, kallsyms)        \
	X(KPROBES, kprobes)          \
	X(UPROBES, uprobes)          \
	X(BTF, btf)                  \
	X(BPF, bpf)                  \
	X(LIMITS, limits)            \
	X(TRACERS, tracers)          \
	X(BY_FTRACE, capture_ftrace) \
	X(BY_PERF, capture_perf)     \
	X(BY_BPF, capture_bpf)

#define EXAM_ID(id, name) EXAM_##id,
enum exam_id {
	EXAM_CHECKS(EXAM_ID) EXAM_COUNT
};

struct exam {
	const struct daemon *daemon;
	struct tracing *tracing;
	struct arena arena;
	enum perf_access perf_access;
	bool is_privileged;	    /* so that a refusal is not for want of rights */
	struct short_result by_bpf; /* that capture also tells whether BPF loads */

	enum exam_id now;
	struct doctor_check checks[EXAM_COUNT];
	bool is_missing[EXAM_COUNT]; /* the checks that need it are skipped */
	struct error root_commands;  /* those that would give this user what was refused */
};

/* Each calls one of the functions below. */
#define EXAM_DECLARE(id, name) void examine_##name(struct exam *e);
EXAM_CHECKS(EXAM_DECLARE)

void exam_pass(struct exam *e, const char *format, ...) PRINTF_LIKE(2, 3);

/* It cannot be tried, and nothing is wrong. */
void exam_skip(struct exam *e, const char *why);

/* These two take a message as the rest of gatord words one: "what was found; the cure". */
void exam_warn(struct exam *e, const char *cost, const char *format, ...) PRINTF_LIKE(3, 4);
void exam_missing(struct exam *e, const char *format, ...) PRINTF_LIKE(2, 3);

/* It is missing for a reason that an earlier check gives. */
void exam_blame(struct exam *e, enum exam_id cause);

/*
 * For the result of a call: blames a refusal on the rights or on lockdown, if either is amiss, and
 * else is exam_missing(). root_command, which may be NULL, would give this user the right.
 */
void exam_refused(struct exam *e, int rc, const struct error *why, const char *root_command);

/* Completes the check of rights, from what the later ones were refused. */
void examine_refusals(struct exam *e);

/*
 * source.h: the one interface behind which every kernel interface is collected.
 *
 * Life: open (slow), start, rounds of drain, stop, a last drain of every CPU, finish, close. Calls
 * never overlap, except that drain may run for different CPUs at once, and describe beside the
 * rounds.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/capture/outbox.h"
#include "daemon/inventory/selection.h"
#include "daemon/machine/machine.h"
#include "daemon/settings.h"
#include "daemon/tracing/tracing.h"
#include "events/engine.h"
#include "support/log.h"

/* Whose events are collected. */
struct scope {
	bool system_wide;
	const pid_t *tids; /* every thread that exists now; none of them runs until the start */
	size_t tid_count;
	bool inherit;	   /* their new threads and children too */
	bool on_exec;	   /* count from their next exec(), not from the start */
	pid_t command_pid; /* the -A command, also in a system-wide capture; else 0 */
};

/* What the sources of a capture share. It outlives them. */
struct source_env {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	const struct scope *scope;
	struct tracing *tracing;
	struct engine *engine; /* add counters in open; feed it from start onward */
	struct outbox *outbox; /* NULL when values go to a sink alone */
	const struct log *log;
	size_t ring_bytes;  /* for each ring of each CPU: a power of two */
	uint64_t origin_ns; /* set before start */
};

struct source;

/* Any member but close may be NULL. */
struct source_ops {
	int (*start)(struct source *s, struct error *err);
	/*
	 * The slow part of starting, such as reading /proc. It runs once every source is on, beside
	 * the first rounds; their values are held back until it returns.
	 */
	void (*describe)(struct source *s);
	/* A descriptor that polls readable when the CPU's ring should be drained soon, or -1. */
	int (*wake_fd)(struct source *s, unsigned cpu);
	/*
	 * Moves what the CPU's ring holds, but no more than about one ring's worth, and pauses
	 * early if lane_is_full(). Never blocks. Returns SOURCE_EMPTY, or if there is more to
	 * read, the time up to which the engine has been fed.
	 */
	uint64_t (*drain)(struct source *s, unsigned cpu);
	/*
	 * Between rounds. A CPU that went and came back gives both calls. time_ns is the earliest
	 * at which it may have happened, and may be before the origin.
	 */
	void (*cpu_changed)(struct source *s, unsigned cpu, bool online, uint64_t time_ns);
	/* Switches the events off. The rings keep what they hold. */
	void (*stop)(struct source *s);
	/* After the last drain: reports the losses that only now can be counted. */
	void (*finish)(struct source *s);
	void (*close)(struct source *s);
};

#define SOURCE_EMPTY UINT64_MAX

/* The first member of each source's own struct. */
struct source {
	const struct source_ops *ops;
};

/*
 * Each of these sets *out to NULL, and succeeds, when the capture has no work for it.
 *
 * The engine's channels: */
int ftrace_pages_open(struct source **out, const struct source_env *env,
		      const struct channel *channel, struct error *err);
int ftrace_text_open(struct source **out, const struct source_env *env,
		     const struct channel *channel, struct error *err);
int ftrace_marker_open(struct source **out, const struct source_env *env,
		       const struct channel *channel, struct error *err);
int perf_tracepoints_open(struct source **out, const struct source_env *env,
			  const struct channel *channel, struct error *err);

/*
 * Takes those events of a binary channel that the kernel can sum exactly, and points *channel at
 * the rest, which last as long as the source. It is no failure if the kernel can sum none.
 */
int bpf_sums_open(struct source **out, const struct source_env *env, const struct channel **channel,
		  struct error *err);

/* Scheduler data, PC samples, task names and maps, and the counters that perf counts. */
int perf_system_open(struct source **out, const struct source_env *env, struct error *err);

/* Counters read from /proc, /sys and users' files. */
int polled_open(struct source **out, const struct source_env *env, struct error *err);

/* With --forward-raw: the pages or text of counters that have no `tracepoint`. */
int ftrace_forward_open(struct source **out, const struct source_env *env, struct error *err);

/*
 * Whether the counter's values reach a plain client inside perf's raw records. Any values that the
 * engine has for such a counter go into extension frames only.
 */
bool perf_system_carries(const struct source_env *env, const struct selected *selected);

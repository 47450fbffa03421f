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

#include "daemon/config/scope.h"
#include "daemon/config/selection.h"
#include "daemon/config/settings.h"
#include "daemon/output/receiver.h"
#include "daemon/sources/provider.h"
#include "daemon/system/machine/machine.h"
#include "daemon/system/tracefs/tracing.h"
#include "events/engine/engine.h"
#include "support/log.h"

/* What the sources of a capture share. It outlives them. */
struct source_env {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	const struct scope *scope;
	struct tracing *tracing;
	struct engine *engine;	    /* add counters in open; feed it from start onward */
	const struct raw_sink *raw; /* NULL when only values are wanted */
	const struct log *log;
	size_t ring_bytes;  /* for each ring of each CPU: a power of two */
	uint64_t origin_ns; /* set before start */
	bool keeps_history; /* ranges will be cut from the capture, which may never stop */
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
	int (*second_wake_fd)(struct source *s, unsigned cpu); /* of a source with two rings */
	/*
	 * Moves what the CPU's ring holds, but no more than about one ring's worth, and pauses
	 * early if lane_is_full(). Never blocks. Returns SOURCE_EMPTY, or if there is more to
	 * read, the time up to which the engine has been fed.
	 */
	uint64_t (*drain)(struct source *s, unsigned cpu);
	/* Between rounds: for a source that lags, the time up to which it has fed the engine. */
	uint64_t (*fed_until)(struct source *s);
	/*
	 * Between rounds. A CPU that went and came back gives both calls. time_ns is the earliest
	 * at which it may have happened, and may be before the origin.
	 */
	void (*cpu_changed)(struct source *s, unsigned cpu, bool online, uint64_t time_ns);
	/* Between rounds, for a history: reports the faults that stop and finish would find. */
	void (*audit)(struct source *s);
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
	enum notice_harm if_detached;  /* what it costs if perf stops following a thread */
	size_t record_limit_bytes;     /* a larger record is dropped without a sign; 0 for none */
	const struct channel *channel; /* the events that this limit is for */
	const char *remark; /* on what it cannot see, for the result but not the log; or NULL */
};

/* A source that finds its own work in the settings and the selection. */
struct source_type {
	/* Sets *out to NULL, and succeeds, when the capture has no work for it. */
	int (*open)(struct source **out, const struct source_env *env, struct error *err);
	const struct provider *provider; /* of its counters, for the inventory; or NULL */
};

/* The table in table.c. It ends with NULL. */
extern const struct source_type *const source_types[];

/* The sources below serve the engine's channels. They open as a source_type does. */
int ftrace_pages_open(struct source **out, const struct source_env *env,
		      const struct channel *channel, struct error *err);
int ftrace_text_open(struct source **out, const struct source_env *env,
		     const struct channel *channel, struct error *err);
int ftrace_marker_open(struct source **out, const struct source_env *env,
		       const struct channel *channel, struct error *err);
int perf_tracepoints_open(struct source **out, const struct source_env *env,
			  const struct channel *channel, struct error *err);

/* Whether ftrace gives an application this event also when it is the other task of the two. */
bool ftrace_follows_both_tasks(const struct format *format);

/* Of a perf_tracepoints source: whether another tool's BPF program stands before one of its
 * tracepoints. */
bool perf_tracepoints_are_intercepted(struct source *s);

/*
 * Takes those events of a binary channel that the kernel can sum exactly, and points *channel at
 * the rest, which last as long as the source. It is no failure if the kernel can sum none.
 */
int bpf_sums_open(struct source **out, const struct source_env *env, const struct channel **channel,
		  struct error *err);

/* Reports programs that the other sources cannot see. if_detached is the worst of theirs. */
int perf_programs_open(struct source **out, const struct source_env *env,
		       enum notice_harm if_detached, struct error *err);

/* Reports the records that pass another source's record_limit_bytes. */
int perf_oversize_open(struct source **out, const struct source_env *env,
		       const struct source *limited, struct error *err);

/* Whether any counter rests on a syscalls/ event. */
bool source_env_counts_calls(const struct source_env *env);

/* When a running total that has just been read is due again. A history's ranges cut no reading. */
static inline uint64_t source_env_next_reading_ns(const struct source_env *env, uint64_t now_ns,
						  uint64_t interval_ns)
{
	if (!env->keeps_history)
		return now_ns + interval_ns;
	return now_ns + READING_PERIOD_NS - (now_ns - env->origin_ns) % READING_PERIOD_NS;
}

/* Takes the raw sink's answer to a description, and reports one that it could not keep. */
static inline void source_env_described(const struct source_env *env, bool kept)
{
	if (!kept)
		engine_notice_now(env->engine, NOTICE_SOURCE_FAILED, NO_CPU, 1,
				  "out of memory while describing tasks and events");
}

/* Whether a private instance can have copies of the markers, so that none is polled for. */
bool ftrace_can_copy_markers(const struct tracing *tracing);

/*
 * stream.h: any capture as sink calls: a folder or a connection, Gavial's or Arm's, evaluated on
 * the target or raw. A handle belongs to one thread.
 *
 * What sinks may rely on, however damaged the capture:
 * - A series is announced before use, ids count up from 0, and stream_series() knows it already.
 * - Samples are of amounts and levels, timings of timing series, and hits of log series.
 * - A value's cpu is below info->cpu_count. A notice's cpu, and from_cpu, may also be NO_CPU.
 * - Progress only rises. Between two calls of it, different series and CPUs come in any order.
 *
 * In a capture by Arm's daemon, values may also come after a progress call that is later than they.
 * Counters that are not per_cpu may be folded onto CPU 0; see stream_series.has_cpus.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/counter.h"
#include "events/format.h"
#include "host/stream/losses.h"
#include "host/stream/tasks.h"
#include "support/error.h"
#include "support/sink.h"

#define STREAM_LIMIT_CPUS 8192
#define STREAM_LIMIT_SERIES 262144

enum stream_state {
	STREAM_RUNNING,
	STREAM_ENDED,	  /* in good order */
	STREAM_CUT_SHORT, /* see stream_info.why_cut_short */
};

/* Strings are "" when not known. Only the first five members are known before the first step. */
struct stream_info {
	unsigned cpu_count;
	unsigned protocol;
	bool extended;	    /* has Gavial's extensions */
	const char *source; /* the folder, or the target as the user named it */
	const char *target_name;
	const char *uname;
	uint64_t origin_realtime_ns; /* the target's clocks at time 0 */
	uint64_t origin_boottime_ns;
	uint64_t origin_monotonic_raw_ns;
	bool has_resolution;
	uint64_t resolution_ns;
	uint64_t timer_hz; /* 0 when not known */
	const char *collector;
	bool started;	      /* all sources are on */
	uint64_t duration_ns; /* so far; rates divide by this */
	uint64_t bytes_read;
	uint64_t bytes_total; /* of a folder; 0 for a connection */
	enum stream_state state;
	const char *why_cut_short;
};

/* Valid until stream_close(), strings included. */
struct stream_series {
	struct series series;
	const struct counter *counter; /* never NULL: made up if the capture does not define it */
	const char *label;	       /* "counter", "counter[group]", "counter[group].part" */
	bool has_cpus;		       /* false when its values were folded onto CPU 0 */
};

/* A CPU changes threads. Thread 0 is idle. In application mode, -1 is any other program's. */
struct task_switch {
	uint64_t time_ns;
	uint32_t cpu;
	int32_t previous_tid;
	int32_t next_tid;
	int64_t previous_state; /* the kernel's prev_state; 0 when pre-empted */
};

struct stream;

/* Reads the folder's documents, and no data yet. The suffix .apc may be left out. */
int stream_open_folder(struct stream **out, const char *path, struct error *err);
void stream_close(struct stream *s);

/* These four are called before the first step. Sinks are called in the order they were added. */
int stream_add_sink(struct stream *s, struct sink sink, struct error *err);

/* In time order for each CPU. Set one at most. */
void stream_watch_switches(struct stream *s,
			   void (*on_switch)(void *context, const struct task_switch *change),
			   void *context);

/* Keeps mappings and kallsyms in the task table, which costs memory. Names are always kept.
 * A sink may also call it on FACT_DEFINITIONS, which precedes them. */
void stream_keep_symbols(struct stream *s);

/* The bins in which raw data is evaluated: 1 ms unless set, or 0 for every hit. */
void stream_set_raw_resolution(struct stream *s, uint64_t resolution_ns);

/*
 * Passes on about a megabyte of a folder. Returns 1 while there may be more and 0 at the end.
 * Damage is no error: it gives notices, or the state STREAM_CUT_SHORT. A connection's stream is
 * moved on by live_step() instead.
 */
int stream_step(struct stream *s, struct error *err);

/* Steps a folder to its end. With a verb ("Reading"), a long run shows progress on a terminal. */
int stream_run(struct stream *s, const char *verb, struct error *err);

/* For a sink that cannot go on: the stream ends after the current frame, cut short. */
void stream_abort(struct stream *s, const char *why);
void stream_out_of_memory(struct stream *s);

/* These results stay valid, and up to date, until stream_close(). */
const struct stream_info *stream_info(const struct stream *s);
const struct losses *stream_losses(const struct stream *s);
const struct tasks *stream_tasks(const struct stream *s);

size_t stream_series_count(const struct stream *s);
const struct stream_series *stream_series(const struct stream *s, uint32_t id);

/* The counters that were selected, also those with no series yet. More may appear mid-capture. */
size_t stream_counter_count(const struct stream *s);
const struct counter *stream_counter(const struct stream *s, size_t index);

/* The capture's tracepoint formats and printk strings, for formats_with_id() and rendering. */
struct formats *stream_formats(struct stream *s);

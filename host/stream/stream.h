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

#include "events/catalogue/counter.h"
#include "events/decode/format.h"
#include "host/cli/narrowing.h"
#include "host/stream/sched_events.h"
#include "host/stream/tasks.h"
#include "support/error.h"
#include "support/expression.h"
#include "support/losses.h"
#include "support/sink.h"
#include "support/wide.h"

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
	bool is_published;  /* it has the frames of protocol 23, whatever its number */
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
	const char *command; /* the recorded one, quoted for a shell */
	bool was_signalled;
	bool has_command_status;
	uint64_t command_status;
	bool has_switches;    /* scheduler data; known from its first record */
	bool has_samples;     /* of PCs, likewise */
	bool is_system_wide;  /* that data is of every thread, not of one application's */
	bool started;	      /* all sources are on */
	uint64_t duration_ns; /* so far */
	uint64_t bytes_read;
	uint64_t bytes_total; /* of a folder; 0 for a connection */
	enum stream_state state;
	const char *why_cut_short;
};

/* What the narrowing has made of a series. */
struct narrowed {
	const char *why_inexact; /* NULL while the sinks have had exactly what is inside */
	bool is_withheld;	 /* they get none of its values */
	bool has_bounds;	 /* although it is inexact, these two enclose its sum */
	struct wide least;
	struct wide most;
};

/* Valid until stream_close(), strings included. */
struct stream_series {
	struct series series;
	const struct counter *counter; /* never NULL: made up if the capture does not define it */
	const char *label;	       /* "counter", "counter[group]", "counter[group].part" */
	const char *plain_label; /* for scripts: with the group itself, where that has its name */
	bool has_cpus;		 /* false when its values were folded onto CPU 0 */
	/* A derived_ counter's series are levels with no samples: see host/results/formulas.h. */
	const struct expression *formula; /* as from formula_compile(); NULL for any other */
	bool is_formula_input;
	struct narrowed narrowed;
};

struct status_line;
struct stream;

/* Reads the folder's documents, and no data yet. The suffix .apc may be left out. */
int stream_open_folder(struct stream **out, const char *path, struct error *err);
void stream_close(struct stream *s);

/* These are called before the first step. Sinks are called in the order they were added. */
int stream_add_sink(struct stream *s, struct sink sink, struct error *err);

/* For the model of host/results/sched.h, which everything else should use. */
void stream_watch_scheduler(struct stream *s, const struct sched_watcher *watcher);

/* Keeps a copy. Sinks and the scheduler's model then get only what is inside. */
void stream_narrow(struct stream *s, const struct narrowing *narrowing);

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

/* The same bar, for a caller that takes the steps itself. */
void stream_show_progress(const struct stream *s, struct status_line *status, const char *verb);

/* For a sink that cannot go on: the stream ends after the current frame, cut short. */
void stream_abort(struct stream *s, const char *why);
void stream_out_of_memory(struct stream *s);

/* For one that goes on, though something is amiss. The text names the cause and any cure. */
void stream_report(struct stream *s, enum notice_kind kind, const char *text);

/* These results stay valid, and up to date, until stream_close(). */
const struct stream_info *stream_info(const struct stream *s);
const struct losses *stream_losses(const struct stream *s);
const struct tasks *stream_tasks(const struct stream *s);
const struct narrowing *stream_narrowing(const struct stream *s);

/* At the end: fails if the narrowing names a time or a CPU that the capture does not have. */
int stream_check_narrowing(const struct stream *s, struct error *err);

/* The part of that which is known before the first step. */
int stream_check_cpus(const struct stream *s, struct error *err);

/* How much of the duration is inside the narrowing; rates divide by this. */
uint64_t stream_span_ns(const struct stream *s);

struct sample_source stream_sample_source(const struct stream *s, uint32_t source);

/* The key of tasks_thread_key() for a value's thread. One that two threads share gives a notice. */
int32_t stream_thread_key(struct stream *s, uint32_t series, int32_t tid, uint64_t time_ns);

size_t stream_series_count(const struct stream *s);
const struct stream_series *stream_series(const struct stream *s, uint32_t id);

/* The counters that were selected, also those with no series yet. More may appear mid-capture. */
size_t stream_counter_count(const struct stream *s);
const struct counter *stream_counter(const struct stream *s, size_t index);

/* The capture's tracepoint formats and printk strings, for formats_with_id() and rendering. */
struct formats *stream_formats(struct stream *s);

/*
 * live.h: one live capture, from a private daemon, HOST[:PORT], ssh:// or adb://.
 *
 *     live_open(); optionally live_define() and questions; live_start();
 *     stream_add_sink(live_stream()); live_run(); print; live_close().
 *
 * A handle runs one capture; open another to repeat it. From live_start() to live_close(), a stop
 * signal or the loss of standard output ends the capture in good order (stop.h). A caller that
 * starts programs of its own must clear their signal mask.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/catalogue/catalogue.h"
#include "host/cli/cli.h"
#include "host/stream/interval_buffer.h"
#include "host/stream/stream.h"
#include "protocol/documents/counters.h"
#include "protocol/documents/tracepoints.h"
#include "support/child.h"

struct live_request {
	/* Each is a name, or a list as -C takes it. With none, the daemon's own selection runs. */
	const char *const *counters;
	size_t counter_count;
	bool only_command; /* count COMMAND and its children alone; with --target, if --on-target */
	bool has_resolution; /* used unless the user gave --resolution */
	uint64_t resolution_ns;
	bool scheduler_trace;
	enum session_rate sample_rate; /* unset means none */
	bool call_stacks;	       /* in PC samples */
	bool off_cpu;		       /* stacks at context switches */
	bool with_kernel;	       /* the kernel's frames, also when following processes */
	bool markers;		       /* also select MARKERS_COUNTER */
	bool cheap_markers;	       /* the same, if the kernel can copy them to the daemon */
	bool wakeups;		       /* also select WAKEUP_COUNTER */
	bool narrows;		       /* the caller can pick out --pid from a whole machine */
	bool text_collection;	       /* use_efficient_ftrace="no" */
	bool reads_often;	       /* PMUs' counts are to be read every 10 ms, not every 100 */
	bool from_history; /* replay the daemon's last_ns, or all of its --history if that is 0 */
	uint64_t last_ns;
	const char *save_to; /* also write the capture to this folder */
};

struct live;

/* Reads the argument of --sample-rate. */
int live_take_rate(enum session_rate *rate, const char *name, struct error *err);

/* Connects. Borrows cli until live_close(). */
int live_open(struct live **out, const struct cli *cli, struct error *err);

/* Ends the daemon and COMMAND if they still run. That can be slow, so print the results first. */
void live_close(struct live *l);

/* Whether the daemon is Gavial's. Arm's takes no definitions and lists no tracepoints. */
bool live_is_extended(const struct live *l);

/* Delivers an events XML document of the command's own counters. */
int live_define(struct live *l, const char *events_xml, struct error *err);

/* What the daemon knows, and what it can collect. Valid until live_define() or live_close(). */
int live_offer(struct live *l, const struct catalogue **catalogue,
	       const struct counters_document **available, struct error *err);

/* 0 if the daemon can collect the counter. -ENOENT gives the reason or a suggestion in err. */
int live_check_counter(struct live *l, const char *name, struct error *err);

/* pattern is as in struct request. The caller calls tracepoints_free(). */
int live_tracepoints(struct live *l, const char *pattern, bool names_only,
		     struct tracepoints_document *out, struct error *err);

/* Asks for the capture. No data is read, and COMMAND is held, until the first step. */
int live_start(struct live *l, const struct live_request *request, struct error *err);

/* Whether the daemon counts only the processes of --pid, and their new children. */
bool live_follows_pids(const struct live *l);

/* Valid from live_start() to live_close(). */
struct stream *live_stream(struct live *l);

/* The folder that the request's save_to led to, or NULL. */
const char *live_saved_path(const struct live *l);

/*
 * Waits for data, a signal, wake_fd (if not -1) or timeout_ms (if not -1), and passes data on to
 * the sinks. Starts COMMAND once the capture is on, and stops the capture when COMMAND or
 * --duration ends or wake_fd hangs up. Returns 1 while the capture runs and 0 once it is over. A
 * link that drops mid-capture is no error: the stream is then STREAM_CUT_SHORT.
 */
int live_step(struct live *l, int timeout_ms, int wake_fd, struct error *err);

/* Asks the daemon to stop. Keep stepping for the last data. May be called from a sink. */
void live_stop(struct live *l);

/*
 * Steps to the end. Calls on_interval, which may be NULL, after each of the user's intervals, and
 * always once with is_last: for the count's last interval, for what remains, or with no interval
 * given, for the whole capture.
 */
int live_run(struct live *l, void (*on_interval)(void *context, const struct interval *interval),
	     void *context, struct error *err);

/* Whether a signal ended the capture. */
bool live_was_interrupted(const struct live *l);

const struct command_result *live_command_result(const struct live *l);

/*
 * The command's exit status once its results are out: STATUS_FAILED if the capture was cut short
 * or lost its reader, else verdict_status(). COMMAND's own failure gets a warning.
 */
int live_status(const struct live *l);

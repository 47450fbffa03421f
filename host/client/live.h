/*
 * live.h: one live capture, from a private daemon, HOST[:PORT] or ssh://[user@]host.
 *
 *     live_open(); optionally live_define() and questions; live_start();
 *     stream_add_sink(live_stream()); live_run(); print; live_close().
 *
 * A handle runs one capture; open another to repeat it. From live_start() to live_close(), SIGINT,
 * SIGTERM, SIGHUP and SIGCHLD are blocked, and the first three end the capture in good order. A
 * caller that starts programs of its own must clear their signal mask.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/catalogue.h"
#include "host/common/child.h"
#include "host/common/cli.h"
#include "host/stream/gate.h"
#include "host/stream/stream.h"
#include "protocol/documents/counters.h"
#include "protocol/documents/tracepoints.h"

struct live_request {
	/* Each is a name, or a list as -C takes it. With none, the daemon's own selection runs. */
	const char *const *counters;
	size_t counter_count;
	bool only_command;   /* count COMMAND and its children alone; no effect with --target */
	bool has_resolution; /* used unless the user gave --resolution */
	uint64_t resolution_ns;
	bool scheduler_trace;
	enum session_rate sample_rate; /* unset means none */
	bool call_stacks;	       /* in PC samples */
	bool text_collection;	       /* use_efficient_ftrace="no" */
	const char *save_to;	       /* also write the capture to this folder */
};

struct live;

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

/* Valid from live_start() to live_close(). */
struct stream *live_stream(struct live *l);

/* The folder that the request's save_to led to, or NULL. */
const char *live_saved_path(const struct live *l);

/*
 * Waits for data, a signal, wake_fd (if not -1) or timeout_ms (if not -1), and passes data on to
 * the sinks. Starts COMMAND once the capture is on, and stops the capture when COMMAND or
 * --duration ends. Returns 1 while the capture runs and 0 once it is over. A link that drops
 * mid-capture is no error: the stream is then STREAM_CUT_SHORT.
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
 * The command's exit status once its results are out: STATUS_FAILED if the capture was cut short,
 * else verdict_status(). COMMAND's own failure gets a warning.
 */
int live_status(const struct live *l);

/*
 * The calling thread takes a capture through its life, in order. What must not wait for that has a
 * thread of its own: the host's commands and sending (output), and draining (recorder).
 */
#include "daemon/capture/capture.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

#include "daemon/capture/facts.h"
#include "daemon/capture/recorder.h"
#include "daemon/output/output.h"
#include "daemon/sources/annotations/annotations.h"
#include "daemon/system/process/signals.h"
#include "daemon/target/target.h"
#include "protocol/wire.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"

#define CAPTURE_NICE (-19)

struct capture {
	const struct capture_request *request;
	const struct settings *settings;
	const struct log *log;
	int stop_fd; /* a latch */
	struct output *output;
	struct target *target;
	struct recorder *recorder;
	struct annotations *annotations;
	bool recording;
	uint64_t deadline_ns;
};

/* Waits for a stop, for fd or for the deadline. Returns whether a stop has been asked for. */
static bool await_stop(const struct capture *c, int fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = {
		{ .fd = c->stop_fd, .events = POLLIN },
		{ .fd = c->request->signal_fd, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};
	return poll(fds, ARRAY_SIZE(fds), clock_timeout_ms(deadline_ns)) > 0 &&
	       (fds[0].revents || fds[1].revents);
}

static bool stop_is_asked(const struct capture *c)
{
	return await_stop(c, -1, 0);
}

void capture_claim_resources(void)
{
	(void)setpriority(PRIO_PROCESS, 0, CAPTURE_NICE);

	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
	/* Reaching `ulimit -f` is then a failed write, like a full disk. */
	(void)signal(SIGXFSZ, SIG_IGN);
}

/* The command and the sandbox are forked before there is any thread, ring or folder. */
static int open_all(struct capture *c, struct error *err)
{
	const struct capture_host *host = c->request->host;

	int rc = latch_open(&c->stop_fd, err);
	struct output_config config = {
		.settings = c->settings,
		.selection = c->request->selection,
		.machine = c->request->machine,
		.host = host,
		.folder = c->request->folder,
		.signal_fd = c->request->signal_fd,
		.stop_fd = c->stop_fd,
		.log_path = c->request->log_path,
		.log = c->log,
	};
	if (rc == 0)
		rc = output_open(&c->output, &config, err);
	if (rc == 0)
		rc = target_open(&c->target, &c->settings->target, false, c->log, err);
	capture_claim_resources();
	/* The published profile has no place for annotations. */
	if (rc == 0 && c->request->annotations && c->settings->protocol != WIRE_PROTOCOL_PUBLISHED)
		rc = annotations_open(&c->annotations, err);
	/* Frames and Stop pass through the holder, which must keep up on a busy machine too. */
	if (host)
		(void)setpriority(PRIO_PROCESS, (id_t)host->holder->pid, CAPTURE_NICE);
	return rc < 0 ? rc : output_start(c->output, err);
}

/* Returns 1 once the process of -Q runs, or if there is none to wait for; 0 on a stop. */
static int await_process(struct capture *c, struct error *err)
{
	const char *name = c->settings->target.wait_process;
	if (!name)
		return 1;

	log_info(c->log, "Waiting for a process named %s...", name);
	output_announce_wait(c->output);

	for (;;) {
		uint64_t again_ns;
		int rc = target_search(c->target, &again_ns, err);
		if (rc != 0)
			return rc;
		if (await_stop(c, -1, again_ns)) {
			log_warn(c->log, "Stopped before %s had started; nothing was captured",
				 name);
			return 0;
		}
	}
}

static int start_recorder(struct capture *c, struct error *err)
{
	struct recorder_config config = {
		.settings = c->settings,
		.selection = c->request->selection,
		.machine = c->request->machine,
		.scope = target_scope(c->target),
		.tracing = c->request->tracing,
		.receiver = output_receiver(c->output),
		.log = c->log,
	};
	int rc = recorder_open(&c->recorder, &config, err);
	if (rc < 0)
		return rc;

	/* A host that has the Summary may rely on everything being counted from then on. */
	output_pause(c->output, true);
	rc = recorder_start(c->recorder, err);
	if (rc < 0)
		return rc;

	uint64_t duration_ns = c->settings->duration_ns;
	c->deadline_ns = duration_ns ? clock_now_ns() + duration_ns : UINT64_MAX;
	c->recording = true;
	return 0;
}

static void start_annotations(struct capture *c)
{
	if (!c->annotations)
		return;

	struct annotations_config config = {
		.sockets = c->request->annotations,
		.raw = output_receiver(c->output)->raw,
		.engine = recorder_engine(c->recorder),
		.log = c->log,
	};
	struct error why;
	if (annotations_start(c->annotations, &config, &why) < 0) {
		error_prefix(&why, "This capture has no annotations");
		engine_notice_now(config.engine, NOTICE_REMARK, NO_CPU, 0, why.text);
	}
}

/* No command is run, and an empty capture does not take the place of a real one. */
static int give_up_start(struct capture *c, struct error *err)
{
	if (!output_has_predecessor(c->output))
		return output_publish(c->output, err);
	log_warn(c->log, "Stopped before the capture had started; %s is unchanged",
		 c->request->folder->path);
	return 0;
}

static void await_end(struct capture *c)
{
	for (;;) {
		struct target_wait wait = { .fd = -1, .deadline_ns = c->deadline_ns };
		if (target_ends_capture(c->target, &wait) || clock_now_ns() >= c->deadline_ns ||
		    await_stop(c, wait.fd, wait.deadline_ns))
			break;
	}
	if (output_one_shot_is_full(c->output))
		log_info(c->log, "The one-shot buffer is full");
}

static int record(struct capture *c, struct error *err)
{
	int rc = await_process(c, err);
	if (rc <= 0)
		return rc;

	rc = target_attach(c->target, err);
	if (rc == 0)
		rc = start_recorder(c, err);
	if (rc < 0)
		return rc;
	if (stop_is_asked(c))
		return give_up_start(c, err);

	start_annotations(c);
	output_pause(c->output, false);
	rc = target_release(c->target, recorder_engine(c->recorder), err);
	if (rc == 0 && c->settings->target.is_relayed)
		rc = output_relay_command(c->output, target_pipes(c->target), err);
	if (rc == 0)
		rc = output_publish(c->output, err);
	if (rc < 0)
		return rc;

	log_info(c->log, "Capture started");
	await_end(c);
	return 0;
}

static void stop_recording(struct capture *c)
{
	if (c->target)
		target_let_go(c->target);
	annotations_close(c->annotations);
	if (!c->recording)
		return;
	log_info(c->log, "Ending capture...");
	const struct sink *sink = &output_receiver(c->output)->values;
	facts_send_status(sink, target_result(c->target));
	if (c->request->host && signals_pending(c->request->signal_fd))
		sink_call(sink, fact, FACT_SIGNALLED, "");
	recorder_stop(c->recorder);
}

/* A command that is ended here has no result, but its last words still reach the host. */
static void finish_relay(struct capture *c)
{
	if (!c->target || !c->settings->target.is_relayed)
		return;
	struct command_result result = *target_result(c->target);
	target_end_command(c->target);
	output_end_command(c->output, &result);
}

static void close_all(struct capture *c)
{
	recorder_close(c->recorder);
	target_close(c->target);
	output_close(c->output);
	file_close(&c->stop_fd);
}

int capture_run(const struct capture_request *request, struct error *err)
{
	struct capture c = {
		.request = request,
		.settings = request->settings,
		.log = request->log,
		.stop_fd = -1,
	};

	int rc = open_all(&c, err);
	if (rc == 0)
		rc = record(&c, err);
	stop_recording(&c);
	finish_relay(&c);

	if (c.output)
		rc = output_finish(c.output, rc, err);
	close_all(&c);
	return rc;
}

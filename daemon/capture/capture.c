/*
 * The calling thread takes a capture through its life, in order. What must not wait for that has a
 * thread of its own: the host's commands (host_link), sending (outbox) and draining (recorder).
 */
#include "daemon/capture/capture.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "daemon/capture/annotations.h"
#include "daemon/capture/host_link.h"
#include "daemon/capture/latch.h"
#include "daemon/capture/local_folder.h"
#include "daemon/capture/recorder.h"
#include "daemon/target/target.h"
#include "protocol/wire.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"

#define CAPTURE_NICE (-19)
#define LOG_LIMIT_BYTES (64U << 20)

static const struct host_patience patience = {
	.silent_ns = 30 * NS_PER_S,
	.stalled_ns = 30 * NS_PER_S,
	.signalled_ns = 3 * NS_PER_S,
};

struct capture {
	const struct capture_request *request;
	const struct settings *settings;
	const struct log *log;
	int stop_fd; /* a latch */
	struct host_link *link;
	struct local_folder *folder;
	struct outbox *outbox;
	struct target *target;
	struct recorder_config recorder_config;
	struct recorder *recorder;
	struct annotations *annotations;
	bool recording;
	uint64_t deadline_ns;
};

/* The published profile has no responses above NAK, and no External frames. */
static bool is_current_protocol(const struct capture *c)
{
	return c->settings->protocol != WIRE_PROTOCOL_PUBLISHED;
}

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

static int open_link(struct capture *c, struct error *err)
{
	struct host_link_config config = {
		.host = c->request->host,
		.patience = patience,
		.signal_fd = c->request->signal_fd,
		.stop_fd = c->stop_fd,
		.log = c->log,
	};
	return host_link_open(&c->link, &config, err);
}

static int open_outbox(struct capture *c, struct error *err)
{
	struct outbox_config config = {
		.destination = c->link ? host_link_destination(c->link)
				       : local_folder_destination(c->folder),
		.one_shot_bytes = c->settings->one_shot_bytes,
		.stop_fd = c->stop_fd,
	};
	int rc = outbox_open(&c->outbox, &config, err);
	return rc == 0 && c->link ? host_link_listen(c->link, c->outbox, err) : rc;
}

/* The command is forked before there is any thread, and before it could inherit the folder. */
static int open_all(struct capture *c, struct error *err)
{
	const struct capture_host *host = c->request->host;

	int rc = latch_open(&c->stop_fd, err);
	if (rc == 0 && host)
		rc = open_link(c, err);
	if (rc == 0)
		rc = target_open(&c->target, &c->settings->target, host && host->out_fd == 1,
				 c->log, err);
	capture_claim_resources();
	if (rc == 0 && !host)
		rc = local_folder_open(&c->folder, c->request->folder, c->log, err);
	return rc < 0 ? rc : open_outbox(c, err);
}

/* Returns 1 once the process of -Q runs, or if there is none to wait for; 0 on a stop. */
static int await_process(struct capture *c, struct error *err)
{
	const char *name = c->settings->target.wait_process;
	if (!name)
		return 1;

	log_info(c->log, "Waiting for a process named %s...", name);
	if (c->link && is_current_protocol(c))
		outbox_respond(c->outbox, RESPONSE_ACTIVITY_STARTED);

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
	c->recorder_config = (struct recorder_config){
		.settings = c->settings,
		.selection = c->request->selection,
		.machine = c->request->machine,
		.scope = target_scope(c->target),
		.tracing = c->request->tracing,
		.outbox = c->outbox,
		.log = c->log,
	};
	int rc = recorder_open(&c->recorder, &c->recorder_config, err);
	if (rc < 0)
		return rc;

	/* A host that has the Summary may rely on everything being counted from then on. */
	outbox_pause(c->outbox, true);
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
	if (!c->request->annotations || !is_current_protocol(c))
		return;

	struct annotations_config config = {
		.sockets = c->request->annotations,
		.outbox = c->outbox,
		.engine = recorder_engine(c->recorder),
		.log = c->log,
	};
	struct error why;
	if (annotations_open(&c->annotations, &config, &why) < 0)
		log_warn(c->log, "This capture has no annotations: %s", why.text);
}

/* The first frames reach the disk first: if it is full, an earlier capture must stay. */
static int publish_folder(struct capture *c, struct error *err)
{
	if (!c->folder)
		return 0;
	int rc = outbox_sync(c->outbox, err);
	return rc < 0 ? rc : local_folder_publish(c->folder, err);
}

/* No command is run, and an empty capture does not take the place of a real one. */
static int give_up_start(struct capture *c, struct error *err)
{
	if (!c->folder || !local_folder_has_predecessor(c->folder))
		return publish_folder(c, err);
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
	if (outbox_one_shot_is_full(c->outbox))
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
	outbox_pause(c->outbox, false);
	rc = target_release(c->target, recorder_engine(c->recorder), err);
	if (rc == 0)
		rc = publish_folder(c, err);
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
	recorder_stop(c->recorder);
}

/* Returns whether a log goes with this capture. The caller has not logged `failure` yet. */
static bool read_log(const struct capture *c, const char *failure, struct buffer *text)
{
	if (!c->request->log_path)
		return false;

	struct error why;
	if (file_read(c->request->log_path, LOG_LIMIT_BYTES, text, &why) < 0)
		log_warn(c->log, "The capture's log is incomplete: %s", why.text);
	if (failure)
		buffer_printf(text, "ERROR: %s\n", failure);
	return true;
}

static void take_leave(struct capture *c, const char *failure)
{
	struct buffer text = { 0 };
	if (is_current_protocol(c) && read_log(c, failure, &text)) {
		for (size_t sent = 0; sent < text.length; sent += WIRE_LOG_PIECE_BYTES) {
			size_t left = text.length - sent;
			host_link_send(c->link, RESPONSE_LOG, text.data + sent,
				       left < WIRE_LOG_PIECE_BYTES ? left : WIRE_LOG_PIECE_BYTES);
		}
		host_link_send(c->link, RESPONSE_LOG, NULL, 0);
	}
	buffer_free(&text);

	if (failure)
		host_link_send(c->link, RESPONSE_ERROR, failure, strlen(failure));
	host_link_end(c->link);
}

/* Takes the capture's result so far, and returns the final one; the first failure counts. */
static int finish_for_host(struct capture *c, int rc, struct error *err)
{
	host_link_hurry(c->link);

	struct error why;
	int sent = c->outbox ? outbox_finish(c->outbox, &why) : 0;
	if (rc == 0)
		rc = host_link_fault(c->link, err);
	if (rc == 0 && sent < 0 && !host_link_is_lost(c->link)) {
		rc = sent;
		*err = why;
	}
	take_leave(c, rc < 0 ? err->text : NULL);
	return rc;
}

static int finish_folder(struct capture *c, int rc, struct error *err)
{
	if (!local_folder_is_published(c->folder))
		return rc;

	struct error why;
	int written = outbox_finish(c->outbox, &why);
	if (written == 0) {
		struct buffer text = { 0 };
		bool has_log = read_log(c, rc < 0 ? err->text : NULL, &text);
		written = local_folder_finish(c->folder, has_log ? &text : NULL, &why);
		buffer_free(&text);
	}
	if (rc < 0 || written == 0)
		return rc;
	return error_set(err, -written,
			 "%s; the capture ended early, and %s holds what came before", why.text,
			 c->request->folder->path);
}

static void close_all(struct capture *c)
{
	recorder_close(c->recorder);
	target_close(c->target);
	if (c->link)
		host_link_linger(c->link);
	host_link_close(c->link);
	outbox_close(c->outbox);
	local_folder_close(c->folder);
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

	if (c.link)
		rc = finish_for_host(&c, rc, err);
	else if (c.folder)
		rc = finish_folder(&c, rc, err);
	close_all(&c);
	return rc;
}

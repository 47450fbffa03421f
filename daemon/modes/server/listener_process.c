#include "daemon/modes/server/listener_process.h"

#include <string.h>
#include <unistd.h>

#include "daemon/config/status.h"
#include "daemon/modes/server/admission.h"
#include "daemon/modes/server/dialogue.h"
#include "daemon/modes/server/pending_connections.h"
#include "support/clock.h"
#include "support/file.h"

#define ACCEPT_PAUSE_NS (100 * NS_PER_MS)

enum listener_watch {
	WATCH_SERVER,
	WATCH_TCP,
	WATCH_UNIX,
	WATCH_DISCOVERY,
	WATCH_PENDING,
	WATCH_COUNT = WATCH_PENDING + MAX_PENDING,
};

struct listener_process {
	const struct daemon *daemon;
	const struct listeners *sockets;
	int admission_fd;
	struct pending_connections pending;
	uint64_t accept_after_ns;
	/*
	 * For each slot, its host's connection or -1. It is never read: it shows whether the host
	 * has hung up, and keeps one whose process crashed waiting until the kernel is clean.
	 */
	int served_fds[HOST_SLOTS];
};

static uint32_t find_hung_up(const struct listener_process *l)
{
	uint32_t bits = 0;
	for (unsigned i = 0; i < HOST_SLOTS; i++) {
		struct pollfd host = { .fd = l->served_fds[i], .events = POLLRDHUP };
		if (host.fd >= 0 && poll(&host, 1, 0) > 0)
			bits |= 1U << i;
	}
	return bits;
}

/* Blocks. */
static int hear_server(struct listener_process *l, struct admission_reply *reply)
{
	struct channel_message message;
	int rc = channel_receive(l->admission_fd, &message, NULL, CHANNEL_FOR_EVER);
	if (rc < 0)
		return rc;
	if (!channel_body(&message, reply, sizeof(*reply)))
		return -EPROTO;

	for (unsigned i = 0; i < HOST_SLOTS; i++)
		if (!(reply->occupied & 1U << i))
			file_close(&l->served_fds[i]);
	if (reply->verdict == ADMISSION_NONE)
		pending_connections_hasten(&l->pending);
	return 0;
}

static int offer(struct listener_process *l, struct connection *v)
{
	const struct admission_offer offer = { v->since_ns, v->extended, find_hung_up(l) };
	struct admission_reply reply = { .verdict = ADMISSION_NONE };
	int rc = channel_send(l->admission_fd, 0, &offer, sizeof(offer), v->fd, CHANNEL_FOR_EVER);
	while (rc == 0 && reply.verdict == ADMISSION_NONE)
		rc = hear_server(l, &reply);
	if (rc < 0)
		return rc;

	if (reply.verdict == ADMISSION_WAIT) {
		v->offer_ns = reply.again_ns;
	} else if (reply.verdict == ADMISSION_BUSY) {
		pending_connections_put_off(&l->pending, v);
	} else if (reply.verdict == ADMISSION_SERVED) {
		file_close(&l->served_fds[reply.slot]);
		l->served_fds[reply.slot] = pending_connections_take(v);
	} else {
		close(pending_connections_take(v));
	}
	return 0;
}

static void accept_from(struct listener_process *l, int listen_fd)
{
	int rc = pending_connections_accept(&l->pending, listen_fd);
	/* The connection stays queued, so without a pause we would spin on it. */
	if (rc == -EMFILE || rc == -ENFILE || rc == -ENOBUFS || rc == -ENOMEM)
		l->accept_after_ns = clock_now_ns() + ACCEPT_PAUSE_NS;
}

static void await_events(const struct listener_process *l, struct pollfd *fds)
{
	bool accepting = clock_now_ns() >= l->accept_after_ns;
	const int watched[WATCH_PENDING] = {
		[WATCH_SERVER] = l->admission_fd,
		[WATCH_TCP] = accepting ? l->sockets->tcp_fd : -1,
		[WATCH_UNIX] = accepting ? l->sockets->unix_fd : -1,
		[WATCH_DISCOVERY] = l->sockets->discovery_fd,
	};
	for (size_t i = 0; i < WATCH_PENDING; i++)
		fds[i] = (struct pollfd){ .fd = watched[i], .events = POLLIN };

	uint64_t deadline_ns = pending_connections_watch(&l->pending, fds + WATCH_PENDING);
	if (!accepting && l->accept_after_ns < deadline_ns)
		deadline_ns = l->accept_after_ns;

	/* poll() refuses more entries than the descriptor limit, unused ones included. */
	nfds_t count = WATCH_COUNT;
	while (count > WATCH_PENDING && fds[count - 1].fd < 0)
		count--;
	poll(fds, count, clock_timeout_ms(deadline_ns));
}

static int take_turn(struct listener_process *l)
{
	struct pollfd fds[WATCH_COUNT];
	await_events(l, fds);

	struct admission_reply reply;
	int rc = fds[WATCH_SERVER].revents ? hear_server(l, &reply) : 0;
	if (rc < 0)
		return rc;

	pending_connections_attend(&l->pending, fds + WATCH_PENDING);
	if (fds[WATCH_TCP].revents)
		accept_from(l, l->sockets->tcp_fd);
	if (fds[WATCH_UNIX].revents)
		accept_from(l, l->sockets->unix_fd);
	if (fds[WATCH_DISCOVERY].revents)
		listeners_answer_discovery(l->sockets, l->daemon->options);
	for (struct connection *v; rc == 0 && (v = pending_connections_next(&l->pending));)
		rc = offer(l, v);
	return rc;
}

static int run(int channel_fd, void *argument)
{
	struct listener_process *l = argument;
	l->admission_fd = channel_fd;
	for (size_t i = 0; i < HOST_SLOTS; i++)
		l->served_fds[i] = -1;

	int rc = 0;
	while (rc == 0)
		rc = take_turn(l);
	if (rc == -EPIPE)
		return STATUS_OK;
	log_error(&l->daemon->log, "cannot pass a connection to the server: %s", strerror(-rc));
	return STATUS_FAILED;
}

int listener_process_start(struct sandbox *process, const struct daemon *d,
			   const struct listeners *sockets, struct error *err)
{
	/* These tell of the daemon's user and folder, which the sandbox does not share. */
	struct buffer current_config = { 0 };
	dialogue_write_current_config(d, true, &current_config);
	struct listener_process l = {
		.daemon = d,
		.sockets = sockets,
		.pending = { .daemon = d,
			     .daemon_uid = geteuid(),
			     .current_config = &current_config },
	};

	const int fds[] = { sockets->tcp_fd, sockets->unix_fd, sockets->discovery_fd, STDERR_FILENO,
			    d->log.copy_fd > 0 ? d->log.copy_fd : -1 };
	const struct sandbox_config config = {
		.name = "gatord-listen",
		.fds = fds,
		.fd_count = ARRAY_SIZE(fds),
		.grants = SANDBOX_ACCEPT,
		.run = run,
		.argument = &l,
	};
	int rc =
		current_config.failed ? error_no_memory(err) : sandbox_start(process, &config, err);
	buffer_free(&current_config);
	return rc;
}

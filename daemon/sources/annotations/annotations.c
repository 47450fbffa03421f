#include "daemon/sources/annotations/annotations.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "daemon/sources/annotations/programs.h"
#include "daemon/system/process/sandbox.h"
#include "protocol/wire.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/worker.h"

#define NOTICE_PERIOD_NS NS_PER_S

/* For the sandbox's last messages. */
#define STOP_PATIENCE_NS (5 * NS_PER_S)

struct annotations {
	struct annotations_config config;
	struct sandbox sandbox;
	struct error failure; /* if there is no sandbox */
	struct worker thread;
	int quit_fd;
	struct annotation_streams streams;
	uint64_t noticed_ns;
	bool warned_full;
};

static void report_drops(struct annotations *a, uint64_t count, const char *what)
{
	uint64_t now_ns = clock_now_ns();
	const struct notice notice = {
		NOTICE_RAW_DROPPED, NO_CPU, a->noticed_ns, now_ns, count, what
	};
	if (count)
		engine_notice(a->config.engine, &notice);
	a->streams.relay.dropped = 0;
	a->noticed_ns = now_ns;
}

/* Returns 1 after the last message. */
static int hear_sandbox(struct annotations *a)
{
	struct channel_message m;
	int rc = channel_receive(a->sandbox.channel_fd, &m, NULL, CHANNEL_NO_WAIT);
	if (rc < 0)
		return rc == -EAGAIN ? 0 : rc;
	if (!a->streams.relay.dropped)
		a->noticed_ns = clock_now_ns();

	if (m.type == ANNOTATION_FINISHED)
		return 1;
	if (m.type == ANNOTATION_REFUSED) {
		if (!a->warned_full)
			log_warn(a->config.log,
				 "Over %d threads send annotations; the rest are refused",
				 ANNOTATION_MAX_STREAMS);
		a->warned_full = true;
		a->streams.relay.dropped++;
	} else if (!annotation_streams_take(&a->streams, m.type, m.body, m.length)) {
		(void)channel_send(a->sandbox.channel_fd, PROGRAMS_DISMISS, &m.type, sizeof(m.type),
				   -1, CHANNEL_NO_WAIT);
	}
	return 0;
}

static void *run(void *argument)
{
	struct annotations *a = argument;
	const struct annotation_relay *relay = &a->streams.relay;
	struct pollfd fds[] = { { .fd = a->sandbox.channel_fd, .events = POLLIN },
				{ .fd = a->quit_fd, .events = POLLIN } };
	int rc = 0;

	for (uint64_t end_ns = UINT64_MAX; rc == 0 && clock_now_ns() < end_ns;) {
		uint64_t due_ns = relay->dropped ? a->noticed_ns + NOTICE_PERIOD_NS : UINT64_MAX;
		poll(fds, ARRAY_SIZE(fds), clock_timeout_ms(due_ns < end_ns ? due_ns : end_ns));
		if (clock_now_ns() >= due_ns)
			report_drops(a, relay->dropped, "annotations");
		if (fds[1].revents) {
			shutdown(a->sandbox.channel_fd, SHUT_WR);
			fds[1].fd = -1;
			end_ns = clock_now_ns() + STOP_PATIENCE_NS;
		}
		rc = hear_sandbox(a);
	}

	annotation_streams_end(&a->streams);
	report_drops(a, relay->dropped, "annotations");
	if (rc <= 0 || fds[1].fd >= 0)
		report_drops(a, 1,
			     "any later annotations, since the process that takes them failed");
	return NULL;
}

static int hand_over(const struct annotations *a, int fd, enum programs_order order)
{
	return fd < 0 ? fd
		      : channel_send(a->sandbox.channel_fd, order, NULL, 0, fd, CHANNEL_NO_WAIT);
}

static int give_away(const struct annotations *a, int fd, enum programs_order order)
{
	int rc = hand_over(a, fd, order);
	file_close(&fd);
	return rc;
}

/* A machine may lack either family, and the usual client needs neither. */
static void listen_on_port(const struct annotations *a, uint16_t port, enum programs_order order)
{
	int v4 = give_away(a, annotation_listen_loopback(AF_INET, port), order);
	int v6 = give_away(a, annotation_listen_loopback(AF_INET6, port), order);
	if (v4 == -EADDRINUSE || v6 == -EADDRINUSE)
		log_warn(a->config.log, "Port %u is in use, so no annotations can arrive on it",
			 port);
}

int annotations_start(struct annotations *a, const struct annotations_config *config,
		      struct error *err)
{
	if (!a->sandbox.pid)
		return error_set(err, ECHILD, "%s", a->failure.text);
	a->config = *config;
	a->streams.relay.raw = config->raw;
	a->noticed_ns = clock_now_ns();

	int rc = give_away(a, annotation_listen_abstract(WIRE_ANNOTATE_DATA_SOCKET),
			   PROGRAMS_LISTEN_DATA);
	if (rc == -EADDRINUSE)
		rc = error_set(err, EADDRINUSE, "another capture has the socket @%s",
			       WIRE_ANNOTATE_DATA_SOCKET);
	else if (rc < 0)
		rc = error_errno(err, -rc, "cannot open the socket @%s", WIRE_ANNOTATE_DATA_SOCKET);
	if (rc == 0)
		rc = worker_start(&a->thread, "gatord-annotate", run, a, err);
	if (rc < 0) {
		sandbox_stop(&a->sandbox);
		return rc;
	}

	if (config->sockets->tcp) {
		listen_on_port(a, WIRE_ANNOTATE_DATA_PORT, PROGRAMS_LISTEN_DATA);
		listen_on_port(a, WIRE_ANNOTATE_WAKE_PORT, PROGRAMS_LISTEN_WAKE);
	}
	(void)hand_over(a, config->sockets->wake_fd, PROGRAMS_LISTEN_WAKE);
	return 0;
}

int annotations_open(struct annotations **out, struct error *err)
{
	static const struct sandbox_config config = { .name = "gatord-annotate",
						      .grants = SANDBOX_ACCEPT,
						      .run = programs_serve };
	struct annotations *a = calloc(1, sizeof(*a));
	int rc = a ? latch_open(&a->quit_fd, err) : error_no_memory(err);
	if (rc < 0) {
		free(a);
		return rc;
	}
	/* A capture is worth having without them. */
	(void)sandbox_start(&a->sandbox, &config, &a->failure);
	*out = a;
	return 0;
}

void annotations_close(struct annotations *a)
{
	if (!a)
		return;
	latch_set(a->quit_fd);
	worker_join(&a->thread);
	sandbox_stop(&a->sandbox);
	file_close(&a->quit_fd);
	free(a);
}

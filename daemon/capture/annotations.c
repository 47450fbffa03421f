#include "daemon/capture/annotations.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/capture/annotation_stream.h"
#include "daemon/capture/latch.h"
#include "daemon/capture/worker.h"
#include "protocol/wire.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"

#define MAX_LISTENERS 6
#define MAX_CLIENTS 1024
#define READ_BYTES (16U << 10)
#define NOTICE_PERIOD_NS NS_PER_S

/* At the stop: the turns in which to empty the sockets, since a client may never pause. */
#define LAST_TURNS 256

/* Out of descriptors, a listener stays readable; this keeps the thread from spinning. */
#define ACCEPT_RETRY_MS 100

enum role {
	ROLE_WAKE, /* the client waits for one byte, which tells it to connect for data */
	ROLE_DATA,
};

struct listener {
	int fd;
	enum role role;
};

struct client {
	int fd; /* -1 once it has been dismissed */
	enum role role;
	struct annotation_stream stream;
};

struct annotations {
	struct annotations_config config;
	struct worker thread;
	int quit_fd;
	struct listener listeners[MAX_LISTENERS];
	size_t listener_count;
	ARRAY(struct client) clients; /* oldest first */
	struct pollfd fds[1 + MAX_LISTENERS + MAX_CLIENTS];
	struct annotation_relay relay;
	int32_t next_stream;
	uint64_t noticed_ns;
	bool warned_full;
};

static void dismiss(struct annotations *a, struct client *client)
{
	annotation_stream_end(&client->stream, &a->relay);
	file_close(&client->fd);
}

static void forget_dismissed(struct annotations *a)
{
	size_t kept = 0;
	for (size_t i = 0; i < a->clients.count; i++)
		if (a->clients.items[i].fd >= 0)
			a->clients.items[kept++] = a->clients.items[i];
	a->clients.count = kept;
}

/* Connections that have said nothing must not keep a real program out. */
static bool make_room(struct annotations *a)
{
	for (size_t i = 0; a->clients.count == MAX_CLIENTS && i < MAX_CLIENTS; i++) {
		if (a->clients.items[i].stream.state == ANNOTATION_GREETING) {
			dismiss(a, &a->clients.items[i]);
			forget_dismissed(a);
		}
	}
	if (a->clients.count < MAX_CLIENTS)
		return true;

	if (!a->warned_full)
		log_warn(a->config.log, "Over %d threads send annotations; the rest are refused",
			 MAX_CLIENTS);
	a->warned_full = true;
	a->relay.dropped++;
	return false;
}

static void admit(struct annotations *a, const struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED)
			latch_wait(a->quit_fd, ACCEPT_RETRY_MS);
		return;
	}

	struct client client = { .fd = fd, .role = listener->role, .stream.id = a->next_stream };
	a->next_stream = a->next_stream == INT32_MAX ? ANNOTATION_FIRST_STREAM : a->next_stream + 1;
	bool gone = client.role == ROLE_WAKE && send(fd, "", 1, MSG_NOSIGNAL) != 1;
	if (gone || !make_room(a) || !array_push(&a->clients, client))
		close(fd);
}

static void serve(struct annotations *a, struct client *client)
{
	uint8_t bytes[READ_BYTES];
	ssize_t got = read(client->fd, bytes, sizeof(bytes));
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got <= 0 || client->role == ROLE_WAKE ||
	    !annotation_stream_feed(&client->stream, &a->relay, bytes, (size_t)got))
		dismiss(a, client);
}

static void report_drops(struct annotations *a)
{
	uint64_t now_ns = clock_now_ns();
	struct notice notice = {
		.kind = NOTICE_RAW_DROPPED,
		.cpu = NO_CPU,
		.from_ns = a->noticed_ns,
		.to_ns = now_ns,
		.count = a->relay.dropped,
		.text = "annotations",
	};
	if (notice.count)
		engine_notice(a->config.engine, &notice);
	a->relay.dropped = 0;
	a->noticed_ns = now_ns;
}

/* Serves every socket that is ready, once. Returns whether there was one. */
static bool take_turn(struct annotations *a, int timeout_ms)
{
	struct pollfd *listening = a->fds + 1;
	struct pollfd *connected = listening + a->listener_count;
	a->fds[0] = (struct pollfd){ .fd = timeout_ms ? a->quit_fd : -1, .events = POLLIN };
	for (size_t i = 0; i < a->listener_count; i++)
		listening[i] = (struct pollfd){ .fd = a->listeners[i].fd, .events = POLLIN };
	for (size_t i = 0; i < a->clients.count; i++)
		connected[i] = (struct pollfd){ .fd = a->clients.items[i].fd, .events = POLLIN };
	if (poll(a->fds, 1 + a->listener_count + a->clients.count, timeout_ms) <= 0)
		return false;

	if (!a->relay.dropped)
		a->noticed_ns = clock_now_ns();
	for (size_t i = 0; i < a->clients.count; i++)
		if (connected[i].revents)
			serve(a, &a->clients.items[i]);
	forget_dismissed(a);
	for (size_t i = 0; i < a->listener_count; i++)
		if (listening[i].revents)
			admit(a, &a->listeners[i]);
	return true;
}

/* A woken program would only connect again and again, so the last turns are for data alone. */
static void stop_waking(struct annotations *a)
{
	for (size_t i = 0; i < a->listener_count; i++)
		if (a->listeners[i].role == ROLE_WAKE)
			file_close(&a->listeners[i].fd);
}

static void *run(void *argument)
{
	struct annotations *a = argument;

	while (!a->fds[0].revents) {
		uint64_t due_ns = a->relay.dropped ? a->noticed_ns + NOTICE_PERIOD_NS : UINT64_MAX;
		if (clock_now_ns() >= due_ns)
			report_drops(a);
		else
			take_turn(a, due_ns == UINT64_MAX ? -1 : clock_timeout_ms(due_ns) + 1);
	}

	stop_waking(a);
	for (unsigned turn = 0; turn < LAST_TURNS && take_turn(a, 0); turn++)
		continue;
	for (size_t i = 0; i < a->clients.count; i++)
		dismiss(a, &a->clients.items[i]);
	report_drops(a);
	return NULL;
}

static void add_listener(struct annotations *a, int fd, enum role role)
{
	if (fd >= 0)
		a->listeners[a->listener_count++] = (struct listener){ .fd = fd, .role = role };
}

/* A machine may lack either family, and the usual client needs neither. */
static void listen_on_port(struct annotations *a, uint16_t port, enum role role)
{
	int v4 = annotation_listen_loopback(AF_INET, port);
	int v6 = annotation_listen_loopback(AF_INET6, port);
	add_listener(a, v4, role);
	add_listener(a, v6, role);
	if (v4 == -EADDRINUSE || v6 == -EADDRINUSE)
		log_warn(a->config.log, "Port %u is in use, so no annotations can arrive on it",
			 port);
}

static int listen_everywhere(struct annotations *a, struct error *err)
{
	int fd = annotation_listen_abstract(WIRE_ANNOTATE_DATA_SOCKET);
	if (fd < 0)
		return error_errno(err, -fd, "cannot open the socket @%s",
				   WIRE_ANNOTATE_DATA_SOCKET);
	add_listener(a, fd, ROLE_DATA);
	add_listener(a, fcntl(a->config.sockets->wake_fd, F_DUPFD_CLOEXEC, 0), ROLE_WAKE);

	if (a->config.sockets->tcp) {
		listen_on_port(a, WIRE_ANNOTATE_DATA_PORT, ROLE_DATA);
		listen_on_port(a, WIRE_ANNOTATE_WAKE_PORT, ROLE_WAKE);
	}
	return 0;
}

int annotations_open(struct annotations **out, const struct annotations_config *config,
		     struct error *err)
{
	struct annotations *a = calloc(1, sizeof(*a));
	if (!a)
		return error_no_memory(err);
	a->config = *config;
	a->relay.outbox = config->outbox;
	a->next_stream = ANNOTATION_FIRST_STREAM;

	int rc = latch_open(&a->quit_fd, err);
	if (rc == 0)
		rc = listen_everywhere(a, err);
	if (rc == 0)
		rc = worker_start(&a->thread, "gatord-annotate", run, a, err);
	if (rc < 0) {
		annotations_close(a);
		return rc;
	}
	*out = a;
	return 0;
}

void annotations_close(struct annotations *a)
{
	if (!a)
		return;
	latch_set(a->quit_fd);
	worker_join(&a->thread);
	for (size_t i = 0; i < a->listener_count; i++)
		file_close(&a->listeners[i].fd);
	file_close(&a->quit_fd);
	buffer_free(&a->relay.frame);
	free(a->clients.items);
	free(a);
}

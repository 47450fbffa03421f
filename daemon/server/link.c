#include "daemon/server/link.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/array.h"
#include "support/clock.h"

#define PATIENCE_S 40
#define KEEPALIVE_IDLE_S 10
#define KEEPALIVE_INTERVAL_S 5
#define LINGER_NS NS_PER_S

/* Fails harmlessly on a pipe or a Unix socket. */
static void set_option(const struct link *l, int level, int name, int value)
{
	setsockopt(l->out_fd, level, name, &value, sizeof(value));
}

void link_attach(struct link *l, int in_fd, int out_fd, int signal_fd)
{
	*l = (struct link){ .in_fd = in_fd, .out_fd = out_fd, .signal_fd = signal_fd };
	/* A terminal's flags are shared with the shell, and outlive us. */
	if (!isatty(out_fd))
		fcntl(out_fd, F_SETFL, fcntl(out_fd, F_GETFL) | O_NONBLOCK);

	set_option(l, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(l, SOL_SOCKET, SO_KEEPALIVE, 1);
	set_option(l, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
	set_option(l, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
	set_option(l, IPPROTO_TCP, TCP_KEEPCNT,
		   (PATIENCE_S - KEEPALIVE_IDLE_S) / KEEPALIVE_INTERVAL_S);
	/* Keep-alive probes are not sent while a response waits for its acknowledgement. */
	set_option(l, IPPROTO_TCP, TCP_USER_TIMEOUT, PATIENCE_S * 1000);
}

void link_hand_over(struct link *l)
{
	set_option(l, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
}

void link_detach(struct link *l)
{
	buffer_free(&l->command);
}

static int await(const struct link *l, int fd, short events, uint64_t deadline_ns,
		 struct error *err)
{
	struct pollfd fds[] = {
		{ .fd = l->signal_fd, .events = POLLIN },
		{ .fd = fd, .events = events },
	};
	int ready =
		(int)TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), clock_timeout_ms(deadline_ns)));
	if (ready < 0)
		return error_errno(err, errno, "cannot wait for the host");
	if (fds[0].revents)
		return error_set(err, ECANCELED, "gatord is stopping");
	return ready ? 0 : error_set(err, ECONNRESET, "the host has stopped reading");
}

static int lost(struct error *err)
{
	error_format(err, errno, "the connection to the host was lost");
	return -ECONNRESET;
}

/* Returns the number of bytes, at least one. */
static ssize_t receive(struct link *l, void *bytes, size_t size, uint64_t deadline_ns,
		       struct error *err)
{
	for (;;) {
		int rc = await(l, l->in_fd, POLLIN, deadline_ns, err);
		if (rc < 0)
			return rc;

		ssize_t got = read(l->in_fd, bytes, size);
		if (got >= 0)
			return got ? got : error_set(err, ECONNRESET, "the host has left");
		if (errno != EAGAIN && errno != EINTR)
			return lost(err);
	}
}

int link_read_greeting(struct link *l, struct handshake *h, struct error *err)
{
	int rc = 0;
	while (rc == 0) {
		uint8_t byte;
		ssize_t got = receive(l, &byte, 1, UINT64_MAX, err);
		struct cursor in = cursor_over(&byte, 1);
		rc = got < 0 ? (int)got : handshake_read_greeting(h, &in, err);
	}
	return rc < 0 ? rc : 0;
}

int link_read_command(struct link *l, struct message *out, struct error *err)
{
	struct buffer *b = &l->command;
	buffer_clear(b);
	for (;;) {
		struct cursor in = cursor_over(b->data, b->length);
		int rc = message_read(&in, WIRE_MAX_COMMAND_BYTES, out, err);
		if (rc != 0)
			return rc < 0 ? rc : 0;

		size_t missing = message_missing_bytes(b->data, b->length);
		uint8_t *room = buffer_room(b, missing);
		ssize_t got =
			room ? receive(l, room, missing, UINT64_MAX, err) : error_no_memory(err);
		if (got < 0)
			return (int)got;
		b->length += (size_t)got;
	}
}

int link_write(struct link *l, const struct buffer *bytes, struct error *err)
{
	int rc = bytes->failed ? error_no_memory(err) : 0;
	for (size_t done = 0; rc == 0 && done < bytes->length;) {
		ssize_t written = write(l->out_fd, bytes->data + done, bytes->length - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN || errno == EINTR)
			rc = await(l, l->out_fd, POLLOUT, clock_now_ns() + PATIENCE_S * NS_PER_S,
				   err);
		else
			rc = lost(err);
	}
	return rc;
}

int link_respond(struct link *l, uint8_t code, const void *body, size_t length, struct error *err)
{
	struct buffer response = { 0 };
	message_write(&response, code, body, length);
	int rc = link_write(l, &response, err);
	buffer_free(&response);
	return rc;
}

void link_hang_up(struct link *l)
{
	if (shutdown(l->out_fd, SHUT_WR) < 0)
		return;

	uint8_t unwanted[4096];
	uint64_t deadline_ns = clock_now_ns() + LINGER_NS;
	while (clock_now_ns() < deadline_ns &&
	       receive(l, unwanted, sizeof(unwanted), deadline_ns, NULL) > 0)
		continue;
}

#include "daemon/modes/server/server_link.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"

#define PATIENCE_NS (HOLDER_PATIENCE_S * NS_PER_S)

/* After a stop signal, for the responses that have been written already. */
#define LAST_CHANCE_NS NS_PER_S
#define LAST_CHANCE_CHECK_MS 2

int server_link_open(struct server_link *l, const struct holder_config *config, int signal_fd,
		     struct error *err)
{
	*l = (struct server_link){ .pipe_fd = -1, .signal_fd = signal_fd };
	return holder_start(&l->holder, &l->pipe_fd, config, err);
}

static bool holder_ends_within(const struct server_link *l, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = l->holder.channel_fd }, 1, timeout_ms) > 0;
}

bool server_link_close(struct server_link *l, const struct log *log)
{
	bool had_ended = l->holder.pid && holder_ends_within(l, 0);
	int wait_status = sandbox_stop(&l->holder);
	file_close(&l->pipe_fd);
	if (!had_ended || !wait_status)
		return true;

	if (WIFSIGNALED(wait_status))
		log_error(log, "the process that held the connection was killed by signal %d (%s)",
			  WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
	else
		log_error(log, "the process that held the connection ran out of memory");
	return false;
}

static int await(struct server_link *l, int fd, short events, uint64_t deadline_ns,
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
	l->stalled = !ready;
	return ready ? 0 : error_set(err, ECONNRESET, "the host has stopped reading");
}

static int lost(struct error *err)
{
	return error_set(err, ECONNRESET, "the connection to the host was lost");
}

static int receive(struct server_link *l, struct channel_message *m, uint64_t deadline_ns,
		   struct error *err)
{
	for (;;) {
		int rc = await(l, l->holder.channel_fd, POLLIN, deadline_ns, err);
		if (rc < 0)
			return rc;
		rc = channel_receive(l->holder.channel_fd, m, NULL, CHANNEL_NO_WAIT);
		if (rc != -EAGAIN)
			return rc < 0 ? lost(err) : 0;
	}
}

int server_link_read_request(struct server_link *l, struct typed_request *out, struct error *err)
{
	struct channel_message m;
	struct buffer parts = { 0 };
	int rc = 0;
	while (rc == 0) {
		rc = receive(l, &m, UINT64_MAX, err);
		if (rc == 0 && (m.type == HOLDER_INPUT_END || m.type == HOLDER_CLOSED))
			rc = error_set(err, ECONNRESET, "the host has left");
		if (rc == 0)
			rc = typed_request_unpack(out, &parts, m.type, m.body, m.length, err);
	}
	buffer_free(&parts);
	return rc < 0 ? rc : 0;
}

int server_link_write(struct server_link *l, const struct buffer *bytes, struct error *err)
{
	int rc = bytes->failed ? error_no_memory(err) : 0;
	for (size_t done = 0; rc == 0 && done < bytes->length;) {
		ssize_t written = write(l->pipe_fd, bytes->data + done, bytes->length - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN || errno == EINTR)
			rc = await(l, l->pipe_fd, POLLOUT, clock_now_ns() + PATIENCE_NS, err);
		else
			rc = lost(err);
	}
	return rc;
}

int server_link_respond(struct server_link *l, uint8_t code, const void *body, size_t length,
			struct error *err)
{
	struct buffer response = { 0 };
	message_write(&response, code, body, length);
	int rc = server_link_write(l, &response, err);
	buffer_free(&response);
	return rc;
}

static bool pipe_is_empty(const struct server_link *l)
{
	int bytes = 0;
	return ioctl(l->pipe_fd, FIONREAD, &bytes) < 0 || !bytes;
}

void server_link_hang_up(struct server_link *l)
{
	struct channel_message m;
	int rc = l->stalled ? -ECONNRESET
			    : channel_send(l->holder.channel_fd, WORKER_END, NULL, 0, -1,
					   CHANNEL_NO_WAIT);
	for (uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
	     rc == 0 && clock_now_ns() < deadline_ns;)
		rc = receive(l, &m, deadline_ns, NULL);

	for (uint64_t deadline_ns = clock_now_ns() + LAST_CHANCE_NS;
	     rc == -ECANCELED && !pipe_is_empty(l) && clock_now_ns() < deadline_ns;)
		if (holder_ends_within(l, LAST_CHANCE_CHECK_MS))
			return;
}

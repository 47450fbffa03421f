#include "daemon/modes/server/holder.h"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/config/status.h"
#include "daemon/modes/server/tcp_watch.h"
#include "protocol/documents/typed_request.h"
#include "protocol/handshake.h"
#include "support/clock.h"
#include "support/file.h"

#define PIECE_BYTES (64U << 10)
#define PROGRESS_NS (20 * NS_PER_MS)

/* How long a host that has everything may take to hang up first; and one that made no capture. */
#define HANG_UP_NS (500 * NS_PER_MS)
#define LINGER_NS NS_PER_S

enum holder_input {
	INPUT_GREETING,
	INPUT_COMMANDS,
	INPUT_DISCARDED, /* after a fault there is no telling where commands begin */
	INPUT_ENDED,
};

enum holder_output {
	OUTPUT_OPEN,
	OUTPUT_DRAINING, /* the worker has written its last */
	OUTPUT_ENDED,
};

struct holder_state {
	struct holder_config config;
	int channel_fd;
	int pipe_fd;
	bool is_tcp;
	bool capturing;
	bool finished;
	struct tcp_watch watch;

	enum holder_input input;
	struct handshake handshake;
	struct message_reader commands;
	bool has_request; /* nothing more is read until the worker has taken it */
	enum holder_message request_type;
	struct buffer request;
	size_t request_sent;

	enum holder_output output;
	bool output_is_full;
	bool copies; /* splice() refuses a terminal, and a file that is appended to */
	struct buffer copy;
	uint64_t undelivered;
	uint64_t leave_ns;
};

/* If the channel is full the worker misses this, and finds out by itself a little later. */
static void report(const struct holder_state *h, enum holder_message type, const void *body,
		   size_t size)
{
	(void)channel_send(h->channel_fd, type, body, size, -1, CHANNEL_NO_WAIT);
}

static void queue(struct holder_state *h, enum holder_message type)
{
	h->has_request = true;
	h->request_type = type;
	h->request_sent = 0;
	h->finished |= h->request.failed;
	if (type == HOLDER_FAULT)
		h->input = INPUT_DISCARDED;
}

static void send_request(struct holder_state *h)
{
	while (h->has_request && !h->finished) {
		size_t left = h->request.length - h->request_sent;
		size_t size = left < CHANNEL_MAX_BYTES ? left : CHANNEL_MAX_BYTES;
		int rc = channel_send(h->channel_fd, size < left ? HOLDER_PART : h->request_type,
				      size ? h->request.data + h->request_sent : NULL, size, -1,
				      CHANNEL_NO_WAIT);
		if (rc == -EAGAIN)
			return;
		h->finished = rc < 0;
		h->request_sent += size;
		h->has_request = size < left;
		if (!h->has_request)
			buffer_clear(&h->request);
	}
}

static int take_greeting(struct holder_state *h, struct error *err)
{
	struct buffer *bytes = &h->commands.bytes;
	struct cursor in = cursor_over(bytes->data, bytes->length);
	int rc = handshake_read_greeting(&h->handshake, &in, err);
	if (bytes->length)
		buffer_consume(bytes, bytes->length - cursor_left(&in));
	if (rc > 0) {
		h->input = INPUT_COMMANDS;
		buffer_add_byte(&h->request, (uint8_t)h->handshake.extension);
		queue(h, HOLDER_GREETING);
	}
	return rc;
}

static int take_command(struct holder_state *h, struct error *err)
{
	struct message command;
	int rc = message_reader_next(&h->commands, WIRE_MAX_COMMAND_BYTES, &command, err);
	if (rc <= 0)
		return rc;

	queue(h, typed_request_pack(&h->request, &command, h->capturing));
	if (command.code == COMMAND_APC_START && !h->capturing) {
		h->capturing = true;
		if (h->is_tcp)
			tcp_watch_start(&h->watch, h->config.out_fd, h->config.silent_ns);
	}
	return rc;
}

/* Passes on what has been read, as far as the worker takes it. */
static void pass_requests(struct holder_state *h)
{
	for (send_request(h); !h->has_request && !h->finished; send_request(h)) {
		struct error err;
		int rc = h->input == INPUT_GREETING   ? take_greeting(h, &err)
			 : h->input == INPUT_COMMANDS ? take_command(h, &err)
						      : 0;
		if (rc == 0)
			return;
		if (rc < 0) {
			buffer_add_text(&h->request, err.text);
			queue(h, HOLDER_FAULT);
		}
	}
}

static void read_input(struct holder_state *h)
{
	if (h->input == INPUT_DISCARDED)
		message_reader_discard(&h->commands);
	ssize_t got = message_reader_fill(&h->commands, h->config.in_fd, PIECE_BYTES);
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR)) {
		h->input = INPUT_ENDED;
		queue(h, HOLDER_INPUT_END);
	}
}

static ssize_t copy_output(struct holder_state *h)
{
	if (!h->copy.length) {
		uint8_t *room = buffer_room(&h->copy, PIECE_BYTES);
		ssize_t got = room ? read(h->pipe_fd, room, PIECE_BYTES) : 0;
		if (got <= 0)
			return got;
		h->copy.length = (size_t)got;
	}
	ssize_t written = write(h->config.out_fd, h->copy.data, h->copy.length);
	if (written > 0)
		buffer_consume(&h->copy, (size_t)written);
	return written;
}

/* Only called when there is something to pass, so EAGAIN is about the connection. */
static void pass_output(struct holder_state *h)
{
	ssize_t moved = -1;
	if (!h->copies) {
		moved = splice(h->pipe_fd, NULL, h->config.out_fd, NULL, PIECE_BYTES,
			       SPLICE_F_NONBLOCK);
		h->copies = moved < 0 && errno == EINVAL;
	}
	if (h->copies)
		moved = copy_output(h);

	bool again = moved < 0 && (errno == EAGAIN || errno == EINTR);
	h->output_is_full = again || h->copy.length;
	if (moved <= 0 && !again) {
		report(h, HOLDER_CLOSED, NULL, 0);
		h->finished = true;
	}
}

static void hear_worker(struct holder_state *h)
{
	struct channel_message m;
	int rc = channel_receive(h->channel_fd, &m, NULL, CHANNEL_NO_WAIT);
	if (rc < 0) {
		h->finished |= rc != -EAGAIN;
	} else if (h->output == OUTPUT_OPEN) {
		h->output = OUTPUT_DRAINING;
		h->input = h->input == INPUT_ENDED ? INPUT_ENDED : INPUT_DISCARDED;
		h->has_request = false;
	}
}

/*
 * Stays until the host has everything. Closing over unread bytes, such as a late Ping, would reset
 * the connection, which destroys the data still on its way.
 */
static void approach_end(struct holder_state *h)
{
	int in_pipe = 0;
	(void)ioctl(h->pipe_fd, FIONREAD, &in_pipe);
	uint64_t left = (uint64_t)in_pipe + h->copy.length;
	uint64_t now_ns = clock_now_ns();
	if (!left && h->output == OUTPUT_DRAINING) {
		h->output = OUTPUT_ENDED;
		h->finished |=
			shutdown(h->config.out_fd, SHUT_WR) < 0 || (h->capturing && !h->is_tcp);
		if (!h->capturing)
			h->leave_ns = now_ns + LINGER_NS;
	}

	left += h->is_tcp ? tcp_undelivered_bytes(h->config.out_fd) : 0;
	if (left < h->undelivered)
		report(h, HOLDER_UNDELIVERED, &left, sizeof(left));
	h->undelivered = left;
	if (!left && h->leave_ns == UINT64_MAX)
		h->leave_ns = now_ns + HANG_UP_NS;
	h->finished |=
		h->output == OUTPUT_ENDED && (h->input == INPUT_ENDED || now_ns >= h->leave_ns);
}

static void take_turn(struct holder_state *h)
{
	bool reads = !h->has_request && h->input != INPUT_ENDED;
	struct pollfd fds[] = {
		{ .fd = h->channel_fd, .events = h->has_request ? POLLIN | POLLOUT : POLLIN },
		{ .fd = reads ? h->config.in_fd : -1, .events = POLLIN },
		{ .fd = h->output_is_full ? h->config.out_fd : h->pipe_fd,
		  .events = h->output_is_full ? POLLOUT : POLLIN },
	};
	uint64_t deadline_ns =
		h->output == OUTPUT_OPEN ? h->watch.next_ns : clock_now_ns() + PROGRESS_NS;
	(void)poll(fds, ARRAY_SIZE(fds), clock_timeout_ms(deadline_ns));

	if (fds[2].revents)
		pass_output(h);
	if (fds[0].revents & ~POLLOUT)
		hear_worker(h);
	if (fds[1].revents)
		read_input(h);
	pass_requests(h);
	if (tcp_watch_finds_silence(&h->watch))
		report(h, HOLDER_SILENT, NULL, 0);
	if (h->output != OUTPUT_OPEN)
		approach_end(h);
}

static bool receive_connection(struct holder_state *h)
{
	struct channel_message m;
	struct pollfd fds[] = {
		{ .fd = h->config.handover_fd, .events = POLLIN },
		{ .fd = h->channel_fd, .events = POLLRDHUP },
	};
	(void)TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1));
	(void)channel_receive(h->config.handover_fd, &m, &h->config.in_fd, CHANNEL_NO_WAIT);
	file_close(&h->config.handover_fd);
	h->config.out_fd = h->config.in_fd;
	h->input = INPUT_COMMANDS;
	return h->config.in_fd >= 0;
}

static void stop_blocking(int fd)
{
	(void)fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK);
}

static int run(int channel_fd, void *argument)
{
	struct holder_state *h = argument;
	h->channel_fd = channel_fd;
	if (h->config.handover_fd >= 0) {
		if (!receive_connection(h))
			return STATUS_OK;
		stop_blocking(h->config.out_fd);
	}

	h->is_tcp = tcp_is_connection(h->config.out_fd);
	if (h->is_tcp)
		tcp_watch_idle(h->config.out_fd, HOLDER_PATIENCE_S);
	while (!h->finished)
		take_turn(h);
	return h->request.failed || h->commands.bytes.failed ? STATUS_FAILED : STATUS_OK;
}

static int prepare(void *argument, struct error *err)
{
	(void)err;
	const struct holder_state *h = argument;
	/* A terminal's flags are shared with the shell, and outlive us. */
	if (h->config.handover_fd < 0 && !isatty(h->config.out_fd))
		stop_blocking(h->config.out_fd);
	/* Stray bytes are read as this. While it is open, its module stays loaded. */
	if (!h->config.any_encoding)
		(void)iconv_open("UTF-8", "windows-1252");
	return 0;
}

int holder_start(struct sandbox *holder, int *pipe_fd, const struct holder_config *config,
		 struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_errno(err, errno, "cannot start a process");

	struct holder_state h = {
		.config = *config,
		.pipe_fd = ends[0],
		.watch.next_ns = UINT64_MAX,
		.undelivered = UINT64_MAX,
		.leave_ns = UINT64_MAX,
	};
	const int fds[] = { ends[0], config->handover_fd, config->in_fd, config->out_fd };
	const struct sandbox_config sandbox = {
		.name = "gatord-holder",
		.fds = fds,
		.fd_count = ARRAY_SIZE(fds),
		.grants = config->any_encoding ? SANDBOX_READ_FILES : 0U,
		.prepare = prepare,
		.run = run,
		.argument = &h,
	};
	int rc = sandbox_start(holder, &sandbox, err);
	close(ends[0]);
	if (rc < 0)
		close(ends[1]);
	else
		*pipe_fd = ends[1];
	return rc;
}

#include "daemon/capture/host_link.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/capture/latch.h"
#include "daemon/capture/tcp_watch.h"
#include "daemon/capture/worker.h"
#include "protocol/message.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"

#define READ_BYTES 4096
#define PIECE_BYTES (64U << 10)
#define STALL_CHECK_MS 250
#define LINGER_CHECK_MS 20

/* How long a host that has everything may take to hang up first. */
#define HANG_UP_MS 500

struct host_link {
	struct host_link_config config;
	bool is_socket;
	bool is_tcp;
	struct outbox *outbox;
	struct worker reader;
	struct buffer commands;
	int quit_fd;	  /* a latch that ends the reader */
	int input_end_fd; /* a latch: the host will send no more */
	atomic_bool lost;
	atomic_bool hurried;
	atomic_int fault; /* stored after fault_text has been written */
	struct error fault_text;
};

static void lose(struct host_link *link, const char *why)
{
	if (!atomic_exchange(&link->lost, true))
		log_warn(link->config.log, "The host is lost: %s", why);
	latch_set(link->config.stop_fd);
}

/* Gives the host up if nothing has moved for too long. The caller sets *since_ns to 0 at first. */
static void check_stall(struct host_link *link, uint64_t *since_ns)
{
	const struct host_patience *patience = &link->config.patience;
	uint64_t now_ns = clock_now_ns();
	if (!*since_ns || !atomic_load(&link->hurried))
		*since_ns = now_ns;

	bool signalled = latch_is_set(link->config.signal_fd);
	if (now_ns - *since_ns >= (signalled ? patience->signalled_ns : patience->stalled_ns))
		lose(link, "it stopped reading, so the end of the capture was not delivered");
}

static ssize_t write_some(struct host_link *link, const uint8_t *bytes, size_t length)
{
	int fd = link->config.host->out_fd;
	if (link->is_socket)
		return send(fd, bytes, length, MSG_DONTWAIT | MSG_NOSIGNAL);
	return write(fd, bytes, length);
}

static int write_all(void *context, const uint8_t *bytes, size_t length, struct error *err)
{
	struct host_link *link = context;
	uint64_t stalled_since_ns = 0;

	while (length && !atomic_load(&link->lost)) {
		ssize_t written = write_some(link, bytes, length);
		if (written >= 0) {
			bytes += written;
			length -= (size_t)written;
			stalled_since_ns = 0;
		} else if (errno == EAGAIN || errno == EINTR) {
			struct pollfd p = { .fd = link->config.host->out_fd, .events = POLLOUT };
			check_stall(link, &stalled_since_ns);
			(void)poll(&p, 1, STALL_CHECK_MS);
		} else {
			lose(link, "it closed the connection during the capture");
		}
	}
	return length ? error_set(err, EPIPE, "the host is gone") : 0;
}

static int write_header(struct host_link *link, uint8_t code, size_t length, struct error *err)
{
	uint8_t header[WIRE_HEADER_BYTES];
	message_header(header, code, length);
	return write_all(link, header, sizeof(header), err);
}

static int write_file(void *context, int fd, size_t length, struct error *err)
{
	struct host_link *link = context;
	uint8_t piece[PIECE_BYTES];

	int rc = write_header(link, RESPONSE_APC_DATA, length, err);
	for (size_t done = 0; rc == 0 && done < length;) {
		size_t wanted = length - done < sizeof(piece) ? length - done : sizeof(piece);
		ssize_t got = pread(fd, piece, wanted, (off_t)done);
		if (got <= 0) {
			lose(link, "a frame could not be completed");
			return error_set(err, EIO, "cannot read a queued frame");
		}
		rc = write_all(link, piece, (size_t)got, err);
		done += (size_t)got;
	}
	return rc;
}

static void obey(struct host_link *link, uint8_t command)
{
	switch (command) {
	case COMMAND_PING:
		outbox_acknowledge(link->outbox);
		break;
	case COMMAND_REQUEST_XML:
	case COMMAND_DELIVER_XML:
	case COMMAND_APC_START:
	case COMMAND_DISCONNECT:
	case COMMAND_CURRENT_CONFIG:
		log_debug(link->config.log, "Command %u is ignored during a capture", command);
		break;
	default: /* Stop, Exit, and as in gatord any command that it does not know */
		log_debug(link->config.log, "Command %u ends the capture", command);
		latch_set(link->config.stop_fd);
	}
}

/* After a fault there is no telling where commands begin, so the input is only discarded. */
static void obey_all(struct host_link *link)
{
	if (atomic_load(&link->fault)) {
		buffer_clear(&link->commands);
		return;
	}

	struct cursor in = cursor_over(link->commands.data, link->commands.length);
	struct message command;
	int rc;
	while ((rc = message_read(&in, WIRE_MAX_COMMAND_BYTES, &command, &link->fault_text)) > 0)
		obey(link, command.code);
	buffer_consume(&link->commands, link->commands.length - cursor_left(&in));
	if (rc < 0) {
		atomic_store(&link->fault, rc);
		latch_set(link->config.stop_fd);
	}
}

/* Returns false at the end of the input. A host that only closed its own side still gets data. */
static bool read_commands(struct host_link *link)
{
	uint8_t *room = buffer_room(&link->commands, READ_BYTES);
	ssize_t got = room ? read(link->config.host->in_fd, room, READ_BYTES) : 0;
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return true;
	if (got <= 0) {
		latch_set(link->config.stop_fd);
		latch_set(link->input_end_fd);
		return false;
	}
	link->commands.length += (size_t)got;
	obey_all(link);
	return true;
}

static void *run_reader(void *argument)
{
	struct host_link *link = argument;
	struct pollfd fds[] = {
		{ .fd = link->quit_fd, .events = POLLIN },
		{ .fd = link->config.host->in_fd, .events = POLLIN },
	};
	struct tcp_watch watch = { .next_ns = UINT64_MAX };
	if (link->is_tcp)
		tcp_watch_start(&watch, link->config.host->out_fd, link->config.patience.silent_ns);

	obey_all(link);
	while (!fds[0].revents) {
		if (poll(fds, ARRAY_SIZE(fds), clock_timeout_ms(watch.next_ns)) < 0)
			continue;
		if (fds[1].revents && !read_commands(link))
			fds[1].fd = -1;
		if (tcp_watch_finds_silence(&watch))
			lose(link, "it no longer answers");
	}
	return NULL;
}

int host_link_listen(struct host_link *link, struct outbox *outbox, struct error *err)
{
	link->outbox = outbox;
	return worker_start(&link->reader, "gatord-control", run_reader, link, err);
}

struct destination host_link_destination(struct host_link *link)
{
	return (struct destination){ .write = write_all,
				     .write_file = write_file,
				     .context = link };
}

void host_link_hurry(struct host_link *link)
{
	atomic_store(&link->hurried, true);
}

bool host_link_is_lost(struct host_link *link)
{
	return atomic_load(&link->lost);
}

int host_link_fault(struct host_link *link, struct error *err)
{
	int rc = atomic_load(&link->fault);
	if (rc < 0)
		*err = link->fault_text;
	return rc;
}

void host_link_send(struct host_link *link, uint8_t code, const void *body, size_t length)
{
	if (write_header(link, code, length, NULL) == 0)
		write_all(link, body, length, NULL);
}

void host_link_end(struct host_link *link)
{
	const struct capture_host *host = link->config.host;
	if (host->on_ending)
		host->on_ending(host->argument);
	host_link_send(link, RESPONSE_APC_DATA, NULL, 0);
	if (link->is_socket)
		shutdown(host->out_fd, SHUT_WR);
}

void host_link_linger(struct host_link *link)
{
	if (!link->is_tcp)
		return;

	uint64_t stalled_since_ns = 0;
	size_t before = SIZE_MAX;
	while (!atomic_load(&link->lost)) {
		size_t left = tcp_undelivered_bytes(link->config.host->out_fd);
		if (!left) {
			latch_wait(link->input_end_fd, HANG_UP_MS);
			return;
		}
		if (left < before)
			stalled_since_ns = 0;
		before = left;
		check_stall(link, &stalled_since_ns);
		if (latch_wait(link->input_end_fd, LINGER_CHECK_MS))
			return;
	}
}

static int prepare_output(struct host_link *link, struct error *err)
{
	int fd = link->config.host->out_fd;
	struct stat status;
	if (fstat(fd, &status) < 0)
		return error_errno(err, errno, "cannot use the host's connection");

	link->is_socket = S_ISSOCK(status.st_mode);
	link->is_tcp = link->is_socket && tcp_is_connection(fd);
	if (!link->is_socket && fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK) < 0)
		return error_errno(err, errno, "cannot use the host's connection");
	return 0;
}

int host_link_open(struct host_link **out, const struct host_link_config *config, struct error *err)
{
	struct host_link *link = malloc(sizeof(*link));
	if (!link)
		return error_no_memory(err);
	*link = (struct host_link){ .config = *config, .quit_fd = -1, .input_end_fd = -1 };

	const struct buffer *unread = config->host->unread;
	if (unread)
		buffer_add(&link->commands, unread->data, unread->length);

	int rc = link->commands.failed ? error_no_memory(err) : prepare_output(link, err);
	if (rc == 0)
		rc = latch_open(&link->quit_fd, err);
	if (rc == 0)
		rc = latch_open(&link->input_end_fd, err);
	if (rc < 0) {
		host_link_close(link);
		return rc;
	}
	*out = link;
	return 0;
}

void host_link_close(struct host_link *link)
{
	if (!link)
		return;
	latch_set(link->quit_fd);
	worker_join(&link->reader);
	file_close(&link->quit_fd);
	file_close(&link->input_end_fd);
	buffer_free(&link->commands);
	free(link);
}

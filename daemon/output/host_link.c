#include "daemon/output/host_link.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/holder_messages.h"
#include "protocol/message.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/worker.h"

#define PIECE_BYTES (64U << 10)
#define STALL_CHECK_MS 250
#define CLOSED "it closed the connection during the capture"

struct host_link {
	struct host_link_config config;
	int channel_fd;
	struct outbox *outbox;
	struct worker reader;
	int quit_fd; /* a latch that ends the reader */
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

static int write_all(void *context, const uint8_t *bytes, size_t length, struct error *err)
{
	struct host_link *link = context;
	uint64_t stalled_since_ns = 0;

	while (length && !atomic_load(&link->lost)) {
		ssize_t written = write(link->config.host->pipe_fd, bytes, length);
		if (written >= 0) {
			bytes += written;
			length -= (size_t)written;
			stalled_since_ns = 0;
		} else if (errno == EAGAIN || errno == EINTR) {
			struct pollfd p = { .fd = link->config.host->pipe_fd, .events = POLLOUT };
			check_stall(link, &stalled_since_ns);
			(void)poll(&p, 1, STALL_CHECK_MS);
		} else {
			lose(link, CLOSED);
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
		if (link->outbox)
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

/* Returns false once the holder has finished. *undelivered only ever falls. */
static bool hear_holder(struct host_link *link, uint64_t *undelivered)
{
	struct channel_message m;
	uint64_t bytes;
	int rc = channel_receive(link->channel_fd, &m, NULL, CHANNEL_NO_WAIT);
	if (rc == -EAGAIN)
		return true;

	if (rc == 0 && m.type == HOLDER_COMMAND && m.length == 1) {
		obey(link, m.body[0]);
		return true;
	}
	if (rc == 0 && m.type == HOLDER_FAULT && !atomic_load(&link->fault)) {
		error_format(&link->fault_text, 0, "%.*s", (int)m.length, (const char *)m.body);
		atomic_store(&link->fault, -EPROTO);
	}
	if (rc == 0 && (m.type == HOLDER_CLOSED || m.type == HOLDER_SILENT))
		lose(link, m.type == HOLDER_CLOSED ? CLOSED : "it no longer answers");
	if (rc == 0 && m.type == HOLDER_UNDELIVERED && channel_body(&m, &bytes, sizeof(bytes)) &&
	    bytes < *undelivered)
		*undelivered = bytes;

	/* Whatever else it says ends the capture. A host that only closed its side still gets data.
	 */
	latch_set(link->config.stop_fd);
	return rc == 0;
}

static void *run_reader(void *argument)
{
	struct host_link *link = argument;
	struct pollfd fds[] = {
		{ .fd = link->quit_fd, .events = POLLIN },
		{ .fd = link->channel_fd, .events = POLLIN },
	};
	uint64_t unused = 0;
	while (!fds[0].revents)
		if (poll(fds, ARRAY_SIZE(fds), -1) > 0 && fds[1].revents &&
		    !hear_holder(link, &unused))
			break;
	return NULL;
}

static void end_reader(struct host_link *link)
{
	latch_set(link->quit_fd);
	worker_join(&link->reader);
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

void host_link_end(struct host_link *link, const struct buffer *last_words)
{
	const struct capture_host *host = link->config.host;
	if (!last_words->failed)
		write_all(link, last_words->data, last_words->length, NULL);
	if (host->on_ending)
		host->on_ending(host->argument);
	write_header(link, RESPONSE_APC_DATA, 0, NULL);
	(void)channel_send(link->channel_fd, WORKER_END, NULL, 0, -1, CHANNEL_NO_WAIT);
}

void host_link_linger(struct host_link *link)
{
	struct pollfd holder = { .fd = link->channel_fd, .events = POLLIN };
	uint64_t stalled_since_ns = 0;
	uint64_t undelivered = UINT64_MAX;

	end_reader(link);
	while (!atomic_load(&link->lost)) {
		uint64_t before = undelivered;
		if (poll(&holder, 1, STALL_CHECK_MS) > 0 && !hear_holder(link, &undelivered))
			return;
		if (undelivered < before)
			stalled_since_ns = 0;
		check_stall(link, &stalled_since_ns);
	}
}

int host_link_open(struct host_link **out, const struct host_link_config *config, struct error *err)
{
	struct host_link *link = malloc(sizeof(*link));
	if (!link)
		return error_no_memory(err);
	*link = (struct host_link){ .config = *config,
				    .channel_fd = config->host->holder->channel_fd };

	int rc = latch_open(&link->quit_fd, err);
	if (rc < 0)
		free(link);
	else
		*out = link;
	return rc;
}

void host_link_close(struct host_link *link)
{
	if (!link)
		return;
	end_reader(link);
	file_close(&link->quit_fd);
	free(link);
}

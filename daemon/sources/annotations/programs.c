#include "daemon/sources/annotations/programs.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/system/process/channel.h"
#include "support/file.h"

#define MAX_LISTENERS 6

/* At the stop: the turns in which to empty the sockets, since a client may never pause. */
#define LAST_TURNS 256

/* Out of descriptors, a listener stays readable; this keeps the process from spinning. */
#define ACCEPT_RETRY_MS 100

struct listener {
	int fd;
	bool wakes;
};

struct client {
	int fd; /* -1 once it has been dismissed */
	bool is_woken;
	struct annotation_stream stream;
};

struct annotators {
	int channel_fd;
	bool is_stopping;
	struct listener listeners[MAX_LISTENERS];
	size_t listener_count;
	ARRAY(struct client) clients; /* oldest first */
	struct pollfd fds[1 + MAX_LISTENERS + ANNOTATION_MAX_STREAMS];
	struct annotation_relay relay;
	int32_t last_stream;
};

static bool tell(const struct annotators *p, uint32_t type, const void *bytes, size_t length)
{
	return !channel_send(p->channel_fd, type, bytes, length, -1, CHANNEL_FOR_EVER);
}

static bool pass_data(void *context, int32_t stream, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length; done += CHANNEL_MAX_BYTES) {
		size_t piece =
			length - done < CHANNEL_MAX_BYTES ? length - done : CHANNEL_MAX_BYTES;
		if (!tell(context, (uint32_t)stream, (const uint8_t *)bytes + done, piece))
			return false;
	}
	return true;
}

static void pass_end(void *context, int32_t stream)
{
	tell(context, (uint32_t)stream, NULL, 0);
}

static void dismiss(struct annotators *p, struct client *client)
{
	annotation_stream_end(&client->stream, &p->relay);
	file_close(&client->fd);
}

static void forget_dismissed(struct annotators *p)
{
	size_t kept = 0;
	for (size_t i = 0; i < p->clients.count; i++)
		if (p->clients.items[i].fd >= 0)
			p->clients.items[kept++] = p->clients.items[i];
	p->clients.count = kept;
}

/* Connections that have said nothing must not keep a real program out. */
static bool make_room(struct annotators *p)
{
	for (size_t i = 0; p->clients.count == ANNOTATION_MAX_STREAMS && i < p->clients.count;
	     i++) {
		if (p->clients.items[i].stream.state == ANNOTATION_GREETING) {
			dismiss(p, &p->clients.items[i]);
			forget_dismissed(p);
		}
	}
	return p->clients.count < ANNOTATION_MAX_STREAMS;
}

static void admit(struct annotators *p, const struct listener *listener)
{
	int fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (fd < 0) {
		if (errno != EAGAIN && errno != ECONNABORTED)
			poll(p->fds, 1, ACCEPT_RETRY_MS);
		return;
	}

	p->last_stream = p->last_stream % INT32_MAX + 1;
	struct client client = { fd, listener->wakes, { .id = p->last_stream } };
	if (client.is_woken && send(fd, "", 1, MSG_NOSIGNAL) != 1) {
		close(fd);
	} else if (!make_room(p) || !array_push(&p->clients, client)) {
		p->relay.dropped++;
		close(fd);
	}
}

static void serve(struct annotators *p, struct client *client)
{
	uint8_t bytes[CHANNEL_MAX_BYTES];
	ssize_t got = read(client->fd, bytes, sizeof(bytes));
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got <= 0 || client->is_woken ||
	    !annotation_stream_feed(&client->stream, &p->relay, bytes, (size_t)got))
		dismiss(p, client);
}

static void obey(struct annotators *p)
{
	struct channel_message order;
	uint32_t stream;
	int fd = -1;
	int rc = channel_receive(p->channel_fd, &order, &fd, CHANNEL_NO_WAIT);
	if (rc < 0) {
		p->is_stopping = rc != -EAGAIN;
	} else if (fd >= 0 && p->listener_count < MAX_LISTENERS) {
		p->listeners[p->listener_count++] =
			(struct listener){ fd, order.type == PROGRAMS_LISTEN_WAKE };
	} else if (channel_body(&order, &stream, sizeof(stream))) {
		for (size_t i = 0; i < p->clients.count; i++)
			if (p->clients.items[i].stream.id == (int32_t)stream)
				dismiss(p, &p->clients.items[i]);
		forget_dismissed(p);
	}
}

/* Serves every socket that is ready, once. Returns whether there was one. */
static bool take_turn(struct annotators *p)
{
	struct pollfd *listening = p->fds + 1;
	struct pollfd *connected = listening + p->listener_count;
	p->fds[0] = (struct pollfd){ .fd = p->is_stopping ? -1 : p->channel_fd, .events = POLLIN };
	for (size_t i = 0; i < p->listener_count; i++)
		listening[i] = (struct pollfd){ .fd = p->listeners[i].fd, .events = POLLIN };
	for (size_t i = 0; i < p->clients.count; i++)
		connected[i] = (struct pollfd){ .fd = p->clients.items[i].fd, .events = POLLIN };
	if (poll(p->fds, 1 + p->listener_count + p->clients.count, p->is_stopping ? 0 : -1) <= 0)
		return false;

	for (size_t i = 0; i < p->clients.count; i++)
		if (connected[i].revents)
			serve(p, &p->clients.items[i]);
	forget_dismissed(p);
	for (size_t i = 0; i < p->listener_count; i++)
		if (listening[i].revents)
			admit(p, &p->listeners[i]);
	if (p->fds[0].revents)
		obey(p);
	for (; p->relay.dropped; p->relay.dropped--)
		tell(p, ANNOTATION_REFUSED, NULL, 0);
	return true;
}

int programs_serve(int channel_fd, void *unused)
{
	static const struct raw_sink_ops ops = { .stream_data = pass_data, .stream_end = pass_end };
	struct annotators p = { .channel_fd = channel_fd };
	const struct raw_sink parent = { .ops = &ops, .context = &p };
	(void)unused;
	p.relay.raw = &parent;

	while (!p.is_stopping)
		take_turn(&p);

	/* A woken program would only connect again and again, so the last turns are for data. */
	for (size_t i = 0; i < p.listener_count; i++)
		if (p.listeners[i].wakes)
			file_close(&p.listeners[i].fd);
	for (unsigned turn = 0; turn < LAST_TURNS && take_turn(&p); turn++)
		continue;
	for (size_t i = 0; i < p.clients.count; i++)
		dismiss(&p, &p.clients.items[i]);
	free(p.clients.items);
	return tell(&p, ANNOTATION_FINISHED, NULL, 0) ? EXIT_SUCCESS : EXIT_FAILURE;
}

#include "daemon/modes/server/pending_connections.h"

#include <string.h>
#include <unistd.h>

#include "daemon/modes/server/admission.h"
#include "daemon/modes/server/dialogue.h"
#include "protocol/message.h"
#include "support/clock.h"
#include "support/file.h"

#define SILENCE_LIMIT_NS (30 * NS_PER_S)
#define LINGER_NS NS_PER_S
#define REFUSAL_PERIOD_NS (60 * NS_PER_S)
#define REFUSALS_LOGGED_PER_PERIOD 10

static void enter(struct connection *v, enum connection_state state)
{
	v->state = state;
	v->since_ns = clock_now_ns();
}

static void drop(struct connection *v)
{
	if (v->state != CONNECTION_ABSENT)
		file_close(&v->fd);
	v->state = CONNECTION_ABSENT;
}

/* Everything said here is far smaller than a socket's buffer, so one write takes it. */
static void say(struct connection *v, struct buffer *words, enum connection_state next)
{
	if (words->failed || file_write_all(v->fd, words->data, words->length) < 0) {
		drop(v);
	} else {
		if (next == CONNECTION_LEAVING)
			shutdown(v->fd, SHUT_WR);
		enter(v, next);
	}
	buffer_free(words);
}

/* A stranger must not be able to fill the disk with these. */
static void log_refusal(struct pending_connections *l, const struct connection *v)
{
	if (!l->refusals || v->since_ns - l->refusals_since_ns > REFUSAL_PERIOD_NS) {
		l->refusals_since_ns = v->since_ns;
		l->refusals = 0;
	}
	if (l->refusals == REFUSALS_LOGGED_PER_PERIOD)
		return;

	struct error why;
	peer_explain_refusal(&v->peer, &why);
	bool last = ++l->refusals == REFUSALS_LOGGED_PER_PERIOD;
	log_warn(&l->daemon->log, "%s%s", why.text,
		 last ? " (further refusals this minute are not logged)" : "");
}

static int promise(const struct connection *v)
{
	if (v->state == CONNECTION_ABSENT)
		return 0;
	if (!v->peer.allowed || v->state == CONNECTION_LEAVING)
		return 1;
	return v->state == CONNECTION_WAITING ? 3 : 2;
}

static struct connection *least_promising(struct pending_connections *l)
{
	struct connection *least = l->connections;
	for (struct connection *v = l->connections; v < l->connections + MAX_PENDING; v++)
		if (promise(v) < promise(least) ||
		    (promise(v) == promise(least) && v->since_ns < least->since_ns))
			least = v;
	return least;
}

int pending_connections_accept(struct pending_connections *l, int listen_fd)
{
	struct connection arrival = {
		.fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK),
	};
	if (arrival.fd < 0)
		return error_result(errno);

	enter(&arrival, CONNECTION_GREETING);
	if (!peer_identify(&arrival.peer, arrival.fd, l->daemon->options, l->daemon_uid)) {
		drop(&arrival);
		return 0;
	}
	if (!arrival.peer.allowed)
		log_refusal(l, &arrival);

	struct connection *slot = least_promising(l);
	if (promise(slot) > promise(&arrival)) {
		drop(&arrival);
	} else {
		drop(slot);
		*slot = arrival;
	}
	return 0;
}

/* Returns the number of bytes; 0 also if the connection has gone, and has been dropped. */
static size_t receive(struct connection *v, void *bytes, size_t size, int flags)
{
	ssize_t got = recv(v->fd, bytes, size, flags);
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		drop(v);
	return got > 0 ? (size_t)got : 0;
}

/* A host reads responses only after the answer, so even a refusal has to follow one. */
static void answer(struct pending_connections *l, struct connection *v)
{
	struct buffer words = { 0 };
	v->extended = dialogue_write_answer(l->daemon, &v->handshake, &words);
	if (!v->peer.allowed) {
		struct error why;
		peer_explain_refusal(&v->peer, &why);
		message_write(&words, RESPONSE_ERROR, why.text, strlen(why.text));
	}
	say(v, &words, v->peer.allowed ? CONNECTION_WAITING : CONNECTION_LEAVING);
}

static void read_greeting(struct pending_connections *l, struct connection *v)
{
	uint8_t bytes[512];
	struct error err;

	/* Commands that follow the greeting stay in the socket, for the process that serves them.
	 */
	size_t got = receive(v, bytes, sizeof(bytes), MSG_PEEK);
	if (!got)
		return;
	struct cursor in = cursor_over(bytes, got);
	int rc = handshake_read_greeting(&v->handshake, &in, &err);
	if (rc < 0) {
		log_debug(&l->daemon->log, "dropped %s: %s", v->peer.name, err.text);
		drop(v);
	} else if (receive(v, bytes, got - cursor_left(&in), 0) && rc > 0) {
		answer(l, v);
	}
}

static uint64_t time_limit_ns(const struct connection *v)
{
	if (v->state == CONNECTION_ABSENT || v->state == CONNECTION_WAITING)
		return UINT64_MAX;
	return v->since_ns + (v->state == CONNECTION_LEAVING ? LINGER_NS : SILENCE_LIMIT_NS);
}

uint64_t pending_connections_watch(const struct pending_connections *l, struct pollfd *fds)
{
	uint64_t earliest_ns = UINT64_MAX;
	for (size_t i = 0; i < MAX_PENDING; i++) {
		const struct connection *v = &l->connections[i];
		uint64_t limit_ns = time_limit_ns(v);
		fds[i] = (struct pollfd){ limit_ns == UINT64_MAX ? -1 : v->fd, POLLIN, 0 };
		if (v->state == CONNECTION_WAITING)
			limit_ns = v->offer_ns;
		if (limit_ns < earliest_ns)
			earliest_ns = limit_ns;
	}
	return earliest_ns;
}

static void hear(struct pending_connections *l, struct connection *v)
{
	uint8_t bytes[16384];
	if (v->state == CONNECTION_GREETING)
		read_greeting(l, v);
	else if (v->state == CONNECTION_LEAVING)
		receive(v, bytes, sizeof(bytes), 0);
	else if (v->state == CONNECTION_PUT_OFF && receive(v, bytes, 1, MSG_PEEK))
		v->state = CONNECTION_WAITING; /* the daemon may have become free meanwhile */
}

void pending_connections_attend(struct pending_connections *l, const struct pollfd *fds)
{
	uint64_t now_ns = clock_now_ns();
	for (size_t i = 0; i < MAX_PENDING; i++) {
		struct connection *v = &l->connections[i];
		if (fds[i].revents)
			hear(l, v);
		if (now_ns >= time_limit_ns(v))
			drop(v);
	}
}

struct connection *pending_connections_next(struct pending_connections *l)
{
	struct connection *next = NULL;
	uint64_t now_ns = clock_now_ns();
	for (struct connection *v = l->connections; v < l->connections + MAX_PENDING; v++)
		if (v->state == CONNECTION_WAITING && v->offer_ns <= now_ns &&
		    (!next || v->since_ns < next->since_ns))
			next = v;
	return next;
}

void pending_connections_hasten(struct pending_connections *l)
{
	for (size_t i = 0; i < MAX_PENDING; i++)
		l->connections[i].offer_ns = 0;
}

/* Clients look for the first words, and a plain one gets no others. */
static void write_busy(const struct pending_connections *l, const struct connection *v,
		       struct buffer *out)
{
	struct error busy;
	error_format(&busy, 0, "Session already in progress");
	if (v->extended && l->daemon->options->command)
		error_append(&busy, ": this gatord runs a command for each capture (--app), so it "
				    "serves one host at a time");
	else if (v->extended)
		error_append(&busy,
			     ": gatord serves at most %d gavial hosts at once; try again when one "
			     "has finished",
			     LIMIT_GAVIAL_HOSTS);
	message_write(out, RESPONSE_ERROR, busy.text, strlen(busy.text));
}

void pending_connections_put_off(struct pending_connections *l, struct connection *v)
{
	struct buffer words = { 0 };
	uint8_t command;

	v->state = CONNECTION_PUT_OFF;
	if (!receive(v, &command, 1, 0))
		return;
	if (command == COMMAND_CURRENT_CONFIG)
		buffer_add(&words, l->current_config->data, l->current_config->length);
	else if (command != COMMAND_DISCONNECT)
		write_busy(l, v, &words);
	say(v, &words, CONNECTION_LEAVING);
}

int pending_connections_take(struct connection *v)
{
	v->state = CONNECTION_ABSENT;
	return v->fd;
}

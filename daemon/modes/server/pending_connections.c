#include "daemon/server/lobby.h"

#include <string.h>
#include <unistd.h>

#include "daemon/server/dialogue.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define SILENCE_LIMIT_NS (30 * NS_PER_S)
#define LINGER_NS NS_PER_S
#define REFUSAL_PERIOD_NS (60 * NS_PER_S)
#define REFUSALS_LOGGED_PER_PERIOD 10

static void enter(struct visitor *v, enum visitor_state state)
{
	v->state = state;
	v->since_ns = clock_now_ns();
}

static void drop(struct visitor *v)
{
	if (v->state != VISITOR_ABSENT)
		file_close(&v->fd);
	v->state = VISITOR_ABSENT;
}

/* Everything said here is far smaller than a socket's buffer, so one write takes it. */
static void say(struct visitor *v, struct buffer *words, enum visitor_state next)
{
	if (words->failed || file_write_all(v->fd, words->data, words->length) < 0) {
		drop(v);
	} else {
		if (next == VISITOR_LEAVING)
			shutdown(v->fd, SHUT_WR);
		enter(v, next);
	}
	buffer_free(words);
}

static void explain_refusal(const struct visitor *v, struct error *why)
{
	if (v->local)
		error_format(why, 0,
			     "gatord's Unix socket serves only root and gatord's own user, not %s",
			     v->name);
	else
		error_format(why, 0,
			     "gatord does not serve %s; start it with --allow %s to change that",
			     v->name, v->name);
}

/* A stranger must not be able to fill the disk with these. */
static void log_refusal(struct lobby *l, const struct visitor *v)
{
	if (!l->refusals || v->since_ns - l->refusals_since_ns > REFUSAL_PERIOD_NS) {
		l->refusals_since_ns = v->since_ns;
		l->refusals = 0;
	}
	if (l->refusals == REFUSALS_LOGGED_PER_PERIOD)
		return;

	struct error why;
	explain_refusal(v, &why);
	bool last = ++l->refusals == REFUSALS_LOGGED_PER_PERIOD;
	log_warn(&l->daemon->log, "%s%s", why.text,
		 last ? " (further refusals this minute are not logged)" : "");
}

static void identify(const struct lobby *l, struct visitor *v, const struct sockaddr *from)
{
	v->local = from->sa_family == AF_UNIX;
	if (v->local) {
		struct ucred peer = { .uid = (uid_t)-1 };
		socklen_t length = sizeof(peer);
		v->allowed = getsockopt(v->fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
			     (peer.uid == 0 || peer.uid == geteuid());
		text_format(v->name, sizeof(v->name), "user %u", peer.uid);
	} else {
		struct address peer = address_from_socket(from);
		v->allowed = allow_list_admits(&l->daemon->options->allow, &peer);
		address_format(&peer, v->name);
	}
}

static int promise(const struct visitor *v)
{
	if (v->state == VISITOR_ABSENT)
		return 0;
	if (!v->allowed || v->state == VISITOR_LEAVING)
		return 1;
	return v->state == VISITOR_WAITING ? 3 : 2;
}

static struct visitor *least_promising(struct lobby *l)
{
	struct visitor *least = l->visitors;
	for (struct visitor *v = l->visitors; v < l->visitors + LOBBY_SIZE; v++)
		if (promise(v) < promise(least) ||
		    (promise(v) == promise(least) && v->since_ns < least->since_ns))
			least = v;
	return least;
}

int lobby_accept(struct lobby *l, int listen_fd)
{
	struct sockaddr_storage from = { 0 };
	socklen_t length = sizeof(from);
	struct visitor arrival = {
		.fd = accept4(listen_fd, (struct sockaddr *)&from, &length,
			      SOCK_CLOEXEC | SOCK_NONBLOCK),
	};
	if (arrival.fd < 0)
		return error_result(errno);

	enter(&arrival, VISITOR_GREETING);
	identify(l, &arrival, (struct sockaddr *)&from);
	if (!arrival.allowed)
		log_refusal(l, &arrival);

	struct visitor *slot = least_promising(l);
	if (promise(slot) > promise(&arrival)) {
		drop(&arrival);
	} else {
		drop(slot);
		*slot = arrival;
	}
	return 0;
}

/* Returns the number of bytes; 0 also if the visitor has gone, and has been dropped. */
static size_t receive(struct visitor *v, void *bytes, size_t size, int flags)
{
	ssize_t got = recv(v->fd, bytes, size, flags);
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		drop(v);
	return got > 0 ? (size_t)got : 0;
}

/* A host reads responses only after the answer, so even a refusal has to follow one. */
static void answer(struct lobby *l, struct visitor *v)
{
	struct buffer words = { 0 };
	v->extended = dialogue_write_answer(l->daemon, &v->handshake, &words);
	if (!v->allowed) {
		struct error why;
		explain_refusal(v, &why);
		message_write(&words, RESPONSE_ERROR, why.text, strlen(why.text));
	}
	say(v, &words, v->allowed ? VISITOR_WAITING : VISITOR_LEAVING);
}

static void read_greeting(struct lobby *l, struct visitor *v)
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
		log_debug(&l->daemon->log, "dropped %s: %s", v->name, err.text);
		drop(v);
	} else if (receive(v, bytes, got - cursor_left(&in), 0) && rc > 0) {
		answer(l, v);
	}
}

static uint64_t time_limit_ns(const struct visitor *v)
{
	if (v->state == VISITOR_ABSENT || v->state == VISITOR_WAITING)
		return UINT64_MAX;
	return v->since_ns + (v->state == VISITOR_LEAVING ? LINGER_NS : SILENCE_LIMIT_NS);
}

uint64_t lobby_watch(const struct lobby *l, struct pollfd *fds)
{
	uint64_t earliest_ns = UINT64_MAX;
	for (size_t i = 0; i < LOBBY_SIZE; i++) {
		uint64_t limit_ns = time_limit_ns(&l->visitors[i]);
		fds[i] = (struct pollfd){ limit_ns == UINT64_MAX ? -1 : l->visitors[i].fd, POLLIN,
					  0 };
		if (limit_ns < earliest_ns)
			earliest_ns = limit_ns;
	}
	return earliest_ns;
}

static void hear(struct lobby *l, struct visitor *v)
{
	uint8_t bytes[16384];
	if (v->state == VISITOR_GREETING)
		read_greeting(l, v);
	else if (v->state == VISITOR_LEAVING)
		receive(v, bytes, sizeof(bytes), 0);
	else if (v->state == VISITOR_PUT_OFF && receive(v, bytes, 1, MSG_PEEK))
		v->state = VISITOR_WAITING; /* the daemon may have become free meanwhile */
}

void lobby_attend(struct lobby *l, const struct pollfd *fds)
{
	uint64_t now_ns = clock_now_ns();
	for (size_t i = 0; i < LOBBY_SIZE; i++) {
		struct visitor *v = &l->visitors[i];
		if (fds[i].revents)
			hear(l, v);
		if (now_ns >= time_limit_ns(v))
			drop(v);
	}
}

struct visitor *lobby_next(struct lobby *l)
{
	struct visitor *next = NULL;
	for (struct visitor *v = l->visitors; v < l->visitors + LOBBY_SIZE; v++)
		if (v->state == VISITOR_WAITING && (!next || v->since_ns < next->since_ns))
			next = v;
	return next;
}

void lobby_put_off(struct lobby *l, struct visitor *v)
{
	static const char busy[] = "Session already in progress";
	struct buffer words = { 0 };
	uint8_t command;

	v->state = VISITOR_PUT_OFF;
	if (!receive(v, &command, 1, 0))
		return;
	if (command == COMMAND_CURRENT_CONFIG)
		dialogue_write_current_config(l->daemon, true, &words);
	else if (command != COMMAND_DISCONNECT)
		message_write(&words, RESPONSE_ERROR, busy, strlen(busy));
	say(v, &words, VISITOR_LEAVING);
}

int lobby_admit(struct visitor *v)
{
	v->state = VISITOR_ABSENT;
	return v->fd;
}

void lobby_close(struct lobby *l)
{
	for (size_t i = 0; i < LOBBY_SIZE; i++)
		drop(&l->visitors[i]);
}

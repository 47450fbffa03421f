#include "host/client/link.h"

#include <poll.h>
#include <sys/socket.h>

#include "host/cli/target_address.h"
#include "host/client/daemon_copy.h"
#include "host/text/number.h"
#include "support/clock.h"

#define READ_BYTES (256U << 10)
#define LIMIT_REFUSAL_BYTES 900

static uint64_t deadline(const struct link *l)
{
	return l->timeout_ns ? clock_now_ns() + l->timeout_ns : UINT64_MAX;
}

static int wait_for(const struct link *l, short events, uint64_t deadline_ns, struct error *err)
{
	struct pollfd wait = { .fd = l->transport.fd, .events = events };
	while (clock_now_ns() < deadline_ns) {
		int ready = poll(&wait, 1, clock_timeout_ms(deadline_ns));
		if (ready > 0)
			return 0;
		if (ready < 0 && errno != EINTR)
			return error_errno(err, errno, "waiting for %s", l->name);
	}
	return error_set(err, ETIMEDOUT, "%s did not answer within %s; --timeout sets the limit",
			 l->name, number_duration(l->timeout_ns).text);
}

static int broken(const struct link *l, int code, struct error *err)
{
	if (code == EPIPE || code == ECONNRESET)
		error_format(err, 0, "%s closed the connection", l->name);
	else
		error_format(err, code, "lost the connection to %s", l->name);
	transport_explain(&l->transport, err);
	return -EPIPE;
}

static int send_all(struct link *l, const struct buffer *bytes, struct error *err)
{
	uint64_t deadline_ns = deadline(l);
	int rc = bytes->failed ? error_no_memory(err) : 0;
	for (size_t done = 0; rc == 0 && done < bytes->length;) {
		ssize_t sent = send(l->transport.fd, bytes->data + done, bytes->length - done,
				    MSG_NOSIGNAL);
		if (sent >= 0)
			done += (size_t)sent;
		else if (errno == EAGAIN)
			rc = wait_for(l, POLLOUT, deadline_ns, err);
		else if (errno == EPIPE || errno == ECONNRESET)
			break; /* The next read finds the daemon's last words, and then the end. */
		else if (errno != EINTR)
			rc = broken(l, errno, err);
	}
	return rc;
}

int link_send(struct link *l, enum wire_command code, const void *body, size_t length,
	      struct error *err)
{
	if (length > WIRE_MAX_COMMAND_BYTES)
		return error_set(err, EMSGSIZE, "a document of %s is more than a daemon takes (%s)",
				 number_bytes(length).text,
				 number_bytes(WIRE_MAX_COMMAND_BYTES).text);
	struct buffer bytes = { 0 };
	message_write(&bytes, (uint8_t)code, body, length);
	int rc = send_all(l, &bytes, err);
	buffer_free(&bytes);
	return rc;
}

int link_fill(struct link *l, struct error *err)
{
	ssize_t got = message_reader_fill(&l->in, l->transport.fd, READ_BYTES);
	if (l->in.bytes.failed)
		return error_no_memory(err);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	return got > 0 ? 1 : broken(l, got ? errno : EPIPE, err);
}

int link_next(struct link *l, struct message *out, struct error *err)
{
	int rc = message_reader_next(&l->in, WIRE_MAX_RESPONSE_BYTES, out, err);
	if (rc < 0)
		error_prefix(err, "%s broke the protocol", l->name);
	return rc;
}

static int fill_by(struct link *l, uint64_t deadline_ns, struct error *err)
{
	int rc = wait_for(l, POLLIN, deadline_ns, err);
	if (rc == 0)
		rc = link_fill(l, err);
	return rc < 0 ? rc : 0;
}

static int shake_hands(struct link *l, struct error *err)
{
	struct buffer greeting = { 0 };
	handshake_write_greeting(&greeting, WIRE_PROTOCOL, WIRE_EXTENSION_VERSION);
	int rc = send_all(l, &greeting, err);
	buffer_free(&greeting);

	/* ssh may be waiting for a password; it has time limits of its own. */
	uint64_t deadline_ns = l->transport.kind == TRANSPORT_SSH ? UINT64_MAX : deadline(l);
	while (rc == 0) {
		rc = fill_by(l, deadline_ns, err);
		if (rc < 0)
			return rc;
		struct cursor in = cursor_over(l->in.bytes.data, l->in.bytes.length);
		rc = handshake_read_answer(&l->handshake, &in, err);
		l->in.taken = l->in.bytes.length - cursor_left(&in);
		if (rc < 0)
			error_prefix(err, "%s", l->name);
	}
	return rc < 0 ? rc : 0;
}

static void explain_no_answer(struct link *l, const struct cli *cli, struct error *err)
{
	transport_await_helper(&l->transport);
	bool is_missing = transport_lacks_daemon(&l->transport);
	error_format(err, 0, "%s %s", l->name,
		     !is_missing	? "closed the connection"
		     : cli->copy_gatord ? "cannot run the copy of gatord"
					: "has no gatord that it can run");
	transport_explain(&l->transport, err);
	if (is_missing)
		error_append(err,
			     cli->copy_gatord
				     ? ". It must be a static one, from scripts/cross-build"
				     : ". Install one, or add --copy-gatord to run a temporary "
				       "copy");
}

int link_open(struct link *l, const struct cli *cli, struct error *err)
{
	*l = (struct link){ .name = cli->target ? cli->target : "gatord",
			    .timeout_ns = cli->target ? cli->timeout_ns : 0 };
	int rc = (cli->copy_gatord ? daemon_copy_open : transport_open)(&l->transport, cli, err);
	if (rc < 0)
		return rc;
	l->is_open = true;
	rc = shake_hands(l, err);
	if (rc == -EPIPE && target_has_shell(cli->target))
		explain_no_answer(l, cli, err);
	if (rc < 0)
		link_close(l);
	return rc;
}

void link_close(struct link *l)
{
	if (l->is_open)
		transport_close(&l->transport);
	buffer_free(&l->in.bytes);
	l->in.taken = 0;
	l->is_open = false;
}

int link_refusal(const struct link *l, const struct message *m, struct error *err)
{
	int length = m->length < LIMIT_REFUSAL_BYTES ? (int)m->length : LIMIT_REFUSAL_BYTES;
	if (!length)
		return error_set(err, EREMOTEIO, "%s refused the request, and gave no reason",
				 l->name);
	error_format(err, 0, "%.*s", length, (const char *)m->body);
	if (l->transport.kind != TRANSPORT_PRIVATE)
		error_prefix(err, "%s", l->name);
	return -EREMOTEIO;
}

static int await(struct link *l, enum wire_response wanted, struct message *m, struct error *err)
{
	uint64_t deadline_ns = deadline(l);
	int rc;
	/* A daemon that keeps a log sends it before an Error. */
	while ((rc = link_next(l, m, err)) == 0 || (rc > 0 && m->code == RESPONSE_LOG)) {
		if (rc == 0)
			rc = fill_by(l, deadline_ns, err);
		if (rc < 0)
			break;
	}
	if (rc < 0)
		return rc;
	if (m->code == RESPONSE_ERROR || m->code == RESPONSE_NAK)
		return link_refusal(l, m, err);
	if (m->code != wanted)
		return error_set(err, EPROTO, "%s broke the protocol: it sent response %u for %u",
				 l->name, m->code, wanted);
	return 0;
}

static int exchange(struct link *l, enum wire_command code, const struct buffer *body,
		    enum wire_response wanted, struct message *m, struct error *err)
{
	int rc = body->failed ? error_no_memory(err)
			      : link_send(l, code, body->data, body->length, err);
	return rc < 0 ? rc : await(l, wanted, m, err);
}

int link_request(struct link *l, const struct request *request, struct buffer *out,
		 struct error *err)
{
	struct message m;
	buffer_clear(out);
	request_write(request, out);
	int rc = exchange(l, COMMAND_REQUEST_XML, out, RESPONSE_XML, &m, err);
	buffer_clear(out);
	if (rc < 0)
		return rc;
	buffer_add(out, m.body, m.length);
	return out->failed ? error_no_memory(err) : 0;
}

int link_deliver(struct link *l, const struct buffer *document, struct error *err)
{
	struct message m;
	return exchange(l, COMMAND_DELIVER_XML, document, RESPONSE_ACK, &m, err);
}

/*
 * The shell reads its scripts from the connection, and may read ahead. So nothing is sent before
 * the mark has shown that it has dealt with all that went before.
 */
#include "host/client/remote_shell.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "host/client/stop.h"
#include "host/text/number.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define READ_BYTES (256U << 10)
#define LIMIT_REPLY_BYTES (1U << 20)

/* An account that may only run gatord gives us one, which hangs up after this much nonsense. */
#define GREETING_BYTES 4200

static int await(struct remote_shell *sh, short events, uint64_t patience_ns, struct error *err)
{
	uint64_t deadline_ns =
		patience_ns == UINT64_MAX ? UINT64_MAX : clock_now_ns() + patience_ns;
	struct pollfd wait = { .fd = sh->transport.fd, .events = events };
	while (!stop_is_pending()) {
		if (poll(&wait, 1, clock_timeout_ms(deadline_ns)) > 0)
			return 0;
		if (clock_now_ns() >= deadline_ns)
			return error_set(err, ETIMEDOUT,
					 "%s did not answer within %s; --timeout sets the limit",
					 sh->cli->target, number_duration(patience_ns).text);
	}
	return error_set(err, EINTR, "interrupted");
}

static int broken(struct remote_shell *sh, struct error *err)
{
	error_format(err, 0, "%s closed the connection", sh->cli->target);
	transport_await_helper(&sh->transport);
	transport_explain(&sh->transport, err);
	return -EPIPE;
}

static int send_bytes(struct remote_shell *sh, const struct buffer *bytes, struct error *err)
{
	int rc = bytes->failed ? error_no_memory(err) : 0;
	for (size_t done = 0; rc == 0 && done < bytes->length;) {
		ssize_t sent = send(sh->transport.fd, bytes->data + done, bytes->length - done,
				    MSG_NOSIGNAL);
		if (sent >= 0)
			done += (size_t)sent;
		else
			rc = errno == EAGAIN ? await(sh, POLLOUT, sh->cli->timeout_ns, err)
					     : broken(sh, err);
	}
	return rc;
}

/* The script's status follows the mark, as one digit and a newline. */
static int send_script(struct remote_shell *sh, const char *before, const char *script,
		       const char *after, struct error *err)
{
	struct buffer line = { 0 };
	buffer_printf(&line, "%s{ %s; }%s && echo %s0 || echo %s1\n", before, script, after,
		      sh->mark, sh->mark);
	int rc = send_bytes(sh, &line, err);
	buffer_free(&line);
	return rc;
}

struct reception {
	int fd; /* or -1, to keep the output in `reply` */
	uint64_t allowance_bytes;
	uint64_t patience_ns;
};

static int read_more(struct remote_shell *sh, struct reception *r, struct error *err)
{
	int rc = await(sh, POLLIN, r->patience_ns, err);
	if (rc < 0)
		return rc;
	uint8_t *room = buffer_room(&sh->reply, READ_BYTES);
	if (!room)
		return error_no_memory(err);
	ssize_t got = read(sh->transport.fd, room, READ_BYTES);
	if (got <= 0)
		return got < 0 && errno == EAGAIN ? 0 : broken(sh, err);
	if ((uint64_t)got > r->allowance_bytes)
		return error_set(err, EFBIG, "%s sent more than gavial takes", sh->cli->target);
	r->allowance_bytes -= (uint64_t)got;
	sh->reply.length += (size_t)got;
	return 0;
}

static int receive(struct remote_shell *sh, struct reception *r, struct error *err)
{
	struct buffer *in = &sh->reply;
	const size_t mark_bytes = strlen(sh->mark), end_bytes = mark_bytes + 2;
	buffer_clear(in);
	for (;;) {
		int rc = read_more(sh, r, err);
		if (rc < 0)
			return rc;
		if (in->length < end_bytes)
			continue;

		size_t output_bytes = in->length - end_bytes;
		const uint8_t *end = in->data + output_bytes;
		rc = r->fd >= 0 ? file_write_all(r->fd, in->data, output_bytes) : 0;
		if (rc < 0)
			return error_errno(err, -rc, "cannot store a file of %s", sh->cli->target);
		if (memcmp(end, sh->mark, mark_bytes) == 0) {
			in->length = r->fd >= 0 ? 0 : output_bytes;
			return end[mark_bytes] == '0' ? 0 : REMOTE_SHELL_FAILED;
		}
		if (r->fd >= 0)
			buffer_consume(in, output_bytes);
	}
}

static int receive_reply(struct remote_shell *sh, uint64_t patience_ns, struct error *err)
{
	return receive(sh, &(struct reception){ -1, LIMIT_REPLY_BYTES, patience_ns }, err);
}

int remote_shell_open(struct remote_shell *sh, const struct cli *cli, uint64_t login_ns,
		      struct error *err)
{
	*sh = (struct remote_shell){ .cli = cli, .transport = TRANSPORT_CLOSED };
	uint64_t random;
	if (getrandom(&random, sizeof(random), 0) < 0)
		return error_errno(err, errno, "cannot get a random number");
	text_format(sh->mark, sizeof(sh->mark), "%016" PRIx64, random);

	/* What the login prints goes with this first reply. */
	char spaces[GREETING_BYTES];
	text_format(spaces, sizeof(spaces), "%*s", GREETING_BYTES - 1, "");
	int rc = transport_open_shell(&sh->transport, cli, err);
	if (rc == 0)
		rc = send_script(sh, spaces, ":", "", err);
	if (rc == 0)
		rc = receive_reply(
			sh, sh->transport.kind == TRANSPORT_SSH ? login_ns : cli->timeout_ns, err);
	return rc < 0 ? rc : 0;
}

void remote_shell_close(struct remote_shell *sh)
{
	transport_close(&sh->transport);
	buffer_free(&sh->reply);
}

int remote_shell_run(struct remote_shell *sh, const char *script, struct error *err)
{
	int rc = send_script(sh, "", script, " </dev/null", err);
	return rc < 0 ? rc : receive_reply(sh, sh->cli->timeout_ns, err);
}

int remote_shell_save(struct remote_shell *sh, const char *script, int fd,
		      uint64_t *allowance_bytes, struct error *err)
{
	struct reception r = { fd, *allowance_bytes, sh->cli->timeout_ns };
	int rc = send_script(sh, "", script, " </dev/null", err);
	if (rc == 0)
		rc = receive(sh, &r, err);
	*allowance_bytes = r.allowance_bytes;
	return rc;
}

int remote_shell_feed(struct remote_shell *sh, const char *script, const struct buffer *input,
		      struct error *err)
{
	char announce[sizeof(sh->mark) + 16];
	text_format(announce, sizeof(announce), "echo %s0; ", sh->mark);
	int rc = send_script(sh, announce, script, "", err);
	if (rc == 0)
		rc = receive_reply(sh, sh->cli->timeout_ns, err);
	if (rc == 0)
		rc = send_bytes(sh, input, err);
	return rc != 0 ? rc : receive_reply(sh, sh->cli->timeout_ns, err);
}

int remote_shell_hand_over(struct remote_shell *sh, const char *script, struct transport *out,
			   struct error *err)
{
	struct buffer line = { 0 };
	buffer_printf(&line, "echo %s0; %s; exit $?\n", sh->mark, script);
	int rc = send_bytes(sh, &line, err);
	buffer_free(&line);
	if (rc == 0)
		rc = receive_reply(sh, sh->cli->timeout_ns, err);
	if (rc < 0)
		return rc;
	*out = sh->transport;
	sh->transport = TRANSPORT_CLOSED;
	return 0;
}

void remote_shell_assign(struct buffer *script, const char *name, const char *value)
{
	buffer_printf(script, "%s=", name);
	child_quote(script, (char *const[]){ (char *)value, NULL });
	buffer_add_text(script, "; ");
}

/* A live capture, from APC Start to its end. */
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "host/common/live_state.h"
#include "host/common/number.h"
#include "host/common/saver.h"
#include "host/common/verdict.h"
#include "host/stream/feed.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"

/* timeout(1) and others send one signal twice, which is not an impatient user. */
#define SECOND_SIGNAL_NS NS_PER_S

#define PINGS_PER_TIMEOUT 3

static const int caught_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGCHLD };

int live_catch_signals(struct live *l, struct error *err)
{
	sigset_t caught;
	sigemptyset(&caught);
	for (size_t i = 0; i < ARRAY_SIZE(caught_signals); i++) {
		/* Blocking a signal that is ignored would deliver it, and undo nohup. */
		struct sigaction action;
		sigaction(caught_signals[i], NULL, &action);
		if (caught_signals[i] != SIGHUP || action.sa_handler != SIG_IGN)
			sigaddset(&caught, caught_signals[i]);
	}
	l->signal_fd = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
	if (l->signal_fd < 0)
		return error_errno(err, errno, "cannot catch signals");
	sigprocmask(SIG_BLOCK, &caught, &l->mask_before);
	return 0;
}

/* Returns the next signal that has come, or 0. */
static int next_signal(const struct live *l)
{
	struct signalfd_siginfo info;
	return read(l->signal_fd, &info, sizeof(info)) == sizeof(info) ? (int)info.ssi_signo : 0;
}

void live_release_signals(struct live *l)
{
	if (l->signal_fd < 0)
		return;
	/* The work is done; unless the caller blocks signals to hear of them, a late one is moot.
	 */
	while (!sigismember(&l->mask_before, SIGINT) && next_signal(l))
		continue;
	file_close(&l->signal_fd);
	sigprocmask(SIG_SETMASK, &l->mask_before, NULL);
}

void live_stop(struct live *l)
{
	if (!l->is_stopping)
		link_send(&l->link, COMMAND_APC_STOP, NULL, 0, NULL);
	l->is_stopping = true;
	l->stop_at_ns = UINT64_MAX;
}

static bool is_running(const struct live *l)
{
	return stream_info(l->stream)->state == STREAM_RUNNING;
}

static int take_signals(struct live *l, struct error *err)
{
	for (int number; (number = next_signal(l));) {
		if (number == SIGCHLD)
			continue;
		if (!l->was_interrupted)
			l->interrupted_ns = clock_now_ns();
		else if (clock_now_ns() - l->interrupted_ns > SECOND_SIGNAL_NS)
			return error_set(err, EINTR,
					 "interrupted again while waiting for the last data");
		l->was_interrupted = true;
		live_stop(l);
	}
	return 0;
}

/* Returns 1 to go on, and 0 at the daemon's end marker. */
static int take_response(struct live *l, const struct message *m, struct error *err)
{
	switch (m->code) {
	case RESPONSE_APC_DATA:
		if (!m->length)
			return 0;
		stream_feed(l->stream, m->body, m->length);
		if (l->folder && folder_writer_add(l->folder, m->body, m->length, err) < 0)
			return -EIO;
		return 1;
	case RESPONSE_ACK:
	case RESPONSE_LOG:
	case RESPONSE_ACTIVITY_STARTED:
		return 1;
	case RESPONSE_ERROR:
	case RESPONSE_NAK:
		return link_refusal(&l->link, m, err);
	default:
		return error_set(err, EPROTO,
				 "%s broke the protocol: it sent response %u in a capture",
				 l->link.name, m->code);
	}
}

/* The same results. What was read along with the last answer of the set-up comes first. */
static int take_responses(struct live *l, struct error *err)
{
	struct message m;
	int rc;
	while ((rc = link_next(&l->link, &m, err)) > 0) {
		rc = take_response(l, &m, err);
		if (rc <= 0)
			return rc;
	}
	return rc < 0 ? rc : 1;
}

static int receive(struct live *l, struct error *err)
{
	int rc = take_responses(l, err);
	if (rc <= 0)
		return rc;
	rc = link_fill(&l->link, err);
	if (rc <= 0)
		return rc < 0 ? rc : 1;
	rc = take_responses(l, err);
	l->heard_ns = clock_now_ns();
	if (rc > 0 && l->folder && folder_writer_flush(l->folder, err) < 0)
		return -EIO;
	return rc;
}

/* An earlier capture is replaced only here, when the daemon and COMMAND have both started. */
static int begin(struct live *l, struct error *err)
{
	int rc = l->command.is_held && !l->is_stopping ? child_release(&l->command, err) : 0;
	if (rc == 0 && l->folder)
		rc = folder_writer_publish(l->folder, err);
	if (rc < 0)
		return rc;
	l->is_on = true;
	if (l->cli->duration_ns && !l->is_stopping)
		l->stop_at_ns = clock_now_ns() + l->cli->duration_ns;
	return 0;
}

static uint64_t next_ping_ns(const struct live *l)
{
	uint64_t last_ns = l->heard_ns > l->pinged_ns ? l->heard_ns : l->pinged_ns;
	return l->link.timeout_ns ? last_ns + l->link.timeout_ns / PINGS_PER_TIMEOUT : UINT64_MAX;
}

static int keep_time(struct live *l, struct error *err)
{
	uint64_t now_ns = clock_now_ns();
	if (child_poll(&l->command) || now_ns >= l->stop_at_ns ||
	    (l->gate && l->gate->reached_limit))
		live_stop(l);
	if (now_ns < next_ping_ns(l))
		return 0;
	if (l->pinged_ns > l->heard_ns && now_ns - l->heard_ns >= l->link.timeout_ns)
		return error_set(err, ETIMEDOUT,
				 "%s has been silent for %s; --timeout sets the limit",
				 l->link.name, number_duration(l->link.timeout_ns).text);
	l->pinged_ns = now_ns;
	return link_send(&l->link, COMMAND_PING, NULL, 0, err);
}

static void wait_for_work(const struct live *l, int timeout_ms, int wake_fd)
{
	struct pollfd fds[] = {
		{ .fd = l->link.transport.fd, .events = POLLIN },
		{ .fd = l->signal_fd, .events = POLLIN },
		{ .fd = wake_fd, .events = POLLIN },
	};
	uint64_t ping_ns = next_ping_ns(l);
	int due_ms = clock_timeout_ms(ping_ns < l->stop_at_ns ? ping_ns : l->stop_at_ns);
	if (timeout_ms < 0 || (due_ms >= 0 && due_ms < timeout_ms))
		timeout_ms = due_ms;
	poll(fds, ARRAY_SIZE(fds), timeout_ms);
}

/* why is NULL for an end in good order. */
static int finish(struct live *l, const struct error *why, struct error *err)
{
	const struct stream_info *info = stream_info(l->stream);
	if (!l->is_on) {
		const char *reason = info->state == STREAM_CUT_SHORT
					     ? info->why_cut_short
					     : "the capture ended before it had started";
		int rc = error_set(err, ECANCELED, "%s", why ? why->text : reason);
		stream_end_feed(l->stream, "it never started");
		return rc;
	}
	child_poll(&l->command);
	stream_end_feed(l->stream, why ? why->text : NULL);
	if (!l->folder)
		return 0;
	int rc = saver_end(l->folder, &l->link, info->duration_ns,
			   info->state == STREAM_CUT_SHORT ? info->why_cut_short : NULL, err);
	if (rc < 0)
		error_append(err, "; what was written before that can be read");
	return rc;
}

int live_step(struct live *l, int timeout_ms, int wake_fd, struct error *err)
{
	if (!is_running(l))
		return 0;
	wait_for_work(l, timeout_ms, wake_fd);

	struct error why;
	int rc = take_signals(l, &why);
	if (rc == 0)
		rc = receive(l, &why);
	if (!l->is_on && stream_info(l->stream)->started) {
		int begun = begin(l, err);
		if (begun < 0)
			return begun;
	}
	if (rc > 0 && keep_time(l, &why) < 0)
		rc = -ETIMEDOUT;
	return rc > 0 && is_running(l) ? 1 : finish(l, rc < 0 ? &why : NULL, err);
}

static uint64_t interval_limit_ns(const struct cli *cli)
{
	uint64_t limit_ns;
	if (!cli->interval_count ||
	    __builtin_mul_overflow(cli->interval_ns, cli->interval_count, &limit_ns))
		limit_ns = UINT64_MAX;
	return cli->duration_ns && cli->duration_ns < limit_ns ? cli->duration_ns : limit_ns;
}

static void ignore_interval(void *context, const struct interval *interval)
{
	(void)context;
	(void)interval;
}

int live_run(struct live *l, void (*on_interval)(void *context, const struct interval *interval),
	     void *context, struct error *err)
{
	struct gate_config config = { l->cli->interval_ns, interval_limit_ns(l->cli),
				      on_interval ? on_interval : ignore_interval, context };
	if (config.interval_ns)
		l->gate = stream_set_intervals(l->stream, &config);

	int rc;
	while ((rc = live_step(l, -1, -1, err)) > 0)
		continue;
	if (rc < 0)
		return rc;

	struct interval whole = { .to_ns = stream_info(l->stream)->duration_ns, .is_last = true };
	config.on_interval(context, l->gate ? &l->gate->current : &whole);
	return 0;
}

bool live_was_interrupted(const struct live *l)
{
	return l->was_interrupted;
}

const struct command_result *live_command_result(const struct live *l)
{
	return &l->command.result;
}

int live_status(const struct live *l)
{
	const struct command_result *result = &l->command.result;
	if (result->status && !l->was_interrupted)
		log_warn(&l->cli->log, "%s exited with status %d", l->command.program,
			 result->status);
	if (stream_info(l->stream)->state == STREAM_CUT_SHORT)
		return STATUS_FAILED;
	return verdict_status(l->stream, l->cli);
}

/* A live capture, from APC Start to its end. */
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "host/client/live_state.h"
#include "host/client/saver.h"
#include "host/results/verdict.h"
#include "host/stream/feed.h"
#include "host/text/number.h"
#include "protocol/command_frame.h"
#include "support/array.h"
#include "support/clock.h"

/* timeout(1) and others send one signal twice, which is not an impatient user. */
#define SECOND_SIGNAL_NS NS_PER_S

#define PINGS_PER_TIMEOUT 3

void live_stop(struct live *l)
{
	struct error why;
	if (!l->is_stopping && link_send(&l->link, COMMAND_APC_STOP, NULL, 0, &why) < 0)
		stream_abort(l->stream, why.text);
	l->is_stopping = true;
	l->stop_at_ns = UINT64_MAX;
}

static bool is_running(const struct live *l)
{
	return stream_info(l->stream)->state == STREAM_RUNNING;
}

static int take_signals(struct live *l, struct error *err)
{
	if (!stop_signals_take(&l->signals))
		return 0;
	if (!l->was_interrupted)
		l->interrupted_ns = clock_now_ns();
	else if (clock_now_ns() - l->interrupted_ns > SECOND_SIGNAL_NS)
		return error_set(err, EINTR, "interrupted again while waiting for the last data");
	l->was_interrupted = true;
	live_stop(l);
	return 0;
}

static int save_frame(struct live *l, const uint8_t *frame, size_t length, struct error *err)
{
	return l->folder && folder_writer_add(l->folder, frame, length, err) < 0 ? -EIO : 1;
}

/* As if COMMAND ran here. Whoever prints the results finds that standard output has failed. */
static void pass_output(const struct live *l, const struct command_news *news)
{
	FILE *out = news->kind == COMMAND_NEWS_OUTPUT && !l->cli->json ? stdout : stderr;
	if (news->length)
		fwrite(news->bytes, 1, news->length, out);
	fflush(out);
}

static int take_news(struct live *l, struct cursor *frame, struct error *err)
{
	struct command_news news;
	if (command_frame_read(frame, &news) < 0)
		return error_set(err, EPROTO, "%s broke the protocol: COMMAND's result is damaged",
				 l->link.name);
	if (news.kind == COMMAND_NEWS_STARTED) {
		l->target_ran_command = true;
	} else if (news.kind == COMMAND_NEWS_ENDED) {
		l->command.result = news.result;
		l->is_stopping = true;
	} else {
		pass_output(l, &news);
	}
	if (ferror(stdout))
		live_stop(l);
	return 1;
}

/* The compact form ends here: the stream and the folder get Perf data frames. */
static int take_frame(struct live *l, const uint8_t *frame, size_t length, struct error *err)
{
	struct compact_reader *reader = &l->compact;
	struct cursor rest;
	int type = frame_open(&rest, frame, length);
	if (type == FRAME_COMMAND && l->cli->on_target)
		return take_news(l, &rest, err);
	if (type != FRAME_COMPACT_PERF) {
		stream_feed(l->stream, frame, length);
		return save_frame(l, frame, length, err);
	}

	int rc = compact_expand(reader, &rest);
	if (rc == -ENOMEM)
		return error_no_memory(err);
	if (rc < 0)
		return error_set(err, EPROTO,
				 "%s broke the protocol: its scheduler data is damaged",
				 l->link.name);
	stream_feed_switches(l->stream, &reader->whole, &reader->without_switches);
	return save_frame(l, reader->whole.data, reader->whole.length, err);
}

/* Returns 1 to go on, and 0 at the daemon's end marker. */
static int take_response(struct live *l, const struct message *m, struct error *err)
{
	switch (m->code) {
	case RESPONSE_APC_DATA:
		return m->length ? take_frame(l, m->body, m->length, err) : 0;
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
	if (rc == 0 && l->folder && l->cli->command && !l->cli->on_target)
		rc = saver_add_command(l->folder, l->cli->command, err);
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

/* Saves COMMAND's status if it has ended before any stop. */
static int poll_command(struct live *l, struct error *err)
{
	return child_poll(&l->command) && !l->is_stopping && l->folder
		       ? saver_add_status(l->folder, l->command.result.status, err)
		       : 0;
}

static int keep_time(struct live *l, struct error *err)
{
	uint64_t now_ns = clock_now_ns();
	if (poll_command(l, err) < 0)
		return -EIO;
	if (l->command.result.ended || now_ns >= l->stop_at_ns ||
	    (l->interval_buffer && l->interval_buffer->reached_limit))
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

/* Once the capture is stopping, a reader may leave in good faith: it has had what it asked for. */
static void wait_for_work(struct live *l, int timeout_ms, int wake_fd)
{
	struct pollfd fds[] = {
		{ .fd = l->link.transport.fd, .events = POLLIN },
		{ .fd = l->signals.fd, .events = POLLIN },
		{ .fd = l->has_lost_reader ? -1 : wake_fd, .events = POLLIN },
		{ .fd = l->is_stopping ? -1 : STDOUT_FILENO },
	};
	uint64_t ping_ns = next_ping_ns(l);
	int due_ms = clock_timeout_ms(ping_ns < l->stop_at_ns ? ping_ns : l->stop_at_ns);
	if (timeout_ms < 0 || (due_ms >= 0 && due_ms < timeout_ms))
		timeout_ms = due_ms;
	poll(fds, ARRAY_SIZE(fds), timeout_ms);

	bool has_lost_input = fds[2].revents & ~POLLIN, has_lost_output = fds[3].revents;
	if (has_lost_output && fds[3].revents == POLLERR)
		raise(SIGPIPE); /* as the next write to the pipe would */
	if (has_lost_input || has_lost_output) {
		l->has_lost_reader = true;
		live_stop(l);
	}
}

/* Totals that were to cover a COMMAND or a duration are not those of less. */
static const char *why_too_soon(const struct live *l)
{
	const struct cli *cli = l->cli;
	bool had_an_end = cli->command || cli->duration_ns || cli->interval_count;
	return had_an_end && stream_info(l->stream)->was_signalled && !l->is_stopping &&
			       !l->command.result.ended
		       ? "gatord was stopped by a signal"
		       : NULL;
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
	/* A daemon that follows COMMAND may have seen its end first. */
	int rc = poll_command(l, err);
	const char *why_cut_short = why ? why->text : why_too_soon(l);
	/* Now, since the results may have to wait for their reader. */
	child_close(&l->command, 0);
	stream_end_feed(l->stream, why_cut_short);
	if (!l->folder)
		return 0;
	if (rc == 0)
		rc = saver_end(l->folder, &l->link, info->duration_ns,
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
	bool awaits_command = l->cli->on_target && !l->target_ran_command && !l->was_interrupted;
	if (!l->is_on && stream_info(l->stream)->started && !awaits_command) {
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
	struct interval_buffer_config config = { l->cli->interval_ns, interval_limit_ns(l->cli),
						 on_interval ? on_interval : ignore_interval,
						 context };
	if (config.interval_ns)
		l->interval_buffer = stream_set_intervals(l->stream, &config);

	int rc;
	while ((rc = live_step(l, -1, -1, err)) > 0)
		continue;
	if (rc < 0)
		return rc;

	struct interval whole = { .to_ns = stream_info(l->stream)->duration_ns, .is_last = true };
	config.on_interval(context, l->interval_buffer ? &l->interval_buffer->current : &whole);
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
	if (l->has_lost_reader)
		return STATUS_FAILED;
	if (result->status && !l->was_interrupted)
		log_warn(&l->cli->log, "%s exited with status %d", l->command.program,
			 result->status);
	if (stream_info(l->stream)->state == STREAM_CUT_SHORT)
		return STATUS_FAILED;
	return verdict_status(l->stream, l->cli);
}

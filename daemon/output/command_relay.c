#include "daemon/output/command_relay.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "protocol/command_frame.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/worker.h"

#define PIECE_BYTES (60U << 10)

/* The most that may stand in the queue, where it delays the values behind it. */
#define QUEUED_BYTES (512U << 10)

/* Waking for each of its writes would take the CPU from the command that is being measured. */
#define REST_MS 10

/* For the last words of a process that outlives the command, such as the tee of a pipeline. */
#define STRAGGLER_NS (250 * NS_PER_MS)

struct command_relay {
	struct outbox *outbox;
	struct pollfd
		fds[3]; /* the two pipes, each -1 after its end; a latch that ends the thread */
	struct worker worker;
	uint8_t piece[PIECE_BYTES];
};

static void send_news(struct command_relay *r, const struct command_news *news)
{
	struct buffer frame = { 0 };
	command_frame_write(&frame, news);
	if (!outbox_describe_buffer(r->outbox, &frame))
		outbox_out_of_memory(r->outbox);
	outbox_flush(r->outbox);
}

/* Call it when the pipe is readable. Returns how many bytes it had. */
static size_t pass_piece(struct command_relay *r, size_t index)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(r->fds[index].fd, r->piece, sizeof(r->piece)));
	if (got <= 0) {
		r->fds[index].fd = -1;
		return 0;
	}
	send_news(r, &(struct command_news){
			     .kind = index ? COMMAND_NEWS_ERRORS : COMMAND_NEWS_OUTPUT,
			     .bytes = r->piece,
			     .length = (size_t)got,
		     });
	return (size_t)got;
}

/* Follows up a poll(). Returns whether more may be waiting, and has room in the queue. */
static bool pass_ready(struct command_relay *r)
{
	bool has_more = false;
	if (outbox_described_bytes(r->outbox) >= QUEUED_BYTES)
		return false;
	for (size_t i = 0; i < 2; i++)
		has_more |= r->fds[i].revents && pass_piece(r, i) == sizeof(r->piece);
	return has_more;
}

static void *run_relay(void *argument)
{
	struct command_relay *r = argument;
	while (!r->fds[2].revents)
		if (poll(r->fds, ARRAY_SIZE(r->fds), -1) > 0 && !pass_ready(r))
			latch_wait(r->fds[2].fd, REST_MS);
	return NULL;
}

static void empty_pipes(struct command_relay *r)
{
	for (size_t i = 0; i < 2; i++) {
		int left = 0;
		(void)ioctl(r->fds[i].fd, FIONREAD, &left);
		while (left > 0 && r->fds[i].fd >= 0)
			left -= (int)pass_piece(r, i);
	}
}

/* A pipe's end is seen at once, however much it still holds. */
static void await_writers(const struct command_relay *r)
{
	uint64_t deadline_ns = clock_now_ns() + STRAGGLER_NS;
	for (size_t i = 0; i < 2; i++)
		if (r->fds[i].fd >= 0)
			(void)poll(&(struct pollfd){ .fd = r->fds[i].fd }, 1,
				   clock_timeout_ms(deadline_ns));
}

int command_relay_open(struct command_relay **out, struct outbox *outbox, const int pipe_fds[2],
		       struct error *err)
{
	struct command_relay *r = *out = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory(err);
	r->outbox = outbox;
	for (size_t i = 0; i < ARRAY_SIZE(r->fds); i++)
		r->fds[i] = (struct pollfd){ .fd = i < 2 ? pipe_fds[i] : -1, .events = POLLIN };

	send_news(r, &(struct command_news){ .kind = COMMAND_NEWS_STARTED });
	int rc = latch_open(&r->fds[2].fd, err);
	return rc < 0 ? rc : worker_start(&r->worker, "gatord-relay", run_relay, r, err);
}

void command_relay_close(struct command_relay *r, const struct command_result *result)
{
	if (!r)
		return;
	latch_set(r->fds[2].fd);
	worker_join(&r->worker);
	await_writers(r);
	empty_pipes(r);
	if (result->ended)
		send_news(r,
			  &(struct command_news){ .kind = COMMAND_NEWS_ENDED, .result = *result });
	file_close(&r->fds[2].fd);
	free(r);
}

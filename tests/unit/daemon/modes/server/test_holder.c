#include "tests/unit/unit.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/capture/host_link.h"
#include "daemon/capture/latch.h"
#include "protocol/wire.h"
#include "support/clock.h"
#include "support/file.h"

#define SILENT_MS 1500
#define LONG_WAIT_MS 60000
#define FLOOD_BYTES (8U << 20)

/* A link on a real TCP connection over loopback, with little patience. */
struct line {
	struct log log;
	struct capture_host host;
	int peer_fd;
	int stop_fd;
	struct host_link *link;
	struct outbox *outbox;
};

static void connect_pair(struct line *l)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *generic = (struct sockaddr *)&address;
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	l->peer_fd = socket(AF_INET, SOCK_STREAM, 0);
	if (listener < 0 || l->peer_fd < 0 || bind(listener, generic, size) < 0 ||
	    listen(listener, 1) < 0 || getsockname(listener, generic, &size) < 0 ||
	    connect(l->peer_fd, generic, size) < 0)
		abort();
	l->host.in_fd = l->host.out_fd = accept(listener, NULL, NULL);
	close(listener);
}

static int set_up(void **state)
{
	struct line *l = calloc(1, sizeof(*l));
	*state = l;
	if (!l || latch_open(&l->stop_fd, NULL) < 0)
		return -1;
	connect_pair(l);

	struct host_link_config config = {
		.host = &l->host,
		.patience = { .silent_ns = SILENT_MS * NS_PER_MS, .stalled_ns = 300 * NS_PER_MS },
		.signal_fd = -1,
		.stop_fd = l->stop_fd,
		.log = &l->log,
	};
	if (host_link_open(&l->link, &config, NULL) < 0)
		return -1;

	struct outbox_config outbox = { .destination = host_link_destination(l->link),
					.stop_fd = l->stop_fd };
	int rc = outbox_open(&l->outbox, &outbox, NULL);
	return rc < 0 ? rc : host_link_listen(l->link, l->outbox, NULL);
}

static int tear_down(void **state)
{
	struct line *l = *state;
	host_link_hurry(l->link);
	outbox_finish(l->outbox, NULL);
	host_link_close(l->link);
	outbox_close(l->outbox);
	file_close(&l->host.in_fd);
	file_close(&l->peer_fd);
	file_close(&l->stop_fd);
	free(l);
	return 0;
}

static void flood(struct line *l)
{
	static const uint8_t frame[1 << 16];
	for (size_t sent = 0; sent < FLOOD_BYTES; sent += sizeof(frame))
		outbox_put(l->outbox, frame, sizeof(frame));
}

/* The peer's socket drops every packet from now on, and so answers none. */
static void pull_the_cable(struct line *l)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog program = { .len = 1, .filter = &drop };
	assert_int_equal(
		setsockopt(l->peer_fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)), 0);
}

static void assert_given_up(struct line *l)
{
	assert_true(latch_wait(l->stop_fd, LONG_WAIT_MS));
	assert_true(host_link_is_lost(l->link));
}

static void a_host_that_vanishes_from_a_quiet_line_is_noticed(void **state)
{
	pull_the_cable(*state);
	assert_given_up(*state);
}

/* Also: Stop is heard while the sender is stuck, and only then does patience run out. */
static void a_stalled_host_is_kept_until_the_capture_is_over(void **state)
{
	struct line *l = *state;
	flood(l);
	assert_false(latch_wait(l->stop_fd, 2 * SILENT_MS));

	const uint8_t stop[WIRE_HEADER_BYTES] = { COMMAND_APC_STOP };
	assert_int_equal(file_write_all(l->peer_fd, stop, sizeof(stop)), 0);
	assert_true(latch_wait(l->stop_fd, LONG_WAIT_MS));
	assert_false(host_link_is_lost(l->link));

	host_link_hurry(l->link);
	assert_int_equal(outbox_finish(l->outbox, NULL), -EPIPE);
	assert_true(host_link_is_lost(l->link));
}

static void a_host_that_vanishes_under_data_is_noticed(void **state)
{
	pull_the_cable(*state);
	flood(*state);
	assert_given_up(*state);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_host_that_vanishes_from_a_quiet_line_is_noticed),
		TEST(a_host_that_vanishes_under_data_is_noticed),
		TEST(a_stalled_host_is_kept_until_the_capture_is_over),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

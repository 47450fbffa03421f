#include "tests/unit/unit.h"

#include <linux/filter.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/modes/server/server_link.h"
#include "daemon/output/host_link.h"
#include "protocol/wire.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"

#define SILENT_MS 1500
#define LONG_WAIT_MS 60000
#define FLOOD_BYTES (8U << 20)

/* A holder and a capture's link to it, on a real TCP connection over loopback, with little
 * patience. */
struct line {
	struct log log;
	struct server_link server;
	struct capture_host host;
	int peer_fd;
	int stop_fd;
	struct host_link *link;
	struct outbox *outbox;
};

/* Returns our end. */
static int connect_pair(struct line *l)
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
	int fd = accept(listener, NULL, NULL);
	close(listener);
	return fd;
}

static int start_capture(struct line *l)
{
	int fd = connect_pair(l);
	const struct holder_config config = {
		.handover_fd = -1, .in_fd = fd, .out_fd = fd, .silent_ns = SILENT_MS * NS_PER_MS
	};
	int rc = server_link_open(&l->server, &config, -1, NULL);
	close(fd);

	static const char opening[] = "STREAMLINE\n\2\0\0\0";
	struct typed_request request = { 0 };
	if (rc == 0)
		rc = file_write_all(l->peer_fd, opening, sizeof(opening));
	while (rc == 0 && request.command != COMMAND_APC_START)
		rc = server_link_read_request(&l->server, &request, NULL);
	l->host =
		(struct capture_host){ .holder = &l->server.holder, .pipe_fd = l->server.pipe_fd };
	return rc;
}

static int set_up(void **state)
{
	struct line *l = calloc(1, sizeof(*l));
	*state = l;
	if (!l || latch_open(&l->stop_fd, NULL) < 0 || start_capture(l) < 0)
		return -1;

	struct host_link_config config = {
		.host = &l->host,
		.patience = { .stalled_ns = 300 * NS_PER_MS },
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
	server_link_close(&l->server, &l->log);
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

/* All that is written fits the pipe, so only the holder can tell that it has not arrived. */
static void the_end_waits_for_delivery_but_not_for_ever(void **state)
{
	struct line *l = *state;
	pull_the_cable(l);
	host_link_hurry(l->link);
	assert_int_equal(outbox_finish(l->outbox, NULL), 0);
	host_link_end(l->link, &(struct buffer){ 0 });
	host_link_linger(l->link);
	assert_true(host_link_is_lost(l->link));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_host_that_vanishes_from_a_quiet_line_is_noticed),
		TEST(a_host_that_vanishes_under_data_is_noticed),
		TEST(a_stalled_host_is_kept_until_the_capture_is_over),
		TEST(the_end_waits_for_delivery_but_not_for_ever),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

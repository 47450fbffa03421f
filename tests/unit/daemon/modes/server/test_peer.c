/* The server's own check of what a listener hands it. */
#include <arpa/inet.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/modes/server/peer.h"
#include "tests/unit/unit.h"

struct link {
	int listening;
	int near; /* as accepted */
	int far;
	struct options options;
};

static int connect_on_loopback(void **state)
{
	struct link *l = *state = calloc(1, sizeof(*l));
	struct sockaddr_in at = { .sin_family = AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	socklen_t length = sizeof(at);
	assert_non_null(l);
	l->listening = socket(AF_INET, SOCK_STREAM, 0);
	l->far = socket(AF_INET, SOCK_STREAM, 0);
	assert_int_equal(bind(l->listening, (struct sockaddr *)&at, length), 0);
	assert_int_equal(listen(l->listening, 1), 0);
	assert_int_equal(getsockname(l->listening, (struct sockaddr *)&at, &length), 0);
	assert_int_equal(connect(l->far, (struct sockaddr *)&at, length), 0);
	l->near = accept(l->listening, NULL, NULL);
	l->options.port = ntohs(at.sin_port);
	return 0;
}

static int disconnect(void **state)
{
	struct link *l = *state;
	close(l->listening);
	close(l->near);
	close(l->far);
	options_free(&l->options);
	free(l);
	return 0;
}

static void the_allow_list_decides(void **state)
{
	struct link *l = *state;
	struct peer p;
	assert_true(peer_identify(&p, l->near, &l->options, 0) && p.allowed);
	assert_string_equal(p.name, "127.0.0.1");

	struct network elsewhere;
	assert_true(network_parse(&elsewhere, "192.0.2.0/24"));
	assert_true(array_push(&l->options.allow.networks, elsewhere));
	assert_true(peer_identify(&p, l->near, &l->options, 0) && !p.allowed);
}

static void a_peer_that_has_reset_is_still_known(void **state)
{
	struct link *l = *state;
	struct peer p;
	char byte;
	setsockopt(l->far, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 }, sizeof(struct linger));
	close(l->far);
	l->far = -1;
	assert_int_equal(read(l->near, &byte, 1), -1);
	assert_true(peer_identify(&p, l->near, &l->options, 0) && p.allowed);
}

static void nothing_else_passes_for_a_connection(void **state)
{
	struct link *l = *state;
	int pair[2];
	int ends[2];
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	assert_int_equal(pipe(ends), 0);

	const int others[] = { l->listening, l->far, pair[0], ends[0], -1 };
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		struct peer p;
		assert_false(peer_identify(&p, others[i], &l->options, geteuid()) || p.allowed);
	}
	for (size_t i = 0; i < 2; i++) {
		close(pair[i]);
		close(ends[i]);
	}
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, connect_on_loopback, disconnect)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_allow_list_decides),
		TEST(a_peer_that_has_reset_is_still_known),
		TEST(nothing_else_passes_for_a_connection),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

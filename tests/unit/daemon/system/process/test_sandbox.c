#include "tests/unit/unit.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/system/process/sandbox.h"
#include "support/file.h"
#include "support/text.h"

#define LONG_WAIT_MS 60000

static struct error err;
static struct channel_message message;

/* The errno of each attempt, or 0. */
struct attempts {
	int kept, closed, write_file, socket, signal, run_memory;
};

static int outcome(long result)
{
	return result < 0 ? errno : 0;
}

static int attempt(int channel_fd, void *argument)
{
	const int *fds = argument;
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct attempts a;
	a.kept = outcome(fcntl(fds[0], F_GETFD));
	a.closed = outcome(fcntl(fds[1], F_GETFD));
	a.write_file = outcome(open("/dev/null", O_WRONLY));
	a.socket = outcome(socket(AF_UNIX, SOCK_STREAM, 0));
	a.signal = outcome(kill(getpid(), 0));
	a.run_memory = outcome(mprotect(page, 1, PROT_READ | PROT_EXEC));
	channel_send(channel_fd, 0, &a, sizeof(a), -1, CHANNEL_FOR_EVER);
	return channel_receive(channel_fd, &message, NULL, CHANNEL_FOR_EVER);
}

static void a_child_has_only_what_it_was_given(void **state)
{
	(void)state;
	int fds[2];
	struct sandbox s;
	struct attempts a = { 0 };
	const struct sandbox_config config = {
		.name = "test", .fds = fds, .fd_count = 1, .run = attempt, .argument = fds
	};
	assert_int_equal(pipe(fds), 0);
	assert_int_equal(sandbox_start(&s, &config, &err), 0);
	assert_int_equal(channel_receive(s.channel_fd, &message, NULL, LONG_WAIT_MS), 0);
	assert_true(channel_body(&message, &a, sizeof(a)));
	assert_int_equal(a.kept, 0);
	assert_int_equal(a.closed, EBADF);

	char path[32];
	struct buffer status = { 0 };
	text_format(path, sizeof(path), "/proc/%d/status", s.pid);
	assert_int_equal(file_read(path, 1 << 16, &status, &err), 0);
	assert_contains(buffer_text(&status), "CapPrm:\t0000000000000000\n");
	assert_contains(buffer_text(&status), "NoNewPrivs:\t1\n");
	if (strstr(buffer_text(&status), "Seccomp:\t2\n"))
		assert_true(a.write_file == ENOSYS && a.socket == ENOSYS && a.signal == ENOSYS &&
			    a.run_memory == ENOSYS);
	buffer_free(&status);

	int wait_status = sandbox_stop(&s);
	assert_true(WIFSIGNALED(wait_status) && !s.pid);
	close(fds[0]);
	close(fds[1]);
}

static int refuse(void *argument, struct error *why)
{
	(void)argument;
	return error_set(why, ENOENT, "no such library");
}

static void a_failure_in_the_child_is_the_callers(void **state)
{
	(void)state;
	struct sandbox s;
	const struct sandbox_config config = { .name = "test", .prepare = refuse };
	assert_int_equal(sandbox_start(&s, &config, &err), -ENOENT);
	assert_string_equal(err.text, "no such library");
	assert_int_equal(s.pid, 0);
}

static void a_descriptor_enters_only_where_it_is_wanted(void **state)
{
	(void)state;
	int ends[2], line[2], passed;
	char byte;
	assert_int_equal(channel_open(ends, &err), 0);
	assert_int_equal(pipe2(line, O_NONBLOCK), 0);
	assert_int_equal(channel_receive(ends[1], &message, &passed, CHANNEL_NO_WAIT), -EAGAIN);
	for (uint32_t type = 1; type <= 2; type++)
		assert_int_equal(channel_send(ends[0], type, "ab", 2, line[1], CHANNEL_NO_WAIT), 0);
	close(line[1]);

	assert_int_equal(channel_receive(ends[1], &message, NULL, CHANNEL_NO_WAIT), 0);
	assert_int_equal(channel_receive(ends[1], &message, &passed, CHANNEL_NO_WAIT), 0);
	assert_true(message.type == 2 && message.length == 2 && message.body[1] == 'b');
	assert_int_equal(write(passed, "x", 1), 1);
	close(passed);
	assert_int_equal(read(line[0], &byte, 1), 1);
	assert_int_equal(read(line[0], &byte, 1), 0);

	/* What is no message is refused, and last words outlive a close over unread ones. */
	assert_int_equal(write(ends[0], "x", 1), 1);
	assert_int_equal(channel_send(ends[0], 3, NULL, 0, -1, CHANNEL_NO_WAIT), 0);
	assert_int_equal(channel_send(ends[1], 4, NULL, 0, -1, CHANNEL_NO_WAIT), 0);
	close(ends[0]);
	assert_int_equal(channel_receive(ends[1], &message, NULL, CHANNEL_NO_WAIT), -EPROTO);
	assert_int_equal(channel_receive(ends[1], &message, NULL, CHANNEL_NO_WAIT), 0);
	assert_int_equal(channel_receive(ends[1], &message, NULL, CHANNEL_NO_WAIT), -EPIPE);
	assert_int_equal(channel_send(ends[1], 5, NULL, 0, -1, CHANNEL_NO_WAIT), -EPIPE);
	close(ends[1]);
	close(line[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_child_has_only_what_it_was_given),
		cmocka_unit_test(a_failure_in_the_child_is_the_callers),
		cmocka_unit_test(a_descriptor_enters_only_where_it_is_wanted),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

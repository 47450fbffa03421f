#include "host/common/child.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"

#define STATUS_NOT_RUN 127
#define STATUS_SIGNAL_BASE 128
#define TERM_PATIENCE_NS (2 * NS_PER_S)

static _Noreturn void exec_when_released(int fd, char *const *argv)
{
	sigset_t none;
	char go;
	sigemptyset(&none);
	if (read(fd, &go, 1) == 1) {
		sigprocmask(SIG_SETMASK, &none, NULL);
		execvp(argv[0], argv);
		int code = errno;
		send(fd, &code, sizeof(code), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

int child_fork(struct child *c, char *const *argv, void (*prepare)(const void *argument),
	       const void *argument, struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, errno, "cannot start %s", argv[0]);

	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		if (prepare)
			prepare(argument);
		exec_when_released(ends[1], argv);
	}
	int rc = pid < 0 ? error_errno(err, errno, "cannot start %s", argv[0]) : 0;
	close(ends[1]);
	if (rc < 0)
		close(ends[0]);
	else
		*c = (struct child){
			.pid = pid, .is_held = true, .hold_fd = ends[0], .program = argv[0]
		};
	return rc;
}

int child_release(struct child *c, struct error *err)
{
	/* A successful exec closes the child's end, so nothing is read. */
	int code = 0;
	ssize_t got = 0;
	c->released_ns = clock_now_ns();
	if (send(c->hold_fd, "", 1, MSG_NOSIGNAL) == 1) {
		do
			got = read(c->hold_fd, &code, sizeof(code));
		while (got < 0 && errno == EINTR);
	}
	file_close(&c->hold_fd);
	c->is_held = false;
	return got > 0 ? error_errno(err, code, "cannot run %s", c->program) : 0;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

bool child_poll(struct child *c)
{
	int status;
	struct rusage usage;
	if (!c->pid || c->is_held || wait4(c->pid, &status, WNOHANG, &usage) != c->pid)
		return c->result.ended;

	c->pid = 0;
	c->result = (struct command_result){
		.ended = true,
		.status = WIFEXITED(status) ? WEXITSTATUS(status)
					    : STATUS_SIGNAL_BASE + WTERMSIG(status),
		.elapsed_ns = clock_now_ns() - c->released_ns,
		.user_ns = timeval_ns(usage.ru_utime),
		.system_ns = timeval_ns(usage.ru_stime),
	};
	return true;
}

static bool exits_within(pid_t pid, uint64_t patience_ns)
{
	uint64_t deadline_ns = clock_now_ns() + patience_ns;
	while (waitpid(pid, NULL, WNOHANG) == 0) {
		if (clock_now_ns() >= deadline_ns)
			return false;
		nanosleep(&(struct timespec){ .tv_nsec = 2 * NS_PER_MS }, NULL);
	}
	return true;
}

static void reap(pid_t pid, uint64_t patience_ns)
{
	if (exits_within(pid, patience_ns))
		return;
	kill(pid, SIGTERM);
	if (exits_within(pid, TERM_PATIENCE_NS))
		return;
	kill(pid, SIGKILL);
	exits_within(pid, TERM_PATIENCE_NS);
}

void child_close(struct child *c, uint64_t patience_ns)
{
	if (c->is_held)
		file_close(&c->hold_fd);
	if (c->pid)
		reap(c->pid, patience_ns);
	c->pid = 0;
	c->is_held = false;
}

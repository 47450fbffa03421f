#include "support/child.h"

#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/processes.h"

#define STATUS_NOT_RUN 127
#define STATUS_SIGNAL_BASE 128

/*
 * The child sends one of these when it is ready. The parent answers with a byte. Then exec() closes
 * the socket, or another follows.
 */
struct child_report {
	int rc;
	struct error err;
};

static _Noreturn void exec_when_released(int fd, char *const *argv, struct child_report *report)
{
	sigset_t none;
	char go;
	sigemptyset(&none);
	long got = send(fd, report, sizeof(*report), MSG_NOSIGNAL);
	if (report->rc < 0)
		_exit(STATUS_NOT_RUN);
	if (got > 0)
		got = TEMP_FAILURE_RETRY(read(fd, &go, 1));
	if (got > 0) {
		sigprocmask(SIG_SETMASK, &none, NULL);
		execvp(argv[0], argv);
	}
	if (got != 0) {
		report->rc = error_errno(&report->err, errno, "cannot run %s", argv[0]);
		(void)send(fd, report, sizeof(*report), MSG_NOSIGNAL);
	}
	_exit(STATUS_NOT_RUN);
}

int child_fork(struct child *c, char *const *argv,
	       int (*prepare)(const void *argument, struct error *err), const void *argument,
	       struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, errno, "cannot start %s", argv[0]);

	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		struct child_report report = { 0 };
		report.rc = prepare(argument, &report.err);
		exec_when_released(ends[1], argv, &report);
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

/* Returns 1 for "ready", 0 when the socket has closed, or the child's error. */
static int read_report(const struct child *c, struct error *err)
{
	struct child_report report;
	long got;
	/* A child that exits over our unread byte causes one reset, ahead of what it sent. */
	do
		got = read(c->hold_fd, &report, sizeof(report));
	while (got < 0 && (errno == EINTR || errno == ECONNRESET));
	if (got < 0)
		return error_errno(err, errno, "cannot run %s", c->program);
	if (got == 0)
		return 0;
	return report.rc < 0 ? error_set(err, -report.rc, "%s", report.err.text) : 1;
}

int child_await_ready(struct child *c, struct error *err)
{
	int rc = read_report(c, err);
	c->died_held = rc == 0;
	return rc < 0 ? rc : 0;
}

int child_release(struct child *c, struct error *err)
{
	c->released_ns = clock_now_ns();
	int rc = 1;
	/* A child that has gone may have left its error to be read. */
	if (send(c->hold_fd, "", 1, MSG_NOSIGNAL) < 0) {
		c->died_held = errno == EPIPE || errno == ECONNRESET;
		if (!c->died_held)
			rc = error_errno(err, errno, "cannot run %s", c->program);
	}
	while (rc > 0)
		rc = read_report(c, err);
	child_cancel(c);
	return rc;
}

void child_cancel(struct child *c)
{
	if (c->is_held)
		file_close(&c->hold_fd);
	c->is_held = false;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

bool child_poll(struct child *c)
{
	int status;
	struct rusage usage;
	pid_t found = c->pid && !c->is_held ? wait4(c->pid, &status, WNOHANG, &usage) : 0;
	if (found)
		c->pid = 0;
	if (found <= 0)
		return c->result.ended;

	c->result = (struct command_result){
		.ended = true,
		.status = WIFEXITED(status) ? WEXITSTATUS(status)
					    : STATUS_SIGNAL_BASE + WTERMSIG(status),
		.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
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

void child_end(pid_t pid, uint64_t patience_ns)
{
	if (exits_within(pid, patience_ns))
		return;
	processes_end_family(pid);
	waitpid(pid, NULL, WNOHANG);
}

void child_close(struct child *c, uint64_t patience_ns)
{
	child_cancel(c);
	if (c->pid)
		child_end(c->pid, patience_ns);
	c->pid = 0;
}

void child_quote(struct buffer *out, char *const *argv)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
	for (char *const *word = argv; *word; word++) {
		const char *quote = **word && !(*word)[strspn(*word, plain)] ? "" : "'";
		buffer_printf(out, "%s%s", word == argv ? "" : " ", quote);
		for (const char *c = *word; *c; c++)
			buffer_printf(out, "%s%c", *c == '\'' ? "'\\'" : "", *c);
		buffer_add_text(out, quote);
	}
}

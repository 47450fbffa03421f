#include "daemon/modes/common/supervise.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/config/status.h"
#include "daemon/system/process/signals.h"
#include "daemon/system/tracefs/tracing.h"
#include "support/file.h"

pid_t child_spawn(const char *name, int orphan_signal, struct error *err)
{
	pid_t parent = getpid();
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(err, errno, "cannot start a process");
	if (pid > 0)
		return pid;

	prctl(PR_SET_NAME, name);
	prctl(PR_SET_PDEATHSIG, orphan_signal);
	if (getppid() != parent)
		kill(getpid(), orphan_signal);
	return 0;
}

int child_conclude(const struct log *log, const char *what, int wait_status)
{
	if (WIFEXITED(wait_status))
		return WEXITSTATUS(wait_status);

	int signal_number = WTERMSIG(wait_status);
	tracing_sweep(log);
	log_error(log, "the %s process was killed by signal %d (%s)", what, signal_number,
		  strsignal(signal_number));
	return STATUS_KILLED_BASE + signal_number;
}

static int await_child(const struct daemon *d, pid_t pid, int children_fd)
{
	struct pollfd fds[] = {
		{ .fd = d->signal_fd, .events = POLLIN },
		{ .fd = children_fd, .events = POLLIN },
	};
	int wait_status = 0;
	while (waitpid(pid, &wait_status, WNOHANG) == 0) {
		poll(fds, ARRAY_SIZE(fds), -1);
		if (signals_take(d->signal_fd))
			kill(pid, SIGTERM);
		signals_take(children_fd);
	}
	return child_conclude(&d->log, "capture", wait_status);
}

int child_supervise(const struct daemon *d, int (*work)(const struct daemon *d))
{
	struct error err;
	int children_fd = signals_open_children(&err);
	/* To its user this is one program, so killing the main process kills all of it. */
	pid_t pid = children_fd < 0 ? -1 : child_spawn("gatord-child", SIGKILL, &err);
	/* Standard input and output are the connection, which no privileged process may keep. */
	if (pid > 0 && d->options->mode == MODE_STDIO) {
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
		file_fill_standard_streams();
	}
	int status = pid > 0 ? await_child(d, pid, children_fd) : STATUS_FAILED;
	signals_close_children(&children_fd);
	if (pid < 0)
		log_error(&d->log, "%s", err.text);
	return pid == 0 ? work(d) : status;
}

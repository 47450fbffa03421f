#include "daemon/server/worker.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/process/child.h"
#include "daemon/process/service.h"
#include "support/clock.h"

pid_t worker_start(struct worker *w, const char *name, int *news_fd, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_errno(err, errno, "cannot start a process");

	/* If the server is killed, its children end their captures and leave the kernel clean. */
	pid_t pid = child_fork(name, SIGTERM, err);
	if (pid == 0) {
		service_forget();
		*news_fd = ends[1];
	} else {
		close(ends[1]);
	}
	if (pid > 0)
		*w = (struct worker){ .pid = pid,
				      .news_fd = ends[0],
				      .started_ns = clock_now_ns() };
	else
		close(ends[0]);
	return pid;
}

int worker_fd(const struct worker *w)
{
	return w->pid ? w->news_fd : -1;
}

void worker_listen(struct worker *w)
{
	while (worker_fd(w) >= 0) {
		uint8_t news;
		ssize_t got = read(w->news_fd, &news, 1);
		if (got < 0)
			return;
		if (got == 0)
			file_close(&w->news_fd);
		else if (news <= NEWS_EXIT)
			w->news |= 1U << news;
	}
}

bool worker_said(const struct worker *w, enum news news)
{
	return w->news & 1U << news;
}

void worker_stop(const struct worker *w)
{
	if (w->pid)
		kill(w->pid, SIGTERM);
}

bool worker_reap(struct worker *w, int *wait_status)
{
	if (!w->pid || waitpid(w->pid, wait_status, WNOHANG) != w->pid)
		return false;
	worker_listen(w);
	return true;
}

void worker_clear(struct worker *w)
{
	if (w->pid)
		file_close(&w->news_fd);
	*w = (struct worker){ 0 };
}

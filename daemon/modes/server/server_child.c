#include "daemon/server/offspring.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/process/child.h"
#include "daemon/process/service.h"
#include "support/clock.h"

pid_t offspring_start(struct offspring *child, const char *name, int *news_fd, struct error *err)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return error_errno(err, errno, "cannot start a process");

	/* If the server is killed, its children end their captures and leave the kernel clean. */
	pid_t pid = child_spawn(name, SIGTERM, err);
	if (pid == 0) {
		service_forget();
		*news_fd = ends[1];
	} else {
		close(ends[1]);
	}
	if (pid > 0)
		*child = (struct offspring){ .pid = pid,
					     .news_fd = ends[0],
					     .started_ns = clock_now_ns() };
	else
		close(ends[0]);
	return pid;
}

int offspring_fd(const struct offspring *child)
{
	return child->pid ? child->news_fd : -1;
}

void offspring_listen(struct offspring *child)
{
	while (offspring_fd(child) >= 0) {
		uint8_t news;
		ssize_t got = read(child->news_fd, &news, 1);
		if (got < 0)
			return;
		if (got == 0)
			file_close(&child->news_fd);
		else if (news <= NEWS_EXIT)
			child->news |= 1U << news;
	}
}

bool offspring_said(const struct offspring *child, enum news news)
{
	return child->news & 1U << news;
}

void offspring_stop(const struct offspring *child)
{
	if (child->pid)
		kill(child->pid, SIGTERM);
}

bool offspring_reap(struct offspring *child, int *wait_status)
{
	if (!child->pid || waitpid(child->pid, wait_status, WNOHANG) != child->pid)
		return false;
	offspring_listen(child);
	return true;
}

void offspring_clear(struct offspring *child)
{
	if (child->pid)
		file_close(&child->news_fd);
	*child = (struct offspring){ 0 };
}

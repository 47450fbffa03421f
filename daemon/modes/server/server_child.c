#include "daemon/modes/server/server_child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/modes/common/supervise.h"
#include "daemon/system/process/service.h"
#include "support/clock.h"

pid_t server_child_start(struct server_child *child, const char *name, int *news_fd,
			 struct error *err)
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
		*child = (struct server_child){ .pid = pid,
						.news_fd = ends[0],
						.started_ns = clock_now_ns() };
	else
		close(ends[0]);
	return pid;
}

int server_child_fd(const struct server_child *child)
{
	return child->pid ? child->news_fd : -1;
}

void server_child_listen(struct server_child *child)
{
	while (server_child_fd(child) >= 0) {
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

bool server_child_said(const struct server_child *child, enum news news)
{
	return child->news & 1U << news;
}

void server_child_stop(const struct server_child *child)
{
	if (child->pid)
		kill(child->pid, SIGTERM);
}

bool server_child_reap(struct server_child *child, int *wait_status)
{
	if (!child->pid || waitpid(child->pid, wait_status, WNOHANG) != child->pid)
		return false;
	server_child_listen(child);
	return true;
}

void server_child_clear(struct server_child *child)
{
	if (child->pid)
		file_close(&child->news_fd);
	*child = (struct server_child){ 0 };
}

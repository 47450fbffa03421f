#include "daemon/system/process/signals.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "support/file.h"

static sigset_t only(int signal_number)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, signal_number);
	return set;
}

static sigset_t stop_signals(void)
{
	/* SIGINT counts even if ignored: a script's shell does that to every background job. */
	sigset_t set = only(SIGINT);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGABRT);
	sigaddset(&set, SIGUSR1);

	/* A blocked signal is queued even if ignored, which would defeat nohup. */
	struct sigaction hangup;
	if (sigaction(SIGHUP, NULL, &hangup) < 0 || hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

static int open_set(sigset_t set, struct error *err)
{
	sigprocmask(SIG_BLOCK, &set, NULL);
	int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? error_errno(err, errno, "cannot watch for signals") : fd;
}

int signals_open_stop(struct error *err)
{
	int fd = open_set(stop_signals(), err);
	signal(SIGPIPE, SIG_IGN);
	/* If the parent left it ignored, no child's status could be read. */
	signal(SIGCHLD, SIG_DFL);
	return fd;
}

void signals_release_stop(void)
{
	sigset_t set = stop_signals();
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int signals_open_children(struct error *err)
{
	return open_set(only(SIGCHLD), err);
}

void signals_close_children(int *fd)
{
	sigset_t set = only(SIGCHLD);
	file_close(fd);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int signals_open_snapshot(struct error *err)
{
	return open_set(only(SIGUSR2), err);
}

bool signals_pending(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

bool signals_take(int fd)
{
	bool any = false;
	for (struct signalfd_siginfo info; read(fd, &info, sizeof(info)) > 0;)
		any = true;
	return any;
}

/*
 * The stop signals have handlers because a blocked signal cannot end a write to a reader that has
 * stalled. A handler passes the news on as another signal, which is blocked and read from a
 * descriptor.
 */
#include "host/client/stop.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "support/file.h"

#define SIGNAL_STOP_ASKED SIGRTMIN
#define READER_PATIENCE_MS 1000

static const int stop_numbers[STOP_SIGNAL_COUNT] = { SIGINT, SIGTERM, SIGHUP };

static void on_stop(int number)
{
	(void)number;
	raise(SIGNAL_STOP_ASKED);
	/* Signals that keep coming must not put off an alarm that is due. */
	if (alarm(1))
		raise(SIGALRM);
}

/* A write that the alarm has interrupted starts again, on the new descriptor, and fails. */
static void on_alarm(int number)
{
	(void)number;
	int saved_errno = errno;
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		if (!file_await_room(fd, READER_PATIENCE_MS))
			file_make_unwritable(fd);
	alarm(1);
	errno = saved_errno;
}

static void handle(int number, void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESTART };
	sigfillset(&action.sa_mask);
	sigaction(number, &action, NULL);
}

int stop_signals_open(struct stop_signals *s, struct error *err)
{
	sigset_t blocked, handled;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGNAL_STOP_ASKED);
	sigaddset(&blocked, SIGCHLD);
	s->fd = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
	if (s->fd < 0)
		return error_errno(err, errno, "cannot catch signals");

	/* Reaching `ulimit -f` is then a failed write, like a full disk. */
	sigaddset(&blocked, SIGXFSZ);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, &s->mask_before);

	sigemptyset(&handled);
	sigaddset(&handled, SIGALRM);
	handle(SIGALRM, on_alarm);
	for (size_t i = 0; i < STOP_SIGNAL_COUNT; i++) {
		/* SIGINT counts even if ignored: a script's shell does that to a background job. */
		sigaction(stop_numbers[i], NULL, &s->actions_before[i]);
		if (stop_numbers[i] != SIGHUP || s->actions_before[i].sa_handler != SIG_IGN)
			handle(stop_numbers[i], on_stop);
		sigaddset(&handled, stop_numbers[i]);
	}
	sigprocmask(SIG_UNBLOCK, &handled, NULL);
	return 0;
}

bool stop_signals_take(const struct stop_signals *s)
{
	bool is_asked = false;
	for (struct signalfd_siginfo info; read(s->fd, &info, sizeof(info)) == sizeof(info);)
		is_asked |= info.ssi_signo != SIGCHLD;
	return is_asked;
}

bool stop_is_pending(void)
{
	sigset_t pending;
	return sigpending(&pending) == 0 && sigismember(&pending, SIGNAL_STOP_ASKED);
}

void stop_signals_close(struct stop_signals *s)
{
	if (s->fd < 0)
		return;

	/* A late signal is moot, unless the caller had blocked SIGINT so that the next run hears.
	 */
	if (!sigismember(&s->mask_before, SIGINT))
		stop_signals_take(s);
	file_close(&s->fd);

	sigset_t mask = s->mask_before;
	sigaddset(&mask, SIGNAL_STOP_ASKED);
	sigaddset(&mask, SIGXFSZ);
	sigaddset(&mask, SIGPIPE);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	for (size_t i = 0; i < STOP_SIGNAL_COUNT; i++)
		sigaction(stop_numbers[i], &s->actions_before[i], NULL);
}

bool stop_output_is_gone(void)
{
	return (fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY ||
	       poll(&(struct pollfd){ .fd = STDOUT_FILENO }, 1, 0) > 0;
}

void stop_if_unread(void)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGPIPE);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

/*
 * agent.c: runs the host's commands in a test guest, one for each TCP connection.
 *
 * The host sends "UID SCRIPT" and a NUL. The agent answers with a line that holds the pid, and
 * later with one that holds the exit status, or minus the signal. Each further byte from the host
 * is a signal for that process, and the end of the host's input kills its whole group.
 */
#include <errno.h>
#include <grp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PORT 2323
#define MAX_REQUEST_BYTES 65536

static bool read_request(int connection, char *request, size_t size)
{
	for (size_t length = 0; length < size;) {
		ssize_t got = read(connection, request + length, size - length);
		if (got <= 0)
			return false;
		length += (size_t)got;
		if (request[length - 1] == '\0')
			return true;
	}
	return false;
}

static void execute(const char *request)
{
	char *script;
	uid_t user = (uid_t)strtoul(request, &script, 10);

	if (setsid() >= 0 && setgroups(0, NULL) == 0 && setgid(user) == 0 && setuid(user) == 0)
		execl("/bin/sh", "sh", "-c", script, NULL);
	perror("agent");
}

static void report_end(int connection, pid_t pid)
{
	int status = 0;

	waitpid(pid, &status, 0);
	dprintf(connection, "%d\n", WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status));
}

static void supervise(int connection, pid_t pid)
{
	struct pollfd waits[] = {
		{ .fd = connection, .events = POLLIN },
		{ .fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN },
	};
	bool running = true;

	dprintf(connection, "%d\n", pid);
	while (TEMP_FAILURE_RETRY(poll(waits, running ? 2 : 1, -1)) > 0) {
		unsigned char number;

		if (running && waits[1].revents) {
			report_end(connection, pid);
			running = false;
		} else if (read(connection, &number, 1) != 1) {
			break;
		} else if (running) {
			kill(pid, number);
		}
	}
	kill(-pid, SIGKILL);
	if (running)
		report_end(connection, pid);
}

static int serve(int connection)
{
	char request[MAX_REQUEST_BYTES];

	signal(SIGCHLD, SIG_DFL);
	setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (!read_request(connection, request, sizeof(request)))
		return 1;

	pid_t pid = fork();
	if (pid > 0)
		supervise(connection, pid);
	else if (pid == 0)
		execute(request);
	return pid > 0 ? 0 : 127;
}

int main(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(listener, SOMAXCONN) < 0) {
		perror("agent");
		return 1;
	}
	signal(SIGCHLD, SIG_IGN);
	dprintf(STDOUT_FILENO, "agent ready\n");
	for (;;) {
		int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		if (connection < 0)
			continue;
		if (fork() == 0)
			return serve(connection);
		close(connection);
	}
}

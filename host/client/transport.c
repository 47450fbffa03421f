#include "host/common/transport.h"

#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/common/address.h"
#include "protocol/wire.h"
#include "support/buffer.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define DAEMON_NAME "gatord"
#define REMOTE_COMMAND_VARIABLE "GAVIAL_SSH_GATORD"
#define EXPLANATION_BYTES 600

/* Removing trace instances and probes can take a slow machine a long time. */
#define DAEMON_PATIENCE_NS (60 * NS_PER_S)
#define SSH_PATIENCE_NS (5 * NS_PER_S)

/* Returns a descriptor or a negative errno. */
static int connect_to(const struct addrinfo *to, uint64_t timeout_ns)
{
	int fd = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;

	int code = connect(fd, to->ai_addr, to->ai_addrlen) < 0 ? errno : 0;
	if (code == EINPROGRESS) {
		socklen_t size = sizeof(code);
		struct pollfd wait = { .fd = fd, .events = POLLOUT };
		code = ETIMEDOUT;
		if (poll(&wait, 1, clock_timeout_ms(clock_now_ns() + timeout_ns)) > 0)
			getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size);
	}
	if (code) {
		close(fd);
		return -code;
	}
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	return fd;
}

static int open_tcp(struct transport *t, struct address *a, const struct cli *cli,
		    struct error *err)
{
	if (!*a->port)
		text_format(a->port, sizeof(a->port), "%d", WIRE_DEFAULT_PORT);
	struct addrinfo *found;
	int code = getaddrinfo(a->host, a->port, &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
			       &found);
	if (code)
		return error_set(err, EHOSTUNREACH, "cannot find %s: %s", a->host,
				 gai_strerror(code));

	int fd = -EHOSTUNREACH;
	for (const struct addrinfo *to = found; to && fd < 0; to = to->ai_next)
		fd = connect_to(to, cli->timeout_ns);
	freeaddrinfo(found);
	if (fd >= 0) {
		t->fd = fd;
		return 0;
	}
	int rc = error_errno(err, -fd, "cannot connect to %s port %s", a->host, a->port);
	if (fd == -ECONNREFUSED)
		error_append(err, "; start gatord there, or use --target ssh://%s", a->host);
	return rc;
}

struct helper_setup {
	const struct transport *transport;
	int socket_fd;
};

/*
 * Ctrl-C must not end the helper before the results are out. gatord gets a session of its own. ssh
 * keeps the terminal, to ask for a password, and inherits SIGINT as ignored, which it respects; so
 * it needs another signal if gavial dies while it is asking.
 */
static void prepare_helper(const void *argument)
{
	const struct helper_setup *setup = argument;
	if (setup->transport->log_fd >= 0)
		dup2(setup->transport->log_fd, STDERR_FILENO);
	dup2(setup->socket_fd, STDIN_FILENO);
	dup2(setup->socket_fd, STDOUT_FILENO);
	if (setup->transport->kind == TRANSPORT_SSH) {
		signal(SIGINT, SIG_IGN);
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	} else {
		setsid();
	}
}

static int start_helper(struct transport *t, const char *const *argv, const struct cli *cli,
			struct error *err)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(err, errno, "cannot run %s", argv[0]);
	t->fd = ends[0];
	fcntl(t->fd, F_SETFL, O_NONBLOCK);
	if (cli->log.level < LOG_LEVEL_DEBUG)
		t->log_fd = memfd_create("messages", MFD_CLOEXEC);

	struct helper_setup setup = { t, ends[1] };
	int rc = child_fork(&t->helper, (char *const *)argv, prepare_helper, &setup, err);
	close(ends[1]);
	return rc < 0 ? rc : child_release(&t->helper, err);
}

static const char *find_daemon(char path[PATH_MAX])
{
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
	char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
	if (slash && text_format(slash, (size_t)(path + PATH_MAX - slash), "/" DAEMON_NAME) &&
	    access(path, X_OK) == 0)
		return path;
	return DAEMON_NAME;
}

static int open_private(struct transport *t, const struct cli *cli, struct error *err)
{
	char path[PATH_MAX];
	const char *argv[2 * CLI_LIMIT_EVENT_FILES + 4] = { find_daemon(path), "--stdio" };
	size_t count = 2;
	if (cli->log.level >= LOG_LEVEL_DEBUG)
		argv[count++] = "--debug";
	for (size_t i = 0; i < cli->event_file_count; i++) {
		argv[count++] = "-E";
		argv[count++] = cli->event_files[i];
	}
	int rc = start_helper(t, argv, cli, err);
	if (rc == -ENOENT)
		error_append(err, "; it is neither beside gavial nor on PATH. Install it, or name "
				  "another machine with --target");
	return rc;
}

/* The target's shell reads this. The variable is the user's own shell text, as "sudo gatord" is. */
static void write_remote_command(struct buffer *out, const struct address *a)
{
	const char *chosen = getenv(REMOTE_COMMAND_VARIABLE);
	if (*a->path) {
		buffer_add_byte(out, '\'');
		for (const char *c = a->path; *c; c++)
			buffer_printf(out, *c == '\'' ? "'\\%c'" : "%c", *c);
		buffer_add_byte(out, '\'');
	} else {
		buffer_add_text(out, chosen && *chosen ? chosen : DAEMON_NAME);
	}
	buffer_add_text(out, " --stdio");
}

static int open_ssh(struct transport *t, const struct address *a, const struct cli *cli,
		    struct error *err)
{
	struct buffer command = { 0 };
	write_remote_command(&command, a);
	const char *argv[10] = { "ssh", "-T" };
	size_t count = 2;
	if (*a->user) {
		argv[count++] = "-l";
		argv[count++] = a->user;
	}
	if (*a->port) {
		argv[count++] = "-p";
		argv[count++] = a->port;
	}
	argv[count++] = "--";
	argv[count++] = a->host;
	argv[count] = buffer_text(&command);

	int rc = command.failed ? error_no_memory(err) : start_helper(t, argv, cli, err);
	if (rc == -ENOENT)
		error_append(err, "; install the OpenSSH client");
	buffer_free(&command);
	return rc;
}

int transport_open(struct transport *t, const struct cli *cli, struct error *err)
{
	*t = (struct transport){ .fd = -1, .log_fd = -1 };
	struct address a;
	int rc = cli->target ? address_parse(&a, cli->target, err) : open_private(t, cli, err);
	if (rc == 0 && cli->target) {
		t->kind = a.is_ssh ? TRANSPORT_SSH : TRANSPORT_TCP;
		rc = a.is_ssh ? open_ssh(t, &a, cli, err) : open_tcp(t, &a, cli, err);
	}
	if (rc < 0)
		transport_close(t);
	return rc;
}

void transport_close(struct transport *t)
{
	/* A forked child may hold the descriptor too, so closing alone would not tell the daemon.
	 */
	if (t->fd >= 0)
		shutdown(t->fd, SHUT_RDWR);
	file_close(&t->fd);
	child_close(&t->helper, t->kind == TRANSPORT_SSH ? SSH_PATIENCE_NS : DAEMON_PATIENCE_NS);
	file_close(&t->log_fd);
}

void transport_explain(const struct transport *t, struct error *err)
{
	struct stat status;
	char tail[EXPLANATION_BYTES + 1];
	if (t->log_fd < 0 || fstat(t->log_fd, &status) < 0)
		return;
	off_t start = status.st_size > EXPLANATION_BYTES ? status.st_size - EXPLANATION_BYTES : 0;
	ssize_t length = pread(t->log_fd, tail, EXPLANATION_BYTES, start);
	if (length <= 0)
		return;
	tail[length] = '\0';

	const char *separator = ": ";
	char *rest;
	for (char *line = strtok_r(tail, "\r\n", &rest); line;
	     line = strtok_r(NULL, "\r\n", &rest)) {
		error_append(err, "%s%s", separator, line);
		separator = "; ";
	}
}

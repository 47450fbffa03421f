#include "host/client/transport.h"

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

#include "host/cli/target_address.h"
#include "protocol/wire.h"
#include "support/buffer.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define DAEMON_NAME "gatord"
#define EXPLANATION_BYTES 600
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127

/* Removing trace instances and probes can take a slow machine a long time. */
#define DAEMON_PATIENCE_NS (60 * NS_PER_S)
#define LOGIN_PATIENCE_NS (5 * NS_PER_S)
#define EXIT_CHECK_MS 5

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

static int open_tcp(struct transport *t, struct target_address *a, const struct cli *cli,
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
 * Ctrl-C must not end the helper before the results are out. gatord and adb get a session of their
 * own. ssh keeps the terminal, to ask for a password, and inherits SIGINT as ignored, which it
 * respects. It and adb need a signal if gavial dies before they have reached the target.
 */
static int prepare_helper(const void *argument, struct error *err)
{
	(void)err;
	const struct helper_setup *setup = argument;
	if (setup->transport->log_fd >= 0)
		dup2(setup->transport->log_fd, STDERR_FILENO);
	dup2(setup->socket_fd, STDIN_FILENO);
	dup2(setup->socket_fd, STDOUT_FILENO);
	if (setup->transport->kind == TRANSPORT_SSH)
		signal(SIGINT, SIG_IGN);
	else
		setsid();
	if (setup->transport->kind != TRANSPORT_PRIVATE)
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	return 0;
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

void transport_own_folder(char path[PATH_MAX])
{
	ssize_t length = readlink("/proc/self/exe", path, PATH_MAX);
	char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
	*(slash ? slash : path) = '\0';
}

static const char *find_daemon(char path[PATH_MAX])
{
	transport_own_folder(path);
	size_t length = strlen(path);
	if (length && text_format(path + length, PATH_MAX - length, "/" DAEMON_NAME) &&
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

/* Appends the text, with `copy` for its first word that names the daemon. False if none does. */
static bool replace_daemon(struct buffer *out, const char *text, const char *copy)
{
	const size_t name_length = strlen(DAEMON_NAME);
	for (const char *word = text; *word; word += strspn(word, " \t")) {
		const char *start = word;
		word += strcspn(word, " \t");
		size_t length = (size_t)(word - start);
		if (length >= name_length &&
		    !memcmp(word - name_length, DAEMON_NAME, name_length) &&
		    (length == name_length || start[length - name_length - 1] == '/')) {
			buffer_printf(out, "%.*s%s%s", (int)(start - text), text, copy, word);
			return true;
		}
	}
	return false;
}

/* The variable is the user's own shell text, as "sudo gatord" is. */
int transport_write_command(struct buffer *out, const struct cli *cli, const char *copy,
			    struct error *err)
{
	struct target_address a;
	int rc = target_address_parse(&a, cli->target, err);
	if (rc < 0)
		return rc;
	const char *variable = a.scheme == SCHEME_ADB ? "GAVIAL_ADB_GATORD" : "GAVIAL_SSH_GATORD";
	const char *chosen = getenv(variable);
	chosen = chosen && *chosen ? chosen : DAEMON_NAME;

	if (*a.path)
		child_quote(out, (char *const[]){ (char *)a.path, NULL });
	else if (!copy)
		buffer_add_text(out, chosen);
	else if (!replace_daemon(out, chosen, copy))
		return error_set(err, EINVAL,
				 "%s has no word \"" DAEMON_NAME "\" for --copy-gatord to replace",
				 variable);
	/* So an account that may run just `gatord --stdio` can still run nothing else. */
	buffer_add_text(out, cli->on_target ? " --stdio --allow-command" : " --stdio");
	return out->failed ? error_no_memory(err) : 0;
}

static int open_ssh(struct transport *t, const struct target_address *a, const char *command,
		    const struct cli *cli, struct error *err)
{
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
	argv[count] = command;

	t->kind = TRANSPORT_SSH;
	int rc = start_helper(t, argv, cli, err);
	if (rc == -ENOENT)
		error_append(err, "; install the OpenSSH client");
	return rc;
}

/* `shell -T` carries any bytes both ways, and keeps standard error apart. `exec-out` does not. */
static int open_adb(struct transport *t, const struct target_address *a, const char *command,
		    const struct cli *cli, struct error *err)
{
	const char *argv[8] = { "adb" };
	size_t count = 1;
	if (*a->host) {
		argv[count++] = "-s";
		argv[count++] = a->host;
	}
	argv[count++] = "shell";
	argv[count++] = "-T";
	argv[count] = command;

	t->kind = TRANSPORT_ADB;
	int rc = start_helper(t, argv, cli, err);
	if (rc == -ENOENT)
		error_append(err, "; install Android's platform tools (Debian: adb)");
	return rc;
}

/* The command is for a target that has a shell. */
static int open_target(struct transport *t, const struct cli *cli, const char *command,
		       struct error *err)
{
	struct target_address a;
	int rc = target_address_parse(&a, cli->target, err);
	if (rc < 0)
		return rc;
	if (a.scheme != SCHEME_TCP)
		return (a.scheme == SCHEME_SSH ? open_ssh : open_adb)(t, &a, command, cli, err);
	t->kind = TRANSPORT_TCP;
	return open_tcp(t, &a, cli, err);
}

int transport_open(struct transport *t, const struct cli *cli, struct error *err)
{
	*t = TRANSPORT_CLOSED;
	struct buffer command = { 0 };
	int rc = target_has_shell(cli->target) ? transport_write_command(&command, cli, NULL, err)
					       : 0;
	if (rc == 0)
		rc = cli->target ? open_target(t, cli, buffer_text(&command), err)
				 : open_private(t, cli, err);
	buffer_free(&command);
	if (rc < 0)
		transport_close(t);
	return rc;
}

int transport_open_shell(struct transport *t, const struct cli *cli, struct error *err)
{
	*t = TRANSPORT_CLOSED;
	int rc = open_target(t, cli, "sh", err);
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
	child_close(&t->helper,
		    t->kind == TRANSPORT_PRIVATE ? DAEMON_PATIENCE_NS : LOGIN_PATIENCE_NS);
	file_close(&t->log_fd);
}

static void read_last_messages(const struct transport *t, char tail[EXPLANATION_BYTES + 1])
{
	struct stat status;
	ssize_t length = 0;
	if (t->log_fd >= 0 && fstat(t->log_fd, &status) == 0)
		length = pread(t->log_fd, tail, EXPLANATION_BYTES,
			       status.st_size > EXPLANATION_BYTES
				       ? status.st_size - EXPLANATION_BYTES
				       : 0);
	tail[length > 0 ? length : 0] = '\0';
}

void transport_await_helper(struct transport *t)
{
	uint64_t deadline_ns = clock_now_ns() + LOGIN_PATIENCE_NS;
	shutdown(t->fd, SHUT_WR);
	while (t->helper.pid && !child_poll(&t->helper) && clock_now_ns() < deadline_ns)
		poll(NULL, 0, EXIT_CHECK_MS);
}

/* sudo and csh do not use the shell's statuses. */
bool transport_lacks_daemon(const struct transport *t)
{
	char tail[EXPLANATION_BYTES + 1];
	int status = t->helper.result.status;
	read_last_messages(t, tail);
	return status == STATUS_CANNOT_RUN || status == STATUS_NOT_FOUND ||
	       strcasestr(tail, DAEMON_NAME ": command not found");
}

void transport_explain(const struct transport *t, struct error *err)
{
	char tail[EXPLANATION_BYTES + 1];
	read_last_messages(t, tail);

	const char *separator = ": ";
	char *rest;
	for (char *line = strtok_r(tail, "\r\n", &rest); line;
	     line = strtok_r(NULL, "\r\n", &rest)) {
		error_append(err, "%s%s", separator, line);
		separator = "; ";
	}
}

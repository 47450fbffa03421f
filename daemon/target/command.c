#include "daemon/target/command.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/target/processes.h"
#include "support/clock.h"
#include "support/file.h"

#define EXIT_NOT_RUN 127
#define TERM_GRACE_NS (2 * NS_PER_S)
#define KILL_GRACE_NS NS_PER_S
#define EXIT_CHECK_MS 5

/*
 * The gate is a socket pair. The child sends a message when it is ready: a lone NUL, or else an
 * error. The parent answers with one byte. Then exec() closes the gate, or an error follows.
 */
struct command {
	const char *name;
	const struct log *log;
	pid_t pid;
	int gate_fd;
	bool released;
	bool reaped;
};

static int become_user(const char *name, struct error *err)
{
	const struct passwd *user = getpwnam(name);
	if (!user)
		return error_set(err, ENOENT, "cannot run the command as %s: there is no such user",
				 name);
	if (user->pw_uid == geteuid())
		return 0;

	uid_t uid = user->pw_uid;
	gid_t gid = user->pw_gid;
	if (setenv("HOME", user->pw_dir, 1) < 0 || setenv("USER", name, 1) < 0 ||
	    setenv("LOGNAME", name, 1) < 0)
		return error_no_memory(err);
	if (initgroups(name, gid) < 0 || setgid(gid) < 0 || setuid(uid) < 0)
		return error_errno(err, errno, "cannot run the command as %s, which takes root",
				   name);
	return 0;
}

static int leave_stdio(struct error *err)
{
	int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	if (null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
	    dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return error_errno(err, errno, "cannot redirect the command's input and output");
	return 0;
}

static int prepare_child(const struct target_settings *settings, bool stdio_is_taken,
			 struct error *err)
{
	int rc = stdio_is_taken ? leave_stdio(err) : 0;
	if (rc == 0 && settings->user && *settings->user)
		rc = become_user(settings->user, err);

	const char *dir = settings->working_dir;
	if (rc == 0 && dir && *dir && chdir(dir) < 0)
		rc = error_errno(err, errno, "cannot run the command in %s", dir);
	return rc;
}

static void restore_signals(void)
{
	sigset_t none;
	sigemptyset(&none);
	(void)signal(SIGPIPE, SIG_DFL);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void run_child(const struct target_settings *settings, bool stdio_is_taken,
				int gate_fd)
{
	struct error err = { "" };
	if (prepare_child(settings, stdio_is_taken, &err) == 0) {
		char go;
		if (send(gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
		    TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
			_exit(EXIT_NOT_RUN);
		restore_signals();
		execvp(settings->argv[0], settings->argv);
		error_format(&err, errno, "cannot run %s", settings->argv[0]);
	}
	(void)send(gate_fd, err.text, strlen(err.text), MSG_NOSIGNAL);
	_exit(EXIT_NOT_RUN);
}

int command_open(struct command **out, const struct target_settings *settings, bool stdio_is_taken,
		 const struct log *log, struct error *err)
{
	int gate[2];
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) < 0)
		return error_errno(err, errno, "cannot start %s", settings->argv[0]);

	struct command *c = malloc(sizeof(*c));
	pid_t pid = c ? fork() : -1;
	if (pid == 0) {
		close(gate[0]);
		run_child(settings, stdio_is_taken, gate[1]);
	}
	int code = errno;
	close(gate[1]);
	if (pid < 0) {
		close(gate[0]);
		free(c);
		return error_errno(err, code, "cannot start %s", settings->argv[0]);
	}
	*c = (struct command){
		.name = settings->argv[0], .log = log, .pid = pid, .gate_fd = gate[0]
	};
	*out = c;
	return 0;
}

pid_t command_pid(const struct command *c)
{
	return c->pid;
}

/* Returns 1 for "ready", 0 when the gate has closed, or the child's error. */
static int read_gate(struct command *c, struct error *err)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(c->gate_fd, err->text, sizeof(err->text) - 1));
	if (got <= 0)
		return 0;
	err->text[got] = '\0';
	return err->text[0] ? -ENOEXEC : 1;
}

static int was_killed(const struct command *c, struct error *err)
{
	return error_set(err, ECHILD, "%s was killed before it could start", c->name);
}

int command_await_ready(struct command *c, struct error *err)
{
	int rc = read_gate(c, err);
	if (rc == 0)
		return was_killed(c, err);
	return rc < 0 ? rc : 0;
}

int command_release(struct command *c, struct error *err)
{
	int rc =
		send(c->gate_fd, "", 1, MSG_NOSIGNAL) == 1 ? read_gate(c, err) : was_killed(c, err);
	file_close(&c->gate_fd);
	c->released = rc == 0;
	return rc;
}

bool command_has_exited(struct command *c)
{
	if (c->reaped)
		return true;

	int status = 0;
	pid_t found = waitpid(c->pid, &status, WNOHANG);
	c->reaped = found != 0;
	if (found <= 0 || !c->released)
		return c->reaped;

	if (WIFSIGNALED(status))
		log_info(c->log, "The command %s was ended by signal %d (%s)", c->name,
			 WTERMSIG(status), strsignal(WTERMSIG(status)));
	else
		log_write(c->log, WEXITSTATUS(status) ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
			  "The command %s exited with status %d", c->name, WEXITSTATUS(status));
	return true;
}

/* Forgets those that are gone as it waits, so that a reused pid gets no signal. */
static void signal_and_wait(struct command *c, pid_list *family, int signal, uint64_t grace_ns)
{
	for (size_t i = 0; i < family->count; i++)
		kill(family->items[i], signal);

	uint64_t deadline_ns = clock_now_ns() + grace_ns;
	while (clock_now_ns() < deadline_ns) {
		size_t kept = 0;
		for (size_t i = 0; i < family->count; i++)
			if (process_is_alive(family->items[i]))
				family->items[kept++] = family->items[i];
		family->count = kept;
		if (command_has_exited(c) && !kept)
			return;
		(void)poll(NULL, 0, EXIT_CHECK_MS);
	}
}

/* The command shares the daemon's process group, to keep the terminal; so no killpg(). */
static void terminate(struct command *c)
{
	pid_list family = { 0 };
	if (pid_list_add(&family, c->pid) && c->released) {
		(void)processes_add_descendants(&family, NULL);
		signal_and_wait(c, &family, SIGTERM, TERM_GRACE_NS);
	}
	if (family.count) {
		(void)processes_add_descendants(&family, NULL);
		signal_and_wait(c, &family, SIGKILL, KILL_GRACE_NS);
	}
	free(family.items);
}

void command_close(struct command *c)
{
	if (!c)
		return;
	file_close(&c->gate_fd);
	if (!command_has_exited(c))
		terminate(c);
	free(c);
}

#include "daemon/target/command.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "support/child.h"
#include "support/file.h"
#include "support/processes.h"

/* Room for what a command writes while the relay rests. */
#define PIPE_BYTES (1 << 20)

struct command {
	const struct target_settings *settings;
	bool stdio_is_taken;
	const struct log *log;
	struct child child;
	bool released;
	int read_fds[2]; /* of a relayed command's standard output and error; else -1 */
	int write_fds[2];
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

static bool redirect(const struct command *c)
{
	if (!c->settings->is_relayed)
		return !c->stdio_is_taken || file_leave_stdio();
	return file_leave_stdio() && dup2(c->write_fds[0], STDOUT_FILENO) >= 0 &&
	       dup2(c->write_fds[1], STDERR_FILENO) >= 0;
}

static int prepare_child(const void *argument, struct error *err)
{
	const struct command *c = argument;
	const struct target_settings *settings = c->settings;
	(void)signal(SIGPIPE, SIG_DFL);
	if (settings->is_apart)
		setsid();
	if (!redirect(c))
		return error_errno(err, errno, "cannot redirect the command's input and output");

	int rc = settings->user && *settings->user ? become_user(settings->user, err) : 0;
	const char *dir = settings->working_dir;
	if (rc == 0 && dir && *dir && chdir(dir) < 0)
		rc = error_errno(err, errno, "cannot run the command in %s", dir);
	/* Its host could not end it if the daemon were killed. A change of user clears this. */
	if (settings->is_relayed)
		prctl(PR_SET_PDEATHSIG, SIGTERM);
	return rc;
}

static int open_pipes(struct command *c, struct error *err)
{
	for (size_t i = 0; i < 2; i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return error_errno(err, errno, "cannot start %s", c->settings->argv[0]);
		(void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);
		c->read_fds[i] = ends[0];
		c->write_fds[i] = ends[1];
	}
	return 0;
}

int command_open(struct command **out, const struct target_settings *settings, bool stdio_is_taken,
		 const struct log *log, struct error *err)
{
	struct command *c = *out = malloc(sizeof(*c));
	if (!c)
		return error_no_memory(err);
	*c = (struct command){ .settings = settings,
			       .stdio_is_taken = stdio_is_taken,
			       .log = log,
			       .read_fds = { -1, -1 },
			       .write_fds = { -1, -1 } };

	int rc = settings->is_relayed ? open_pipes(c, err) : 0;
	if (rc == 0)
		rc = child_fork(&c->child, settings->argv, prepare_child, c, err);
	file_close(&c->write_fds[0]);
	file_close(&c->write_fds[1]);
	return rc;
}

const int *command_pipes(const struct command *c)
{
	return c->read_fds;
}

pid_t command_pid(const struct command *c)
{
	return c->child.pid;
}

const struct command_result *command_result(const struct command *c)
{
	return &c->child.result;
}

static int unless_killed(const struct command *c, int rc, struct error *err)
{
	if (rc == 0 && c->child.died_held)
		return error_set(err, ECHILD, "%s was killed before it could start",
				 c->child.program);
	return rc;
}

int command_await_ready(struct command *c, struct error *err)
{
	return unless_killed(c, child_await_ready(&c->child, err), err);
}

int command_release(struct command *c, struct error *err)
{
	int rc = unless_killed(c, child_release(&c->child, err), err);
	c->released = rc == 0;
	return rc;
}

bool command_has_exited(struct command *c)
{
	const struct command_result *result = &c->child.result;
	if (!c->child.pid || !child_poll(&c->child) || !c->released)
		return !c->child.pid;

	if (result->signal)
		log_info(c->log, "The command %s was ended by signal %d (%s)", c->child.program,
			 result->signal, strsignal(result->signal));
	else
		log_write(c->log, result->status ? LOG_LEVEL_WARN : LOG_LEVEL_INFO,
			  "The command %s exited with status %d", c->child.program, result->status);
	return true;
}

void command_end(struct command *c)
{
	child_cancel(&c->child);
	if (!command_has_exited(c)) {
		processes_end_family(c->child.pid);
		(void)command_has_exited(c);
	}
}

void command_close(struct command *c)
{
	if (!c)
		return;
	command_end(c);
	file_close(&c->read_fds[0]);
	file_close(&c->read_fds[1]);
	free(c);
}

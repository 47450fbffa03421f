#include "host/commands/watch/action.h"

#include <ctype.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/client/stop.h"
#include "host/text/json.h"
#include "support/array.h"
#include "support/buffer.h"
#include "support/child.h"
#include "support/clock.h"

#define ABANDONED_PATIENCE_NS NS_PER_S
#define SHELL "/bin/sh"

struct environment {
	struct buffer ours; /* "NAME=value", each ended by a NUL */
	ARRAY(char *) all;
};

static void add_value(struct buffer *out, json_t *value)
{
	/* json_wide() keeps a large number in a string that starts with a NUL. */
	const char *string = json_string_value(value);
	if (string && strlen(string) == json_string_length(value)) {
		buffer_add_text(out, string);
		return;
	}

	char *text = NULL;
	size_t length = 0;
	FILE *memory = open_memstream(&text, &length);
	if (memory && json_print(memory, json_incref(value), JSON_ONE_LINE, NULL) == 0)
		buffer_add(out, text, strcspn(text, "\n"));
	else
		out->failed = true;
	if (memory)
		fclose(memory);
	free(text);
}

static void add_variables(struct buffer *out, const char *prefix, json_t *object)
{
	const char *key;
	json_t *value;
	json_object_foreach(object, key, value)
	{
		if (json_is_object(value) || json_is_null(value))
			continue;
		buffer_add_text(out, prefix);
		for (const char *c = key; *c; c++)
			buffer_add_byte(out, isalnum((unsigned char)*c)
						     ? (uint8_t)toupper((unsigned char)*c)
						     : '_');
		buffer_add_byte(out, '=');
		add_value(out, value);
		buffer_add_byte(out, '\0');
	}
}

static bool is_among(char *const *variables, size_t count, const char *variable)
{
	size_t length = strcspn(variable, "=") + 1;
	for (size_t i = 0; i < count; i++)
		if (strncmp(variables[i], variable, length) == 0)
			return true;
	return false;
}

static bool make_environment(struct environment *e, json_t *details)
{
	add_variables(&e->ours, "GAVIAL_", details);
	add_variables(&e->ours, "GAVIAL_FIELD_", json_object_get(details, "fields"));

	bool ok = !e->ours.failed;
	for (size_t at = 0; ok && at < e->ours.length; at += strlen((char *)e->ours.data + at) + 1)
		ok = array_push(&e->all, (char *)e->ours.data + at);
	size_t ours = e->all.count;
	for (char **variable = environ; ok && *variable; variable++)
		if (!is_among(e->all.items, ours, *variable))
			ok = array_push(&e->all, *variable);
	return ok && array_push(&e->all, NULL);
}

/* Returns 0 or an errno. The capture blocks some signals and ignores others; the command must not.
 */
static int spawn(struct action *a, char *const *environment)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t signals;

	posix_spawnattr_init(&attributes);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(&attributes, &signals);
	sigaddset(&signals, SIGPIPE);
	posix_spawnattr_setsigdefault(&attributes, &signals);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

	posix_spawn_file_actions_init(&files);
	int code = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	if (!code && a->output_to_stderr)
		code = posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
	char *const argv[] = { "sh", "-c", (char *)a->command, NULL };
	if (!code)
		code = posix_spawn(&a->pid, SHELL, &files, &attributes, argv, environment);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return code;
}

void action_start(struct action *a, json_t *details)
{
	struct environment e = { 0 };
	int code = make_environment(&e, details) ? spawn(a, e.all.items) : ENOMEM;
	if (code) {
		a->pid = 0;
		log_warn(a->log, "cannot start " SHELL " for --run: %s", strerror(code));
	}
	buffer_free(&e.ours);
	free(e.all.items);
}

static void collect(struct action *a, int options)
{
	int status = 0;
	if (!a->pid || waitpid(a->pid, &status, options) == 0)
		return;
	a->pid = 0;
	if (WIFSIGNALED(status))
		log_warn(a->log, "the --run command was killed by signal %d", WTERMSIG(status));
	else if (WEXITSTATUS(status))
		log_warn(a->log, "the --run command exited with %d", WEXITSTATUS(status));
}

bool action_is_running(struct action *a)
{
	collect(a, WNOHANG);
	return a->pid != 0;
}

void action_wait(struct action *a)
{
	if (a->pid && (ferror(stdout) || stop_output_is_gone()))
		child_end(a->pid, ABANDONED_PATIENCE_NS);
	else
		collect(a, 0);
}

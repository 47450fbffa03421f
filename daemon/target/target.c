#include "daemon/target/target.h"

#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "daemon/target/command.h"
#include "daemon/target/hold.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/latch.h"
#include "support/text.h"

/* The search for -Q rests this long, or four times as long as it took if that is longer. */
#define SEARCH_PAUSE_NS (5 * NS_PER_MS)
#define SEARCH_PAUSE_FACTOR 4

/* Without pidfd_open(), which came with Linux 5.3. */
#define EXIT_POLL_NS (50 * NS_PER_MS)

struct target {
	const struct target_settings *settings;
	const struct log *log;
	struct command *command;
	int command_fd;
	pid_list pids;	     /* of -i and -Q */
	ARRAY(int) exit_fds; /* one for each of them; -1 where there is none */
	size_t exited;	     /* the first so many are known to have exited */
	pid_list tids;
	struct hold *hold;
	struct scope scope;
};

/* A descriptor that is readable once the process has exited, or -1. */
static int open_exit_fd(pid_t pid)
{
#ifdef SYS_pidfd_open
	return (int)syscall(SYS_pidfd_open, pid, 0);
#else
	(void)pid;
	return -1;
#endif
}

int target_open(struct target **out, const struct target_settings *settings, bool stdio_is_taken,
		const struct log *log, struct error *err)
{
	struct target *t = malloc(sizeof(*t));
	if (!t)
		return error_no_memory(err);
	*t = (struct target){ .settings = settings, .log = log, .command_fd = -1 };

	if (settings->argv) {
		int rc = command_open(&t->command, settings, stdio_is_taken, log, err);
		if (rc < 0) {
			target_close(t);
			return rc;
		}
		t->command_fd = open_exit_fd(command_pid(t->command));
	}
	*out = t;
	return 0;
}

int target_search(struct target *t, uint64_t *again_ns, struct error *err)
{
	uint64_t start_ns = clock_now_ns();
	int rc = processes_named(t->settings->wait_process, &t->pids, err);
	uint64_t end_ns = clock_now_ns();
	uint64_t pause_ns = (end_ns - start_ns) * SEARCH_PAUSE_FACTOR;
	*again_ns = end_ns + (pause_ns > SEARCH_PAUSE_NS ? pause_ns : SEARCH_PAUSE_NS);
	return rc < 0 ? rc : t->pids.count > 0;
}

static int add_given_pids(struct target *t, struct error *err)
{
	for (size_t i = 0; i < t->settings->pid_count; i++) {
		pid_t pid = process_of(t->settings->pids[i]);
		if (!pid)
			log_warn(t->log, "There is no process %d", t->settings->pids[i]);
		else if (!pid_list_add(&t->pids, pid))
			return error_no_memory(err);
	}
	return 0;
}

static int watch_exits(struct target *t, struct error *err)
{
	if (!array_reserve(&t->exit_fds.items, &t->exit_fds.capacity, t->pids.count + 1,
			   sizeof(int)))
		return error_no_memory(err);
	for (size_t i = 0; i < t->pids.count; i++) {
		t->exit_fds.items[t->exit_fds.count++] = open_exit_fd(t->pids.items[i]);
		log_debug(t->log, "Watching process %d", t->pids.items[i]);
	}
	return 0;
}

/* Beside processes that were named, a host's command only sets the duration. */
static bool watches_command(const struct target *t)
{
	return t->command && !(t->settings->is_relayed && t->settings->pid_count);
}

static int list_threads(struct target *t, struct error *err)
{
	const struct target_settings *settings = t->settings;
	int rc = 0;

	if (t->pids.count && settings->inherit == INHERIT_YES && !settings->pids_await_exec) {
		rc = hold_open(&t->hold, &t->pids, &t->tids, err);
	} else {
		for (size_t i = 0; rc == 0 && i < t->pids.count; i++)
			if (!pid_list_add(&t->tids, t->pids.items[i]))
				rc = error_no_memory(err);
	}
	if (rc == 0 && watches_command(t) && !pid_list_add(&t->tids, command_pid(t->command)))
		rc = error_no_memory(err);
	if (rc == 0 && !t->tids.count)
		rc = error_set(
			err, ESRCH,
			"there is nothing to capture: none of the chosen processes is running");
	return rc;
}

int target_attach(struct target *t, struct error *err)
{
	const struct target_settings *settings = t->settings;

	int rc = t->command ? command_await_ready(t->command, err) : 0;
	if (rc == 0)
		rc = add_given_pids(t, err);
	if (rc == 0)
		rc = watch_exits(t, err);
	if (rc == 0 && !settings->system_wide)
		rc = list_threads(t, err);

	t->scope = (struct scope){
		.system_wide = settings->system_wide,
		.tids = t->tids.items,
		.tid_count = t->tids.count,
		.inherit = settings->inherit == INHERIT_YES,
		.on_exec = !settings->system_wide && (!t->pids.count || settings->pids_await_exec),
		.command_pid = t->command ? command_pid(t->command) : 0,
	};
	return rc;
}

const struct scope *target_scope(const struct target *t)
{
	return &t->scope;
}

static void report_escapes(const struct target *t, struct engine *engine)
{
	size_t count = t->hold ? hold_count_escaped(t->hold, &t->pids) : 0;
	if (!count)
		return;

	char text[256];
	text_format(
		text, sizeof(text),
		"Threads that started while the counters were being attached may not be counted "
		"(%zu of them): the target could not be paused. That takes the right to trace "
		"it (root, or kernel.yama.ptrace_scope 0), and no debugger on it",
		count);
	engine_notice_now(engine, NOTICE_SOURCE_FAILED, NO_CPU, count, text);
}

int target_release(struct target *t, struct engine *engine, struct error *err)
{
	report_escapes(t, engine);
	target_let_go(t);
	return t->command ? command_release(t->command, err) : 0;
}

static void wait_for(struct target_wait *wait, int exit_fd)
{
	uint64_t again_ns = clock_now_ns() + EXIT_POLL_NS;
	wait->fd = exit_fd;
	if (exit_fd < 0 && again_ns < wait->deadline_ns)
		wait->deadline_ns = again_ns;
}

/* All must exit, so it is enough to wait for one at a time. */
static bool processes_have_exited(struct target *t, struct target_wait *wait)
{
	for (; t->exited < t->pids.count; t->exited++) {
		int fd = t->exit_fds.items[t->exited];
		if (fd >= 0 ? !latch_is_set(fd) : process_is_alive(t->pids.items[t->exited])) {
			wait_for(wait, fd);
			return false;
		}
	}
	return true;
}

bool target_ends_capture(struct target *t, struct target_wait *wait)
{
	if (t->command && !command_has_exited(t->command)) {
		if (!watches_command(t)) {
			if (processes_have_exited(t, wait))
				return true;
			wait_for(wait, -1);
		}
		wait_for(wait, t->command_fd);
		return false;
	}
	if (t->settings->is_relayed)
		return true;
	if (t->settings->system_wide && !t->settings->stop_on_exit)
		return false;
	return processes_have_exited(t, wait) &&
	       (t->command || t->pids.count || t->settings->pid_count);
}

const int *target_pipes(const struct target *t)
{
	return command_pipes(t->command);
}

void target_end_command(struct target *t)
{
	command_end(t->command);
}

const struct command_result *target_result(const struct target *t)
{
	static const struct command_result none;
	return t->command ? command_result(t->command) : &none;
}

void target_let_go(struct target *t)
{
	hold_close(t->hold);
	t->hold = NULL;
}

void target_close(struct target *t)
{
	if (!t)
		return;
	target_let_go(t);
	command_close(t->command);
	file_close(&t->command_fd);
	for (size_t i = 0; i < t->exit_fds.count; i++)
		file_close(&t->exit_fds.items[i]);
	free(t->exit_fds.items);
	free(t->pids.items);
	free(t->tids.items);
	free(t);
}

/* child.h: a program that is forked early, so that its pid is known, and held before its exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "support/buffer.h"
#include "support/error.h"

/* A program's run. All zero while it has not ended. */
struct command_result {
	bool ended;
	int status; /* as a shell gives it: the exit code, or 128 + the signal */
	int signal; /* that ended it, or 0 */
	uint64_t elapsed_ns;
	uint64_t user_ns;
	uint64_t system_ns;
};

/* All zero is no child. */
struct child {
	pid_t pid; /* 0 once it has been collected */
	bool is_held;
	bool died_held; /* it was killed before it could exec */
	int hold_fd;
	const char *program;
	uint64_t released_ns;
	struct command_result result;
};

/*
 * prepare runs in the child. The program starts with no signal blocked, and never starts if this
 * process dies before child_release().
 */
int child_fork(struct child *c, char *const *argv,
	       int (*prepare)(const void *argument, struct error *err), const void *argument,
	       struct error *err);

/* Waits until prepare has returned, and fails if that did. */
int child_await_ready(struct child *c, struct error *err);

/* Lets it exec, and fails if that does. */
int child_release(struct child *c, struct error *err);

/* Has a child that is still held exit, without its program. */
void child_cancel(struct child *c);

/* Collects its result if it has ended, and says whether it has. Never blocks. */
bool child_poll(struct child *c);

/* Appends the words, quoted for a shell where they need it. */
void child_quote(struct buffer *out, char *const *argv);

/* Gives it this long to exit, then ends it and its descendants. Its result is not collected. */
void child_end(pid_t pid, uint64_t patience_ns);
void child_close(struct child *c, uint64_t patience_ns);

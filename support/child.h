/* child.h: a program that is forked early, so that its pid is known, and held before its exec. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "support/error.h"

/* A program's run. All zero while it has not ended. */
struct command_result {
	bool ended;
	int status; /* as a shell gives it: the exit code, or 128 + the signal */
	uint64_t elapsed_ns;
	uint64_t user_ns;
	uint64_t system_ns;
};

/* All zero is no child. */
struct child {
	pid_t pid;
	bool is_held;
	int hold_fd;
	const char *program;
	uint64_t released_ns;
	struct command_result result;
};

/* prepare, which may be NULL, runs in the child. The program starts with no signal blocked. */
int child_fork(struct child *c, char *const *argv, void (*prepare)(const void *argument),
	       const void *argument, struct error *err);

/* Lets it exec, and fails if that does. */
int child_release(struct child *c, struct error *err);

/* Collects its result if it has ended, and says whether it has. Never blocks. */
bool child_poll(struct child *c);

/* Gives it this long to exit, then SIGTERM, then SIGKILL. Its result is not collected. */
void child_close(struct child *c, uint64_t patience_ns);

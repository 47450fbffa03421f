/* command.h: the command of -A: forked early, held before exec() until the counters are on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/config/settings.h"
#include "support/child.h"
#include "support/log.h"

struct command;

/*
 * Call while the process has one thread. With stdio_is_taken, the command reads nothing and writes
 * to standard error. Close *out after a failure too.
 */
int command_open(struct command **out, const struct target_settings *settings, bool stdio_is_taken,
		 const struct log *log, struct error *err);

/* Ends a command that still runs, with its descendants: SIGTERM, then SIGKILL. Accepts NULL. */
void command_close(struct command *c);

/* Ends it now, as command_close() would. */
void command_end(struct command *c);

/* For a relayed command: the pipes of its standard output and error, open until command_close(). */
const int *command_pipes(const struct command *c);

pid_t command_pid(const struct command *c);
const struct command_result *command_result(const struct command *c);

/* Waits until the child has its user and working directory. */
int command_await_ready(struct command *c, struct error *err);

/* Lets the child run the program, and waits to learn whether it could. */
int command_release(struct command *c, struct error *err);

/* Never blocks. The first call that finds the command gone logs how it ended. */
bool command_has_exited(struct command *c);

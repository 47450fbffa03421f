/*
 * target.h: the processes that a capture watches: a command (-A), given pids (-i), or a process
 * that is waited for (-Q). One thread calls these, in the order in which they stand here.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/sources/source.h"
#include "support/child.h"

struct target;

/* Forks the command, so call it while the process has one thread. Borrows its arguments. */
int target_open(struct target **out, const struct target_settings *settings, bool stdio_is_taken,
		const struct log *log, struct error *err);

/* Looks once for the awaited process. Returns 1 if it runs; else 0, and when to look again. */
int target_search(struct target *t, uint64_t *again_ns, struct error *err);

/* Finds every thread to be counted, and holds them still. */
int target_attach(struct target *t, struct error *err);

/* Valid from target_attach() to target_close(). */
const struct scope *target_scope(const struct target *t);

/* The counters are on: lets everything run. The engine is told of threads that may be missed. */
int target_release(struct target *t, struct engine *engine, struct error *err);

struct target_wait {
	int fd;
	uint64_t deadline_ns;
};

/*
 * Whether the targets have exited and that ends the capture. If not, sets fd to poll or brings the
 * deadline forward, for the next time to ask.
 */
bool target_ends_capture(struct target *t, struct target_wait *wait);

/* How the command ended, as far as target_ends_capture() has seen. Never NULL. */
const struct command_result *target_result(const struct target *t);

/* These two are for a relayed command: see command_pipes() and command_end(). */
const int *target_pipes(const struct target *t);
void target_end_command(struct target *t);

/* Lets attached processes run on without starting the command. May be called at any time. */
void target_let_go(struct target *t);

/* Ends the command if it still runs; attached processes are left alone. Accepts NULL. */
void target_close(struct target *t);

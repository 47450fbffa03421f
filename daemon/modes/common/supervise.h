/* supervise.h: captures run in child processes, so that the main one can clean up after a crash. */
#pragma once

#include <sys/types.h>

#include "daemon/modes/common/daemon.h"

/*
 * fork() for a single-threaded caller; a failure is a negative errno. The child takes the name, and
 * gets orphan_signal when its parent dies. It ends by returning its status up to main.
 */
pid_t child_spawn(const char *name, int orphan_signal, struct error *err);

/* Turns what waitpid() gave into an exit status. After a crash, logs it and cleans the kernel. */
int child_conclude(const struct log *log, const char *what, int wait_status);

/* Runs work in a child, passes stop signals on, and returns an exit status in both processes. */
int child_supervise(const struct daemon *d, int (*work)(const struct daemon *d));

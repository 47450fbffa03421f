/* signals.h: signals as descriptors. No handler ever runs, so a signal waits until it is read. */
#pragma once

#include <stdbool.h>

#include "support/error.h"

/*
 * Blocks the signals that stop gatord, ignores SIGPIPE, and returns a signalfd or a negative errno.
 * In a forked child, the same descriptor gives the child's own signals.
 */
int signals_open_stop(struct error *err);

/* Lets the stop signals end the process again, pending ones included. */
void signals_release_stop(void);

/* The same pair for SIGCHLD. Closing sets *fd to -1. */
int signals_open_children(struct error *err);
void signals_close_children(int *fd);

/* Blocks SIGUSR2, which asks for a snapshot, and returns a signalfd or a negative errno. */
int signals_open_snapshot(struct error *err);

bool signals_pending(int fd);

/* Reads every pending signal, and says whether there was one. */
bool signals_take(int fd);

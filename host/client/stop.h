/*
 * stop.h: what ends a live command from outside: a stop signal, or the loss of its standard output.
 * Neither may kill gavial or leave it blocked, since it has programs of its own to end first.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "support/error.h"

#define STOP_SIGNAL_COUNT 3

struct stop_signals {
	int fd; /* readable once a stop signal has come or a child has ended; -1 when not open */
	sigset_t mask_before;
	struct sigaction actions_before[STOP_SIGNAL_COUNT];
};

/*
 * Catches SIGINT, SIGTERM and, unless it is ignored, SIGHUP. After one of them, standard output or
 * error is cut off if its reader takes nothing for a second. SIGPIPE waits for stop_if_unread().
 */
int stop_signals_open(struct stop_signals *s, struct error *err);
void stop_signals_close(struct stop_signals *s);

/* Whether a stop signal has come since the last call. Never blocks. */
bool stop_signals_take(const struct stop_signals *s);

/* The same, but it leaves the signal to be taken. For long work between the steps of a run. */
bool stop_is_pending(void);

/* Whether standard output was closed, or its reader has left or its terminal has hung up. */
bool stop_output_is_gone(void);

/* Dies of SIGPIPE, as other programs do, if one has been held back. For when nothing is left. */
void stop_if_unread(void);

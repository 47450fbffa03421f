/* worker.h: the server's view of one child: a host's process, or the one behind --metrics. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/server/news.h"

/* All zero is an unused slot. */
struct worker {
	pid_t pid;
	int news_fd;
	unsigned news; /* a bit for each enum news that has come */
	uint64_t started_ns;
};

/*
 * Forks. Returns the child's pid, or a negative errno; or 0 in the child, where *news_fd is then
 * its end of the pipe.
 */
pid_t worker_start(struct worker *w, const char *name, int *news_fd, struct error *err);

/* The descriptor to poll, or -1. */
int worker_fd(const struct worker *w);

/* Takes whatever news has come. Never blocks. */
void worker_listen(struct worker *w);
bool worker_said(const struct worker *w, enum news news);

/* Asks it to end in good order. */
void worker_stop(const struct worker *w);

/* Whether it has ended. If so, its last news has been taken: read it, then call worker_clear(). */
bool worker_reap(struct worker *w, int *wait_status);
void worker_clear(struct worker *w);

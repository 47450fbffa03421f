/* offspring.h: the server's view of one child: a host's process, or the one behind --metrics. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/server/news.h"

/* All zero is an unused slot. */
struct offspring {
	pid_t pid;
	int news_fd;
	unsigned news; /* a bit for each enum news that has come */
	uint64_t started_ns;
};

/*
 * Forks. Returns the child's pid, or a negative errno; or 0 in the child, where *news_fd is then
 * its end of the pipe.
 */
pid_t offspring_start(struct offspring *child, const char *name, int *news_fd, struct error *err);

/* The descriptor to poll, or -1. */
int offspring_fd(const struct offspring *child);

/* Takes whatever news has come. Never blocks. */
void offspring_listen(struct offspring *child);
bool offspring_said(const struct offspring *child, enum news news);

/* Asks it to end in good order. */
void offspring_stop(const struct offspring *child);

/* Whether it has ended. If so, its last news has been taken: read it, then call offspring_clear().
 */
bool offspring_reap(struct offspring *child, int *wait_status);
void offspring_clear(struct offspring *child);

/* server_child.h: the server's view of one child: a host's process, or a resident. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/modes/common/news.h"

/* All zero is an unused slot. */
struct server_child {
	pid_t pid;
	int news_fd;
	unsigned news; /* a bit for each enum news that has come */
	uint64_t started_ns;
};

/*
 * Forks. Returns the child's pid, or a negative errno; or 0 in the child, where *news_fd is then
 * its end of the pipe.
 */
pid_t server_child_start(struct server_child *child, const char *name, int *news_fd,
			 struct error *err);

/* The descriptor to poll, or -1. */
int server_child_fd(const struct server_child *child);

/* Takes whatever news has come. Never blocks. */
void server_child_listen(struct server_child *child);
bool server_child_said(const struct server_child *child, enum news news);

/* Asks it to end in good order. */
void server_child_stop(const struct server_child *child);

/*
 * Whether it has ended. If so, its last news has been taken: read it, then call
 * server_child_clear().
 */
bool server_child_reap(struct server_child *child, int *wait_status);
void server_child_clear(struct server_child *child);

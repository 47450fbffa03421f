/*
 * sandbox.h: a child process for whatever strangers can reach. It has only the descriptors that it
 * is given, an unprivileged user, no capabilities and few system calls (docs/security.md). Nobody
 * of its user can trace it, and it dies with the thread that started it.
 *
 * It is a fork, so start it before that process holds secrets or maps rings or shared memory.
 * Signals that were blocked stay blocked: it learns of the end from its channel.
 */
#pragma once

#include <sys/types.h>

#include "daemon/system/process/channel.h"
#include "daemon/system/process/syscall_filter.h"

struct sandbox_config {
	const char *name; /* as ps shows it; at most 15 bytes */
	const int *fds;	  /* to keep, standard error too if it logs; -1 is passed over */
	size_t fd_count;
	unsigned grants; /* of enum sandbox_grant */
	bool outlives_parent;
	/* Runs in the child while it still has every right and descriptor. May be NULL. */
	int (*prepare)(void *argument, struct error *err);
	/* Returns the child's exit status, at the latest when the channel has closed. */
	int (*run)(int channel_fd, void *argument);
	void *argument;
};

/* All zero is none. */
struct sandbox {
	pid_t pid;
	int channel_fd;
};

/*
 * Returns once the child is confined. If any step of that fails, so does this, and `run` is never
 * called. The caller still has its own copies of the descriptors.
 */
int sandbox_start(struct sandbox *s, const struct sandbox_config *config, struct error *err);

/* Kills and collects it. Returns the status that waitpid() gave, or 0 if there was no child. */
int sandbox_stop(struct sandbox *s);

/* For a later fork of the parent, which must not keep the channel open. */
void sandbox_forget(struct sandbox *s);

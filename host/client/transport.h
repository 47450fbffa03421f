/* transport.h: a socket that leads to a daemon: over TCP, ssh or adb, or to a private gatord. */
#pragma once

#include <limits.h>

#include "host/cli/cli.h"
#include "support/child.h"

enum transport_kind {
	TRANSPORT_PRIVATE,
	TRANSPORT_TCP,
	TRANSPORT_SSH,
	TRANSPORT_ADB,
};

struct transport {
	enum transport_kind kind;
	int fd;		     /* does not block */
	struct child helper; /* gatord, ssh or adb */
	int log_fd;	     /* the helper's standard error, unless --debug shows it */
};

#define TRANSPORT_CLOSED ((struct transport){ .fd = -1, .log_fd = -1 })

/* After a failure there is nothing to close. */
int transport_open(struct transport *t, const struct cli *cli, struct error *err);

/* The same, but it leads to an `sh` on an ssh:// or adb:// target. */
int transport_open_shell(struct transport *t, const struct cli *cli, struct error *err);

/* Appends the shell text that starts such a target's daemon, or `copy` in its place if not NULL. */
int transport_write_command(struct buffer *out, const struct cli *cli, const char *copy,
			    struct error *err);

/* The folder that gavial itself lies in, or "". */
void transport_own_folder(char path[PATH_MAX]);

/* Waits for the helper, so that the target's kernel is clean when gavial exits. */
void transport_close(struct transport *t);

/* Adds the last of what the helper has written to standard error, if anything, to a message. */
void transport_explain(const struct transport *t, struct error *err);

/* Once the socket has closed: gives the helper a moment to say why, and to exit. */
void transport_await_helper(struct transport *t);

/* After that: whether the target's shell found no daemon that it could run. */
bool transport_lacks_daemon(const struct transport *t);

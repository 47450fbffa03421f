/* transport.h: a socket that leads to a daemon: over TCP, through ssh, or to a private gatord. */
#pragma once

#include "host/common/child.h"
#include "host/common/cli.h"

enum transport_kind {
	TRANSPORT_PRIVATE,
	TRANSPORT_TCP,
	TRANSPORT_SSH,
};

struct transport {
	enum transport_kind kind;
	int fd;		     /* does not block */
	struct child helper; /* gatord or ssh */
	int log_fd;	     /* the helper's standard error, unless --debug shows it */
};

/* After a failure there is nothing to close. */
int transport_open(struct transport *t, const struct cli *cli, struct error *err);

/* Waits for the helper, so that the target's kernel is clean when gavial exits. */
void transport_close(struct transport *t);

/* Adds the last of what the helper has written to standard error, if anything, to a message. */
void transport_explain(const struct transport *t, struct error *err);

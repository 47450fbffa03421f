/* dialogue.h: one host, from the end of its handshake until it leaves or its capture ends. */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "daemon/modes/history.h"
#include "daemon/sources/annotations/sockets.h"
#include "protocol/handshake.h"

struct dialogue_config {
	const struct daemon *daemon;
	int handover_fd; /* a channel on which one message brings the connection */
	bool extended;
	int news_fd;				      /* or -1 */
	const struct annotation_sockets *annotations; /* or NULL */
	const struct history_choice *history;	      /* or NULL */
};

/*
 * Blocks, in a process that has one thread. That becomes the worker: it starts the holder, which
 * alone gets the connection. Closes handover_fd, borrows the rest, and returns an exit status.
 */
int dialogue_run(const struct dialogue_config *config);

/* The same for a host whose greeting is still to come. Closes both descriptors. */
int dialogue_run_on(const struct daemon *d, int in_fd, int out_fd);

/* Appends the answer to a greeting. Returns whether the host gets the extension. */
bool dialogue_write_answer(const struct daemon *d, const struct handshake *h, struct buffer *out);

/* Appends the whole response to COMMAND_CURRENT_CONFIG. */
void dialogue_write_current_config(const struct daemon *d, bool second_host, struct buffer *out);

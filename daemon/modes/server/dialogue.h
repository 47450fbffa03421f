/* dialogue.h: one host, from the end of its handshake until it leaves or its capture ends. */
#pragma once

#include "daemon/capture/annotation_sockets.h"
#include "daemon/daemon.h"
#include "daemon/server/link.h"

/* All borrowed. */
struct dialogue_config {
	const struct daemon *daemon;
	struct link *link;
	bool extended;
	int news_fd;				      /* or -1 */
	const struct annotation_sockets *annotations; /* or NULL */
};

/* Blocks, in a process that has one thread. Returns an exit status. */
int dialogue_run(const struct dialogue_config *config);

/* Appends the answer to a greeting. Returns whether the host gets the extension. */
bool dialogue_write_answer(const struct daemon *d, const struct handshake *h, struct buffer *out);

/* Appends the whole response to COMMAND_CURRENT_CONFIG. */
void dialogue_write_current_config(const struct daemon *d, bool second_host, struct buffer *out);

/* history_host.h: a host that has asked for a range of the history, in place of a new capture. */
#pragma once

#include "daemon/capture/capture.h"
#include "daemon/modes/history.h"

/* Set `choice`, which is NULL if the daemon keeps no history, and zero the rest. */
struct history_host {
	const struct history_choice *choice;
	bool has_excerpt;
	int excerpt_fd;
};

/* Whether the request is for the history, or for a document of the range that it has given. */
bool history_host_serves(const struct history_host *h, const struct request *request);

/* A failure leaves things as they were, and its text suits a NAK. */
int history_host_answer(struct history_host *h, const struct daemon *d,
			const struct request *request, struct buffer *out, struct error *err);

/* With an excerpt, in place of capture_run(). A host has been told of a failure. */
int history_host_replay(const struct history_host *h, const struct daemon *d,
			const struct capture_host *host, struct error *err);

void history_host_close(struct history_host *h);

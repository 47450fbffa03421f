/*
 * host_link.h: the link to a host during a capture, by way of the process that holds its
 * connection. A thread of its own reads the commands, so Ping and Stop wait for nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/output/outbox.h"
#include "daemon/system/process/sandbox.h"
#include "support/buffer.h"
#include "support/log.h"

/* A host that has sent APC Start. The capture ends the stream, but closes nothing. */
struct capture_host {
	const struct sandbox *holder; /* speaks as holder_messages.h says */
	int pipe_fd;		      /* to the host; it does not block */
	/* Called just before the end marker is sent, or when the host has left. May be NULL. */
	void (*on_ending)(void *argument);
	void *argument;
};

/* While a capture runs, a host that is alive may stall for as long as it likes. */
struct host_patience {
	uint64_t stalled_ns;   /* the capture is over, and it takes no data */
	uint64_t signalled_ns; /* the same, once the daemon has been told to stop */
};

struct host_link_config {
	const struct capture_host *host;
	struct host_patience patience;
	int signal_fd;
	int stop_fd; /* a latch, set when the host asks for the end or has left */
	const struct log *log;
};

struct host_link;

int host_link_open(struct host_link **out, const struct host_link_config *config,
		   struct error *err);

/* Accepts NULL. Call it before the outbox is closed, and after it has finished. */
void host_link_close(struct host_link *link);

struct destination host_link_destination(struct host_link *link);

/* Starts reading commands. Pings are answered through the outbox. */
int host_link_listen(struct host_link *link, struct outbox *outbox, struct error *err);

/* The capture is over: from now on, a host that takes no data is given up. */
void host_link_hurry(struct host_link *link);

/* Whether the host has left or been given up. That has been logged. */
bool host_link_is_lost(struct host_link *link);

/* Returns 0, or the error if the host has broken the protocol. */
int host_link_fault(struct host_link *link, struct error *err);

/*
 * Once the outbox has finished: sends the last responses, tells the server that the capture is
 * ending, then sends the end marker and the end of stream. A lost host gets nothing.
 */
void host_link_end(struct host_link *link, const struct buffer *last_words);

/* Waits until the holder has delivered everything, or the host is given up. */
void host_link_linger(struct host_link *link);

/*
 * host_link.h: the connection to a host during a capture. A thread of its own reads the commands,
 * so Ping and Stop wait for nothing, and watches that the host is still there.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/capture/capture.h"
#include "daemon/capture/outbox.h"

/* While a capture runs, a host that is alive may stall for as long as it likes. */
struct host_patience {
	uint64_t silent_ns;    /* its TCP answers nothing at all */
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

/* Sends a response directly, once the outbox has finished. A lost host gets nothing. */
void host_link_send(struct host_link *link, uint8_t code, const void *body, size_t length);

/* Tells the server that the capture is ending, then sends the end marker and the end of stream. */
void host_link_end(struct host_link *link);

/*
 * Waits until the host has everything. Closing earlier would answer a late Ping with a reset,
 * which destroys the data still on its way.
 */
void host_link_linger(struct host_link *link);

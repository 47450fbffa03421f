/*
 * holder.h: the sandboxed process that has a host's connection. It turns commands into typed
 * requests for the worker, passes the worker's bytes on unread, and watches the connection.
 */
#pragma once

#include <stdint.h>

#include "daemon/system/process/sandbox.h"

/* The descriptors are borrowed; the caller closes them once the holder has started. */
struct holder_config {
	/* A channel on which one message brings a connection whose handshake is over; or -1. */
	int handover_fd;
	/* Otherwise the connection, whose greeting is still to come. These may be one socket. */
	int in_fd;
	int out_fd;
	bool any_encoding;  /* it may read files, to load the converter that a document names */
	uint64_t silent_ns; /* how long TCP may answer nothing in a capture */
};

/* How long a host may take nothing, or its TCP answer nothing, outside a capture. */
#define HOLDER_PATIENCE_S 40

/* Sets *pipe_fd to where the host's bytes are written. It does not block; the caller closes it. */
int holder_start(struct sandbox *holder, int *pipe_fd, const struct holder_config *config,
		 struct error *err);

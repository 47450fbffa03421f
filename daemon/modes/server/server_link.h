/*
 * server_link.h: the worker's link to one host between captures, by way of the holder. Every wait
 * ends at a stop signal.
 */
#pragma once

#include "daemon/modes/server/holder.h"
#include "protocol/documents/typed_request.h"
#include "support/log.h"

struct server_link {
	struct sandbox holder;
	int pipe_fd;
	int signal_fd; /* borrowed */
	bool stalled;
};

/* Starts the holder. Call server_link_close() either way. */
int server_link_open(struct server_link *l, const struct holder_config *config, int signal_fd,
		     struct error *err);

/* Ends the holder. If it had failed, logs that and returns false. */
bool server_link_close(struct server_link *l, const struct log *log);

/*
 * These return -ECANCELED at a stop signal, and -ECONNRESET when the host has left. They never read
 * past what they return, so a capture can take over the descriptors.
 */
int server_link_read_request(struct server_link *l, struct typed_request *out, struct error *err);
int server_link_write(struct server_link *l, const struct buffer *bytes, struct error *err);
int server_link_respond(struct server_link *l, uint8_t code, const void *body, size_t length,
			struct error *err);

/* Ends our side, and waits while the holder delivers what was written. */
void server_link_hang_up(struct server_link *l);

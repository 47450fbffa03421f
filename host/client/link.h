/* link.h: commands to a daemon, and its responses. Every wait has a limit, every buffer a bound. */
#pragma once

#include "host/client/transport.h"
#include "protocol/documents/request.h"
#include "protocol/handshake.h"
#include "protocol/message.h"

/* All zero is closed. */
struct link {
	bool is_open;
	struct transport transport;
	const char *name;    /* for messages */
	uint64_t timeout_ns; /* 0 for a private daemon, which cannot vanish unnoticed */
	struct handshake handshake;
	struct message_reader in;
};

/* Connects and shakes hands. */
int link_open(struct link *l, const struct cli *cli, struct error *err);
void link_close(struct link *l);

int link_send(struct link *l, enum wire_command code, const void *body, size_t length,
	      struct error *err);

/* Reads what has arrived, without waiting. Returns 1 if anything has, or -EPIPE at the end. */
int link_fill(struct link *l, struct error *err);

/* Returns 1 with a response that is valid until link_fill(), or 0 if none is complete. */
int link_next(struct link *l, struct message *out, struct error *err);

/* Turns an Error or NAK response into a message. Returns -EREMOTEIO. */
int link_refusal(const struct link *l, const struct message *m, struct error *err);

/* These two wait for the daemon's answer. `out` is emptied first. */
int link_request(struct link *l, const struct request *request, struct buffer *out,
		 struct error *err);
int link_deliver(struct link *l, const struct buffer *document, struct error *err);

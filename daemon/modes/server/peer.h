/* peer.h: who is at the other end of a connection, by the kernel's word, and whether we serve it.
 */
#pragma once

#include "daemon/config/options.h"
#include "support/error.h"

struct peer {
	bool allowed;
	bool local; /* on the Unix socket */
	uid_t uid;  /* if local */
	char name[ADDRESS_TEXT_BYTES];
};

/*
 * Reads nothing from fd, which may be any descriptor. False unless it is a connection that came to
 * the port or the Unix socket of a daemon with these options.
 */
bool peer_identify(struct peer *p, int fd, const struct options *o, uid_t daemon_uid);

/* Names the flag that would admit it. */
void peer_explain_refusal(const struct peer *p, struct error *why);

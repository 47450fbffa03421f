/*
 * sockets.h: where programs that use streamline_annotate find the daemon.
 *
 * Only the abstract wake-up socket lives as long as the daemon. Programs queue on it, so the server
 * neither polls nor accepts; a capture wakes them, and opens the other sockets for its own length.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/error.h"

struct annotation_sockets {
	int wake_fd; /* keep it open in a forked capture process */
	bool tcp;    /* captures also listen on the loopback ports 8082 and 8083 */
};

/*
 * -EADDRINUSE means that another daemon has the annotations. Whatever the failure, warn with the
 * message and capture without them.
 */
int annotation_sockets_open(struct annotation_sockets *s, bool tcp, struct error *err);

/* Also after a failed open. */
void annotation_sockets_close(struct annotation_sockets *s);

/* For a capture's own sockets: a non-blocking listener, or a negative errno. */
int annotation_listen_abstract(const char *name);
int annotation_listen_loopback(int family, uint16_t port);

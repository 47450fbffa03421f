/* link.h: one host's connection between captures. Every wait ends at a stop signal. */
#pragma once

#include "protocol/handshake.h"
#include "protocol/message.h"
#include "support/buffer.h"

/* The descriptors are borrowed, and may be one socket. */
struct link {
	int in_fd;
	int out_fd;
	int signal_fd;
	struct buffer command;
};

/*
 * These return -ECANCELED at a stop signal, and -ECONNRESET when the host has left. They never read
 * past what they return, so a capture can take over the descriptors.
 */
int link_read_greeting(struct link *l, struct handshake *h, struct error *err);

/* The body lasts until the next call. */
int link_read_command(struct link *l, struct message *out, struct error *err);
int link_write(struct link *l, const struct buffer *bytes, struct error *err);
int link_respond(struct link *l, uint8_t code, const void *body, size_t length, struct error *err);

/* Ends our side, and briefly reads the host's: closing over unread bytes would reset the link. */
void link_hang_up(struct link *l);

/* Makes the descriptors non-blocking, and has TCP notice a host that has vanished. */
void link_attach(struct link *l, int in_fd, int out_fd, int signal_fd);

/* A capture outlasts a host that merely stalls, and watches for a vanished one by itself. */
void link_hand_over(struct link *l);
void link_detach(struct link *l);

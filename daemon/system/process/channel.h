/*
 * channel.h: small typed messages between two of gatord's processes, over a socket pair. Each
 * arrives whole or not at all, and may bring a descriptor. Any thread may send.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

#define CHANNEL_MAX_BYTES 16384

/* Timeouts are in milliseconds, or one of these. A privileged process never waits for ever. */
#define CHANNEL_NO_WAIT 0
#define CHANNEL_FOR_EVER (-1)

struct channel_message {
	uint32_t type;
	size_t length;
	uint8_t body[CHANNEL_MAX_BYTES];
};

int channel_open(int ends[2], struct error *err);

/*
 * passed_fd is -1 for none, and stays open here. Returns 0, -EAGAIN if there was no room in time,
 * -EPIPE if the other end has closed, or another negative errno.
 */
int channel_send(int fd, uint32_t type, const void *body, size_t length, int passed_fd,
		 int timeout_ms);

/*
 * Returns 0, -EAGAIN if nothing came in time, -EPIPE once the other end has closed and all that it
 * sent has been read, -EPROTO for what is no message, or another negative errno. *passed_fd becomes
 * the descriptor that came, or -1. If passed_fd is NULL, none can enter this process.
 */
int channel_receive(int fd, struct channel_message *m, int *passed_fd, int timeout_ms);

/* Copies the body if it has just this size. Its fields, bools too, may hold any bits. */
bool channel_body(const struct channel_message *m, void *out, size_t size);

/*
 * pending_connections.h: connections that are not being served: those still in their handshake,
 * those that must wait, and those being turned away. Nothing here blocks, and none costs more than
 * its slot.
 */
#pragma once

#include <poll.h>

#include "daemon/modes/common/daemon.h"
#include "daemon/modes/server/peer.h"
#include "protocol/handshake.h"

#define MAX_PENDING 64

enum connection_state {
	CONNECTION_ABSENT,
	CONNECTION_GREETING,
	CONNECTION_WAITING, /* has its answer; the server admits it, or puts it off */
	CONNECTION_PUT_OFF, /* the daemon was busy, and this one has yet to send a command */
	CONNECTION_LEAVING, /* has had our last word, which a close could destroy unread */
};

struct connection {
	enum connection_state state;
	int fd;
	uint64_t since_ns; /* when it entered this state */
	uint64_t offer_ns; /* while it waits: when the server is to be asked about it */
	struct peer peer;
	bool extended;
	struct handshake handshake;
};

/* Zero but for the first three members is empty. */
struct pending_connections {
	const struct daemon *daemon;
	uid_t daemon_uid;
	const struct buffer *current_config; /* the response to a host that is put off */
	struct connection connections[MAX_PENDING];
	uint64_t refusals_since_ns;
	unsigned refusals;
};

/* Takes one connection. If no slot is free, it replaces the least promising. 0 or an errno. */
int pending_connections_accept(struct pending_connections *l, int listen_fd);

/* Fills MAX_PENDING entries, and returns the earliest time limit or offer, or UINT64_MAX. */
uint64_t pending_connections_watch(const struct pending_connections *l, struct pollfd *fds);

/* Acts on what poll() made of those entries, and on the time limits. */
void pending_connections_attend(struct pending_connections *l, const struct pollfd *fds);

/* Of the connections whose offer is due, the one that has been waiting longest; or NULL. */
struct connection *pending_connections_next(struct pending_connections *l);

/* Makes every offer due. */
void pending_connections_hasten(struct pending_connections *l);

/* Tells a waiting connection that the daemon is busy, now or when it sends a command. */
void pending_connections_put_off(struct pending_connections *l, struct connection *v);

/* Frees the slot; the caller now owns the descriptor that is returned. */
int pending_connections_take(struct connection *v);

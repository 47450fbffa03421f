/*
 * lobby.h: connections that do not have the daemon: those still in their handshake, those that must
 * wait, and those being turned away. Nothing here blocks, and none costs more than its slot.
 */
#pragma once

#include <poll.h>

#include "daemon/daemon.h"
#include "protocol/handshake.h"

#define LOBBY_SIZE 64

enum visitor_state {
	VISITOR_ABSENT,
	VISITOR_GREETING,
	VISITOR_WAITING, /* has its answer; the server admits it, or calls lobby_put_off() */
	VISITOR_PUT_OFF, /* the daemon was busy, and this one has yet to send a command */
	VISITOR_LEAVING, /* has had our last word, which a close could destroy unread */
};

struct visitor {
	enum visitor_state state;
	int fd;
	uint64_t since_ns; /* when it entered this state */
	bool allowed;
	bool local; /* on the Unix socket */
	bool extended;
	char name[ADDRESS_TEXT_BYTES];
	struct handshake handshake;
};

/* Zero but for `daemon` is empty. */
struct lobby {
	const struct daemon *daemon;
	struct visitor visitors[LOBBY_SIZE];
	uint64_t refusals_since_ns;
	unsigned refusals;
};

/* Takes one connection. In a full lobby it replaces the least promising. Returns 0 or an errno. */
int lobby_accept(struct lobby *l, int listen_fd);

/* Fills LOBBY_SIZE entries, and returns the earliest time limit or UINT64_MAX. */
uint64_t lobby_watch(const struct lobby *l, struct pollfd *fds);

/* Acts on what poll() made of those entries, and on the time limits. */
void lobby_attend(struct lobby *l, const struct pollfd *fds);

/* The visitor that has been waiting longest, or NULL. */
struct visitor *lobby_next(struct lobby *l);

/* Tells a waiting visitor that the daemon is busy, now or when it sends a command. */
void lobby_put_off(struct lobby *l, struct visitor *v);

/* Frees the slot; the caller now owns the descriptor that is returned. */
int lobby_admit(struct visitor *v);

void lobby_close(struct lobby *l);

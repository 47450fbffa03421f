/*
 * tcp_watch.h: tells a TCP peer that has vanished from one that is merely not reading.
 *
 * TCP_USER_TIMEOUT cannot: it also ends a connection whose peer is alive with a full window.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct tcp_watch {
	int fd;
	uint64_t patience_ns;
	uint64_t next_ns; /* when to ask again; UINT64_MAX for never */
	bool was_unanswered;
};

bool tcp_is_connection(int fd);

/* Before a capture the two are alike: the kernel ends the connection of either. */
void tcp_watch_idle(int fd, int patience_s);

/* After that: sets the socket up for streaming, with probes whenever there is no traffic. */
void tcp_watch_start(struct tcp_watch *w, int fd, uint64_t patience_ns);

/* True if the peer owes an answer and has sent nothing for patience_ns. Cheap before next_ns. */
bool tcp_watch_finds_silence(struct tcp_watch *w);

/* Bytes written that the peer has not acknowledged. */
size_t tcp_undelivered_bytes(int fd);

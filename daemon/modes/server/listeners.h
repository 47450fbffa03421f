/* listeners.h: the sockets that the daemon listens on. All are non-blocking. */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "daemon/sources/annotations/sockets.h"

/* A descriptor is -1 when that socket is not in use. */
struct listeners {
	int tcp_fd;
	int unix_fd;
	int discovery_fd;
	int metrics_fd;
	bool annotated;
	struct annotation_sockets annotations;
};

/* Warns of the sockets that it can do without, and says who is served. Close it either way. */
int listeners_open(struct listeners *l, const struct daemon *d, struct error *err);

/* Leaves the annotation and metrics sockets, which children use, open. */
void listeners_close_entrances(struct listeners *l);
void listeners_close(struct listeners *l);

/* Answers one datagram, if it is a discovery request from an allowed address. */
void listeners_answer_discovery(const struct listeners *l, const struct options *o);

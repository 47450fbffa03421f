/*
 * host_table.h: the processes that serve hosts, and whether there is room for one more. It holds
 * no connection. Nothing here blocks.
 */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "daemon/modes/server/admission.h"
#include "daemon/modes/server/server_child.h"

struct host_slot {
	struct server_child child;
	bool occupied; /* its host is being served; afterwards the process only tidies up */
	bool extended;
};

/* Zero but for `daemon` is empty. */
struct host_table {
	const struct daemon *daemon;
	struct host_slot slots[HOST_SLOTS];
	bool exit_asked;
	bool log_was_sent;
	bool changed; /* a host or a process has gone; the caller clears it */
};

/* Takes the children's news. */
void host_table_listen(struct host_table *t);

/* Cleans up after ended processes. Returns the first status other than OK and FAILED, or OK. */
int host_table_reap(struct host_table *t);

/* May drop a host that is silent or has hung up. ADMISSION_SERVED calls for host_table_start(). */
struct admission_reply host_table_decide(struct host_table *t, const struct admission_offer *offer);

/* Forks, and returns as server_child_start() does. `name` is the host's, for the log. */
pid_t host_table_start(struct host_table *t, unsigned slot, const char *name, bool extended,
		       int *news_fd, struct error *err);

/* A bit for each slot whose host is being served. */
uint32_t host_table_occupied(const struct host_table *t);

bool host_table_has_processes(const struct host_table *t);

/* Drops the hosts that have never sent a command. */
void host_table_drop_silent(struct host_table *t);

/* Whether a host has asked the daemon to exit, and every other is done. */
bool host_table_lets_exit(const struct host_table *t);

/* Asks every process to end. */
void host_table_stop(const struct host_table *t);

/* For a forked child, and the server's end. */
void host_table_close(struct host_table *t);

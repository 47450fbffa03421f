/*
 * resident.h: a child that runs for as long as the server does. If it ends, it is started again,
 * after a pause that grows while it keeps failing.
 */
#pragma once

#include "daemon/modes/server/server_child.h"
#include "support/log.h"

/* All zero is due at once. */
struct restart {
	uint64_t due_ns;
	uint64_t pause_ns; /* the last one */
};

/* After the process has ended, or could not be started. `name` is for the log. */
void restart_postpone(struct restart *r, const char *name, const struct log *log);

/* All zero but for `wanted` is one that has yet to start. */
struct resident {
	bool wanted;
	struct server_child child;
	struct restart restart;
};

/* When it is to be started, or UINT64_MAX. */
uint64_t resident_due_ns(const struct resident *r);

/* Whether it has sent NEWS_ACTIVE, or is not wanted. */
bool resident_is_ready(const struct resident *r);

/* Whether it has just ended. If so, it has been cleaned up after. */
bool resident_reap(struct resident *r, const char *name, const struct log *log);

/* Asks it to end, for good. */
void resident_stop(struct resident *r);

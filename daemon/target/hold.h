/*
 * hold.h: keeps running processes still while counters are attached to their threads, so that no
 * new thread or child slips between the listing and the attaching.
 *
 * It uses ptrace, not SIGSTOP: the kernel lets go by itself however the daemon dies, and a shell
 * does not see its job stop.
 */
#pragma once

#include "support/processes.h"

struct hold;

/*
 * Stops the processes and their descendants, and replaces `tids` with their threads. A thread that
 * may not be traced, or does not stop in time, is listed all the same.
 */
int hold_open(struct hold **out, const pid_list *roots, pid_list *tids, struct error *err);

/*
 * Call once the counters are attached: how many threads have appeared since hold_open(), and so may
 * have none. It is 0 if every thread was held.
 */
size_t hold_count_escaped(const struct hold *h, const pid_list *roots);

/* Lets every thread run on. Accepts NULL. */
void hold_close(struct hold *h);

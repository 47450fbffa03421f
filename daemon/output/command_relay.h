/*
 * command_relay.h: sends a host what its command writes, from a thread of its own. Nothing is
 * dropped: while the host is slow the pipes fill, and the command waits.
 */
#pragma once

#include "daemon/output/outbox.h"
#include "support/child.h"

struct command_relay;

/* Tells the host that the command has started. Borrows the pipes of its output and its errors. */
int command_relay_open(struct command_relay **out, struct outbox *outbox, const int pipe_fds[2],
		       struct error *err);

/* Once the command is gone: queues the rest, and then the result if it has `ended`. Accepts NULL.
 */
void command_relay_close(struct command_relay *r, const struct command_result *result);

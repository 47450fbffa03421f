/*
 * listener_process.h: the sandbox that strangers can reach. It accepts connections, reads their
 * handshakes, offers them to the server and turns away the rest; and it answers discovery.
 */
#pragma once

#include "daemon/modes/server/listeners.h"
#include "daemon/system/process/sandbox.h"

/* Its channel speaks admission.h. The caller keeps its own copies of the sockets. */
int listener_process_start(struct sandbox *process, const struct daemon *d,
			   const struct listeners *sockets, struct error *err);

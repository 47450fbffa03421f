/*
 * server.h: the daemon proper. One thread starts the listener and the residents, gives each
 * host a process of its own, and cleans up after them all. It reads nothing from the network. With
 * nobody connected it sleeps without a time limit.
 */
#pragma once

#include "daemon/modes/common/daemon.h"

/* Returns an exit status: in the server once it has stopped, and in each child that it forks. */
int server_run(const struct daemon *d);

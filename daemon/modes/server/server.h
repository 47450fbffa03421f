/*
 * server.h: the daemon proper. One thread accepts connections, gives one host at a time a process
 * of its own, and cleans up after it. With nobody connected it sleeps without a time limit.
 */
#pragma once

#include "daemon/daemon.h"

/* Returns an exit status: in the server once it has stopped, and in each child that it forks. */
int server_run(const struct daemon *d);

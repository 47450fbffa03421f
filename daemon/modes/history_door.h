/*
 * history_door.h: how a host's process gets an excerpt from the history's. It then replays that
 * itself, so the history never waits for a host.
 */
#pragma once

#include "daemon/output/history/history.h"

/* For the range that ends now. Returns the excerpt's descriptor, or a negative errno. */
int history_door_ask(int door_fd, uint64_t length_ns, struct error *err);

/* Answers one request, if one waits. That takes until its range has been collected. */
void history_door_answer(int door_fd, struct history *h);

/* history.h: --history, an endless capture into memory (docs/flight-recorder.md). */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "daemon/modes/common/kernel_inventory.h"

/*
 * What is kept, and the way to ask for it. The server holds it, so that a restarted history and
 * every host's process agree, whatever has happened to the files since. All zero is none.
 */
struct history_choice {
	struct kernel_inventory kernel;
	const struct selection *selection;
	struct settings settings;
	struct capture_folder folder; /* with no path */
	bool has_door;
	int door[2]; /* a channel, of which the history has the first end */
};

/* Call history_choice_close() either way. */
int history_choose(struct history_choice *choice, const struct daemon *d, struct error *err);
void history_choice_close(struct history_choice *choice);

/*
 * Runs in a child of the server until a stop signal, and returns an exit status. Sends NEWS_ACTIVE
 * once events are being counted.
 */
int history_run(const struct daemon *d, const struct history_choice *choice, int news_fd);

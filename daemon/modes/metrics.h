/* metrics.h: --metrics, an endless capture that Prometheus scrapes (docs/metrics.md). */
#pragma once

#include "daemon/config/status.h"
#include "daemon/modes/common/daemon.h"
#include "daemon/modes/common/kernel_inventory.h"

/* What is served. The server holds it, so that no change to a file reaches a restarted child. */
struct metrics_choice {
	struct kernel_inventory kernel; /* close it, whatever metrics_choose() returns */
	const struct selection *selection;
};

#ifdef GAVIAL_METRICS

int metrics_choose(struct metrics_choice *choice, const struct daemon *d, struct error *err);

/*
 * Runs in a child of the server until a stop signal, and returns an exit status. Takes over
 * listen_fd. Sends NEWS_ACTIVE once events are being counted.
 */
int metrics_run(const struct daemon *d, const struct selection *selection, int listen_fd,
		int news_fd);

#else

/* Never reached: such a build refuses the flag. */
#define metrics_choose(choice, d, err) (-ENOTSUP)
#define metrics_run(d, selection, listen_fd, news_fd) ((void)(d), (void)(listen_fd), STATUS_FAILED)

#endif

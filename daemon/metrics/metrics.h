/* metrics.h: --metrics, an endless capture that Prometheus scrapes (docs/metrics.md). */
#pragma once

#include "daemon/daemon.h"
#include "daemon/process/status.h"

#ifdef GAVIAL_METRICS

/*
 * Runs in a child of the server until a stop signal, and returns an exit status. Takes over
 * listen_fd. Sends NEWS_ACTIVE once events are being counted. `again` is for a restart, when a
 * broken events file is only a warning.
 */
int metrics_run(const struct daemon *d, int listen_fd, int news_fd, bool again);

#else

/* Never reached: such a build refuses the flag. */
static inline int metrics_run(const struct daemon *d, int listen_fd, int news_fd, bool again)
{
	(void)d, (void)listen_fd, (void)news_fd, (void)again;
	return STATUS_FAILED;
}

#endif

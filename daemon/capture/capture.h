/* capture.h: one capture from start to end, in the calling process. */
#pragma once

#include "daemon/config/selection.h"
#include "daemon/config/settings.h"
#include "daemon/output/host_link.h"
#include "daemon/output/local_folder.h"
#include "daemon/sources/annotations/sockets.h"
#include "daemon/system/machine/machine.h"
#include "daemon/system/tracefs/tracing.h"
#include "support/buffer.h"
#include "support/log.h"

/* All borrowed. Give either a host or a folder. */
struct capture_request {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	struct tracing *tracing;
	const struct capture_host *host;
	const struct capture_folder *folder;
	int signal_fd; /* a signalfd of the stop signals, which the caller has blocked */
	const struct annotation_sockets *annotations; /* or NULL */
	const char *log_path; /* --capture-log: the file that goes with the capture; or NULL */
	const struct log *log;
};

/*
 * Blocks until the capture has ended. A host has already been told of a failure; the log has not.
 * Call it while the process has one thread, since it forks, and with SIGPIPE ignored. It may leave
 * the host's output non-blocking. It only polls signal_fd, so a signal is still there afterwards.
 *
 * It raises the process's priority and descriptor limit itself, after it has forked the command,
 * which so inherits the caller's: leave both as the user set them.
 */
int capture_run(const struct capture_request *request, struct error *err);

/*
 * Raises the priority, which later threads inherit, and the descriptor limit, as far as the process
 * may. capture_run() calls it; so does anyone else who runs a recorder.
 */
void capture_claim_resources(void);

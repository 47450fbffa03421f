/* capture.h: one capture from start to end, in the calling process. */
#pragma once

#include "daemon/capture/annotation_sockets.h"
#include "daemon/inventory/selection.h"
#include "daemon/machine/machine.h"
#include "daemon/settings.h"
#include "daemon/tracing/tracing.h"
#include "support/buffer.h"
#include "support/log.h"

/* A host that has sent APC Start. The capture ends the stream, but closes neither descriptor. */
struct capture_host {
	int in_fd;
	int out_fd;
	const struct buffer *unread; /* bytes of later commands that were already read; or NULL */
	/* Called just before the end marker is sent, or when the host has left. May be NULL. */
	void (*on_ending)(void *argument);
	void *argument;
};

struct capture_folder {
	const char *path; /* ends in .apc */
	const char *events_xml;
	const char *counters_xml;
	const char *captured_xml;
	const char *const *images;
	size_t image_count;
};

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

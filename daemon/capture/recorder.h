/* recorder.h: runs the sources of one capture through the engine, on threads of its own. */
#pragma once

#include "daemon/output/receiver.h"
#include "daemon/sources/source.h"

/* What these point to is borrowed until recorder_close(). */
struct recorder_config {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	const struct scope *scope;
	struct tracing *tracing;
	const struct receiver *receiver;
	const struct log *log;
};

struct recorder;

/* Sets everything up, switched off. May take seconds. */
int recorder_open(struct recorder **out, const struct recorder_config *config, struct error *err);

/* Fixes the origin, describes the capture and switches every source on. */
int recorder_start(struct recorder *r, struct error *err);

/* For queueing notices from other threads, from recorder_start() to recorder_stop(). */
struct engine *recorder_engine(struct recorder *r);

/* Switches the sources off, drains them and queues the last values and the end. Logs any loss. */
void recorder_stop(struct recorder *r);

/* Hands everything back to the kernel. That is slow, so send the results first. Accepts NULL. */
void recorder_close(struct recorder *r);

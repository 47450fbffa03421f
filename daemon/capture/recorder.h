/* recorder.h: runs the sources of one capture through the engine, on threads of its own. */
#pragma once

#include "daemon/collectors/source.h"
#include "support/sink.h"

/* All borrowed until recorder_close(). Give either an outbox or a sink. */
struct recorder_config {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	const struct scope *scope;
	struct tracing *tracing;
	struct outbox *outbox;
	const struct sink *sink;
	const struct log *log;
};

struct recorder;

/* Sets everything up, switched off. May take seconds. */
int recorder_open(struct recorder **out, const struct recorder_config *config, struct error *err);

/* Fixes the origin, queues the Summary and switches every source on. */
int recorder_start(struct recorder *r, struct error *err);

/* For queueing notices from other threads, from recorder_start() to recorder_stop(). */
struct engine *recorder_engine(struct recorder *r);

/* Switches the sources off, drains them and queues the last values and the end. Logs any loss. */
void recorder_stop(struct recorder *r);

/* Hands everything back to the kernel. That is slow, so send the results first. Accepts NULL. */
void recorder_close(struct recorder *r);

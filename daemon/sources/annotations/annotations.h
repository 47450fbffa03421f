/* annotations.h: serves the programs that use streamline_annotate, for the length of a capture. */
#pragma once

#include "daemon/output/raw_sink.h"
#include "daemon/sources/annotations/sockets.h"
#include "events/engine/engine.h"
#include "support/log.h"

/* All borrowed until annotations_close(). */
struct annotations_config {
	const struct annotation_sockets *sockets;
	const struct raw_sink *raw;
	struct engine *engine; /* started; it is told of what was dropped */
	const struct log *log;
};

struct annotations;

/* Starts the sandbox that will hold the connections: see sandbox.h for when to call it. */
int annotations_open(struct annotations **out, struct error *err);

/* Listens, and relays on a thread of its own. */
int annotations_start(struct annotations *a, const struct annotations_config *config,
		      struct error *err);

/* Relays what programs have already written, and closes their streams. Accepts NULL. */
void annotations_close(struct annotations *a);

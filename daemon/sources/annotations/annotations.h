/* annotations.h: serves the programs that use streamline_annotate, for the length of a capture. */
#pragma once

#include "daemon/capture/annotation_sockets.h"
#include "daemon/capture/outbox.h"
#include "events/engine.h"
#include "support/log.h"

/* All borrowed until annotations_close(). */
struct annotations_config {
	const struct annotation_sockets *sockets;
	struct outbox *outbox;
	struct engine *engine; /* started; it is told of what was dropped */
	const struct log *log;
};

struct annotations;

/* Listens, and relays on a thread of its own. */
int annotations_open(struct annotations **out, const struct annotations_config *config,
		     struct error *err);

/* Relays what programs have already written, and closes their streams. Accepts NULL. */
void annotations_close(struct annotations *a);

/*
 * history.h: the destination that remembers (docs/flight-recorder.md). A recorder fills it without
 * end; any other thread may meanwhile copy a range out, as an excerpt for replay.h.
 *
 * Times are since the recorder's origin, as a sink gets them.
 */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/output/receiver.h"
#include "daemon/system/machine/machine.h"
#include "support/log.h"

/* Copied, but what it points to is borrowed. */
struct history_config {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	const struct log *log;
	uint64_t length_ns; /* of the full detail */
	uint64_t memory_bytes;
	struct sink watcher; /* gets each call of the sink too, afterwards; ops may be NULL */
};

/* It ends at to_ns, or HISTORY_NOW; it may reach back further than the history does. */
struct history_range {
	uint64_t to_ns;
	uint64_t length_ns;
};

#define HISTORY_NOW UINT64_MAX

struct history;

int history_open(struct history **out, const struct history_config *config, struct error *err);

/* After the recorder has stopped and the last excerpt has been made. Accepts NULL. */
void history_close(struct history *h);

const struct receiver *history_receiver(const struct history *h);

/* The recorder's origin, once it has started. */
uint64_t history_origin_ns(const struct history *h);

/*
 * Waits until the range has been collected or the recorder has stopped, and then writes it to fd,
 * which must be an empty file from excerpt_create(). The rounds go on meanwhile.
 */
int history_excerpt(struct history *h, struct history_range range, int fd, struct error *err);

/* Call it every second or so, from one thread that may be slow: it may have to read /proc. */
void history_tend(struct history *h);

/*
 * encoder.h: the sink that fills a capture's outbox. Every client gets the plain values. One that
 * asked for extensions also gets, in extension frames, whatever the plain ones cannot say exactly.
 */
#pragma once

#include "daemon/config/selection.h"
#include "daemon/config/settings.h"
#include "daemon/output/outbox.h"
#include "daemon/system/machine/machine.h"
#include "support/log.h"
#include "support/sink.h"

struct encoder_config {
	const struct settings *settings;
	const struct selection *selection;
	const struct machine *machine;
	struct outbox *outbox;
	const struct log *log;
	bool to_folder;
};

struct encoder;

/* Borrows config. */
int encoder_open(struct encoder **out, const struct encoder_config *config, struct error *err);
void encoder_close(struct encoder *e);

struct sink encoder_sink(struct encoder *e);

/* Before the first series: a plain client gets this counter from perf's records instead. */
void encoder_omit_plain(struct encoder *e, const struct selected *selected);

/* Wakes the sender. Returns the width that the outbox's pressure asks of the bins, or 0. */
uint64_t encoder_flush(struct encoder *e);

/*
 * For a replay, which never calls that: the bins are this wide from the last progress on, which was
 * from_ns. A width of 0 is the resolution.
 */
void encoder_set_width(struct encoder *e, uint64_t from_ns, uint64_t width_ns);

/* A time as frames carry it; 0 for one before the origin. */
static inline uint64_t since_origin(uint64_t time_ns, uint64_t origin_ns)
{
	return time_ns > origin_ns ? time_ns - origin_ns : 0;
}

/* registry.h: a sink that keeps running totals, which one other thread may read as metrics. */
#pragma once

#include "daemon/config/selection.h"
#include "daemon/system/machine/machine.h"
#include "support/buffer.h"
#include "support/log.h"
#include "support/sink.h"

/* What they point to is borrowed until registry_close(). */
struct registry_config {
	const struct selection *selection;
	const struct machine *machine;
	const struct log *log;
	size_t series_limit; /* beyond this many time series, new groups join OTHER_GROUP */
};

struct registry;

int registry_open(struct registry **out, const struct registry_config *config, struct error *err);
void registry_close(struct registry *r);

struct sink registry_sink(struct registry *r);

/* Appends one consistent view; check out->failed. The sink waits only while values are copied. */
void registry_write(struct registry *r, struct buffer *out);

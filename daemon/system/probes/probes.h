/* probes.h: the kprobes and uprobes behind one capture's `function` counters. */
#pragma once

#include "daemon/system/tracefs/tracing.h"
#include "events/engine/engine.h"
#include "support/array.h"

struct probe;

/* Set `tracing`, and zero the rest. */
struct probes {
	const struct tracing *tracing;
	ARRAY(struct probe *) made;
};

/* Whether the function exists and may be probed. Results are those of tracing_check(). */
int probes_check(const struct tracing *tracing, const struct counter *counter, struct error *err);

/* Makes the counter's probes, and names their tracepoints in route until probes_remove(). */
int probes_add(struct probes *p, const struct counter *counter, struct engine *engine,
	       struct engine_route *route, struct error *err);

/* Tells the engine of what the kernel has missed since the last call, and of replaced programs. */
void probes_report_missed(struct probes *p, struct engine *engine);

/* Call once nothing collects them any longer. log may be NULL. */
void probes_remove(struct probes *p, const struct log *log);

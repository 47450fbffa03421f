/* plan.h: the counters that an analysis asks for: the daemon's own, and ones that it defines. */
#pragma once

#include "host/client/live.h"
#include "support/array.h"
#include "support/xml/writer.h"

/* All zero is empty. Once memory has run out, plan_deliver() says so. */
struct plan {
	struct live_request request; /* the analysis may set all but the counters */
	ARRAY(char *) counters;
	ARRAY(char *) labels; /* what the user called each of them */
	struct buffer definitions;
	struct xml_writer writer;
	bool failed;
};

void plan_select(struct plan *p, const char *counter);

/*
 * Defines and selects a per-CPU counter with `label` as its display name, and returns its id, which
 * is made from `prefix` and the label and lasts until plan_free(). `attributes` holds names and
 * values in turn, and ends with a NULL name. A NULL value leaves its attribute out.
 */
const char *plan_define(struct plan *p, const char *prefix, const char *label,
			const char *const *attributes);

/* Delivers the definitions, checks that every counter can be had, and completes the request. */
int plan_deliver(struct plan *p, struct live *live, struct error *err);

void plan_free(struct plan *p);

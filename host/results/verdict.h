/* verdict.h: whether a capture's results are complete, said the same way by every command. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/cli/cli.h"
#include "host/stream/stream.h"
#include "support/buffer.h"

/* Nothing was lost so far, and the capture was not cut short. */
bool verdict_is_complete(const struct stream *s);

/* Whether the counter took turns on a PMU, so that its count was scaled up. */
bool verdict_is_estimate(const struct stream *s, const char *counter);

/* Whether values of levels were left out, so that their means are approximate. */
bool verdict_has_binned_levels(const struct stream *s);

/* The full verdict: "Complete: nothing was lost." or "INCOMPLETE: ...", a line for each cause. */
void verdict_print(FILE *out, const struct stream *s);

/* The same on standard error, but without the line that says all is well. */
void verdict_warn(const struct stream *s);

/* A few words, such as "1,204 events lost"; nothing when complete. For one interval too. */
void verdict_brief(struct buffer *out, const struct losses *losses);

/*
 * {"complete", "totals_exact", "ended_early", "lost_events", "lost_events_per_cpu", "problems",
 * "remarks"}, as docs/gavial.md describes. Commands put it under the key "verdict".
 */
json_t *verdict_json(const struct stream *s);

/* STATUS_INCOMPLETE with --strict if it is not complete; else STATUS_OK. */
int verdict_status(const struct stream *s, const struct cli *cli);

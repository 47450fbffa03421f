/* saved.h: the analyses' tables for a saved capture, chosen by the counters that it holds. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/results/totals.h"
#include "host/stream/stream.h"

struct saved_analyses;

/* Call before the stream's first step. It adds sinks, so it must outlive the last. */
int saved_analyses_open(struct saved_analyses **out, struct stream *stream, struct error *err);
void saved_analyses_close(struct saved_analyses *s);

/* Each table starts with an empty line. Prints nothing if no analysis applies. */
void saved_analyses_print(struct saved_analyses *s, const struct totals *totals, FILE *out);
void saved_analyses_print_phases(const struct saved_analyses *s, FILE *out);

/* Adds "phases", "markers" and "program_counters" to the report's object. */
void saved_analyses_put_phases(const struct saved_analyses *s, json_t *report);

/* An object with a member for each analysis that applies, as that command's --json has it. */
json_t *saved_analyses_json(struct saved_analyses *s, const struct totals *totals);

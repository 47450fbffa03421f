/* phase_tables.h: each phase's count and times, the markers, and the programs' own counters. */
#pragma once

#include "host/results/results.h"

struct phase_tables;

/* Call before the stream's first step. It must outlive the last. */
int phase_tables_open(struct phase_tables **out, struct stream *stream, struct error *err);
void phase_tables_close(struct phase_tables *t);

/* The durations of each name of phase in turn. *place starts at 0. NULL after the last. */
const struct distribution *phase_tables_next_span(const struct phase_tables *t, size_t *place,
						  const char **name);

/* Each table starts with an empty line. Prints nothing if there are no phases. */
void phase_tables_print(const struct phase_tables *t, FILE *out);

/* Adds the arrays "phases", "markers" and "program_counters". */
void phase_tables_put(const struct phase_tables *t, json_t *object);

/* render.h: the two forms of a report. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/commands/report/rows.h"

/* The heading and the tables, which each start with an empty line. */
void render_text(FILE *out, const struct rows *r, uint64_t threads_shown);

/* Of that: for each counter with `histogram`, its percentiles and its bars. */
void render_values(FILE *out, const struct rows *r);

/* The durations or values of all the counter's groups. The caller frees the result. */
struct distribution render_merge_groups(const struct rows *r, const struct counter_rows *c);

/* The "counters" object of docs/gavial.md. */
json_t *render_json(const struct rows *r);

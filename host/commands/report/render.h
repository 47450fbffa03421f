/* render.h: the two forms of a report. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/report/rows.h"

/* The heading and the tables, which each start with an empty line. */
void render_text(FILE *out, const struct rows *r, uint64_t threads_shown);

/* The "counters" object of docs/gavial.md. */
json_t *render_json(const struct rows *r);

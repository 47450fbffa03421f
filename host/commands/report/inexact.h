/* inexact.h: the counters that could not be narrowed exactly, with what is known of them. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/commands/report/rows.h"

/* The table starts with an empty line. Prints nothing if there are none. */
void inexact_print(FILE *out, const struct rows *r);

/* Adds them to the "counters" object, with no sums and no series. */
void inexact_put(json_t *counters, const struct rows *r);

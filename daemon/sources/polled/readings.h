/* readings.h: the present values of a set of polled counters. One thread at a time uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "events/catalogue/counter.h"
#include "support/error.h"

struct readings;

/* root is that of struct machine. Borrows it, and every counter. */
int readings_open(struct readings **out, const char *root, struct error *err);
void readings_close(struct readings *r);

/* The counter must be one that gauge_of() knows. Counters are numbered from 0 as they are added. */
int readings_add(struct readings *r, const struct counter *counter, struct error *err);

/*
 * Whether the counter's values are uint64_t. A file does not say, so they are if it held a number
 * beyond INT64_MAX when it was added.
 */
bool readings_are_unsigned(const struct readings *r, size_t index);

/* Reads the tables in /proc. Amounts count from the first call. Quick. */
void readings_refresh(struct readings *r);

/* Reads the running totals of files and sensors, from which their amounts count. */
void readings_prime(struct readings *r);

/*
 * A counter's level, or its amount between the last two refreshes. Files and sensors are read now,
 * which may be slow. A failure may pass. A result above 0 comes with a value.
 */
int readings_value(struct readings *r, size_t index, int64_t *value, struct error *err);

/* json.h: JSON through jansson, with exact integers of any size and other people's text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "events/catalogue/counter.h"
#include "support/distribution.h"
#include "support/error.h"
#include "support/wide.h"

/* From here on, a value that jansson cannot make fails the output, where it would be left out. */
void json_watch_memory(void);

/* Written as plain numbers with every digit, provided that json_print() writes them. */
json_t *json_u64(uint64_t value);
json_t *json_wide(struct wide value);

/*
 * An array too long to keep: json_print() makes, writes and releases one item at a time. The
 * context must last until then. To jansson it is no array.
 */
typedef json_t *json_item_maker(const void *context, size_t index);
json_t *json_list(size_t count, json_item_maker *make, const void *context);

/* null unless finite. */
json_t *json_double(double value);

/* Bytes that are not UTF-8 become U+FFFD. NULL gives null. */
json_t *json_text(const char *text);

/*
 * {"count", "total_ns", "min_ns", "max_ns", "mean_ns", "p50_ns" to "p999_ns", "percentile_error",
 * "histogram": [{"from_ns", "to_ns", "count"}]}
 */
json_t *json_distribution(const struct distribution *d);

/* The same without "_ns", a total or a mean, for a `histogram`. d may be NULL. */
json_t *json_values(const struct distribution *d);

/* {"category", "title", "name", "description", "class", "units", "multiplier"} */
json_t *json_counter(const struct counter *counter);

/* Sets a member and takes the value's reference. */
static inline void json_put(json_t *object, const char *key, json_t *value)
{
	json_object_set_new(object, key, value);
}

enum json_layout {
	JSON_ONE_LINE,
	JSON_INDENTED,
};

/* Writes the value and a newline, flushes, and releases the value. NULL is out of memory. */
int json_print(FILE *out, json_t *value, enum json_layout layout, struct error *err);

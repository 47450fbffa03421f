/* wait_tables.h: the results of gavial latency, as text and as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "host/results/waits.h"

struct wait_view {
	uint64_t threads; /* rows of each table */
	size_t others;	  /* entries of each list but that of the wake-ups */
	bool histograms;
};

/* Both need waits_sort() first. */
void wait_tables_print(const struct waits *w, const struct wait_view *view, FILE *out);
json_t *wait_tables_json(const struct waits *w);

/* Appends what a person calls it, such as "hog 812 (real-time 90)" or "softirq NET_RX". */
void wait_describe_holder(struct buffer *out, const struct holder *holder);

/* span_match.h: what a span's beginning and end must share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "support/error.h"

#define SPAN_MATCH_MAX_FIELDS 3
#define SPAN_MATCH_NAME_BYTES 128

struct span_match {
	bool by_cpu;
	bool by_thread;
	size_t field_count;
	/* Fields' names. One of a pair may be "@tid". */
	struct {
		char begin[SPAN_MATCH_NAME_BYTES];
		char end[SPAN_MATCH_NAME_BYTES];
	} fields[SPAN_MATCH_MAX_FIELDS];
};

/* NULL stands for "cpu". */
int span_match_read(struct span_match *out, const char *list, struct error *err);

/* choice.h: what the user wants of a capture: which counters, what time range, and what bins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "host/stream/stream.h"
#include "support/array.h"
#include "support/log.h"

#define CHOICE_NO_END UINT64_MAX

struct choice {
	ARRAY(char *) patterns; /* names or globs, of counters or labels; none means all */
	uint64_t from_ns;
	uint64_t to_ns;	   /* not included */
	uint64_t bin_ns;   /* 0 leaves values as they were recorded */
	bool keeps_inputs; /* of formulas, whatever the patterns say */
};

/* Adds the patterns of a comma list. */
int choice_add(struct choice *c, const char *list, struct error *err);

/* Fails, with a suggestion, if a pattern names no counter of the capture. */
int choice_check(const struct choice *c, const struct stream *stream, struct error *err);

/* Warns of each pattern that names a counter but none of its series, as a misspelt group does. */
void choice_warn_if_empty(const struct choice *c, const struct stream *stream,
			  const struct log *log);

bool choice_includes(const struct choice *c, const struct stream_series *series);
void choice_free(struct choice *c);

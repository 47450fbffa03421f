/* trigger_mark.h: the fact that marks the moment for which a snapshot was taken. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/buffer.h"

#define FACT_TRIGGER "trigger" /* "TIME_NS CAUSE\nWORDS"; one for each firing, before the data */

#define CAUSE_SIGNAL "signal"
#define CAUSE_CRASH "crash"

struct trigger_mark {
	uint64_t time_ns;
	const char *cause; /* a counter, CAUSE_SIGNAL or CAUSE_CRASH */
	const char *words;
};

void trigger_mark_write(const struct trigger_mark *mark, struct buffer *out);

/* Cuts the text up, and points into it. */
bool trigger_mark_read(struct trigger_mark *mark, char *text);

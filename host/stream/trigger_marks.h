/* trigger_marks.h: keeps a snapshot's triggers for stream_triggers(), and makes a series of them.
 */
#pragma once

#include "protocol/trigger_mark.h"
#include "support/array.h"

/* A made-up counter, grouped by cause, so that every export shows the marks. */
#define TRIGGERS_COUNTER "Capture_triggers"

/* All zero to start; free(list.items) releases it. */
struct trigger_marks {
	ARRAY(struct trigger_mark) list; /* in time order */
	size_t released;
};

struct dispatcher;
struct stream;

/* All of them, whatever the narrowing. Valid until the next step. */
size_t stream_triggers(const struct stream *s, const struct trigger_mark **marks);

/* Takes the text of FACT_TRIGGER. */
void trigger_marks_add(struct dispatcher *o, const char *text);

/* Passes on a sample for each mark before time_ns. */
void trigger_marks_release(struct dispatcher *o, uint64_t time_ns);

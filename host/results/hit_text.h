/* hit_text.h: a logged record, for people and as JSON. */
#pragma once

#include <jansson.h>

#include "host/stream/stream.h"
#include "support/buffer.h"

#define UNKNOWN_TASK "<...>"
#define IDLE_TASK "<idle>"

/* The name of the hit's thread at that time. Other people's text; never NULL. */
const char *hit_task(const struct stream *s, const struct hit *hit);

/* Appends what a counter logs: "group:event", or the function that it probes. */
void hit_add_source(struct buffer *out, const struct counter *counter);

/* Appends one printable line, without a newline: task, thread id, CPU, time, event and fields. */
void hit_add_line(struct buffer *out, struct stream *s, const struct hit *hit, bool raw);

/* {"time_ns", "cpu", "task", "pid", "tid", "event", "text", "fields": {...}} */
json_t *hit_json(struct stream *s, const struct hit *hit);

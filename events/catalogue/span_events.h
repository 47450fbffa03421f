/* span_events.h: the further events of a span, as `span_also` and `span_cancel` list them. */
#pragma once

#include "events/catalogue/span_match.h"

#define SPAN_EVENTS_MAX 4
#define SPAN_EVENT_MAX_ALIASES 8

/* "group/event FIELD=OTHER ... if FILTER" */
struct span_event {
	char tracepoint[SPAN_MATCH_NAME_BYTES];
	const char *filter; /* within the list, and not terminated; or NULL */
	size_t filter_length;
	size_t alias_count;
	struct {
		char field[SPAN_MATCH_NAME_BYTES];
		char other[SPAN_MATCH_NAME_BYTES];
	} aliases[SPAN_EVENT_MAX_ALIASES];
};

/* Takes the next event from a list with semicolons. Returns 1, or 0 at the end or for NULL. */
int span_event_read(struct span_event *out, const char **list, struct error *err);

/* What this event calls a field of the span's `tracepoint`. */
const char *span_event_field(const struct span_event *event, const char *field);

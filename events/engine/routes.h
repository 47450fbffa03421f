/* routes.h: the taps that read one channel, and the tables that find them for a record. */
#pragma once

#include "events/meters/meter.h"
#include "support/map.h"

struct tap_range {
	const struct tap *const *taps;
	size_t count;
	size_t presummed; /* the event's place in `presummed`, plus one; or 0 */
};

/* Set channel.index and channel.form, and zero the rest. */
struct routes {
	struct channel channel;
	bool exclusive;
	ARRAY(struct channel_event) events;
	ARRAY(const struct tap *) taps; /* after routes_build(), in order of event id */
	ARRAY(struct meter *) meters;
	ARRAY(const struct channel_event *) presummed; /* see presum.h */

	uint32_t first_id;
	uint32_t id_count;
	struct tap_range *by_id;
	struct map by_name; /* text: the hash of an event's name, to its id */
	struct tap_range every_line;
};

/* Whether the tap could join: the channel does not have its tracepoint under another filter. */
bool routes_accept(const struct routes *r, const struct tap *tap);

/* These return false if memory runs out. */
bool routes_add(struct routes *r, const struct tap *tap);
bool routes_build(struct routes *r);

void routes_free(struct routes *r);

/* The field's place in the event's `summed`; summed_count if it has none. */
size_t routes_sum_index(const struct channel_event *event, const struct field *field);

static inline struct tap_range routes_of_id(const struct routes *r, uint32_t event_id)
{
	uint32_t index = event_id - r->first_id;
	return index < r->id_count ? r->by_id[index] : (struct tap_range){ 0 };
}

/* The taps of the event that a line of text names. */
struct tap_range routes_of_line(const struct routes *r, const char *text, size_t length);

/* routes.h: the subscriptions that read one channel, and the tables that find them for a record. */
#pragma once

#include "events/engine/engine.h"
#include "events/meters/meter.h"
#include "support/string_map.h"

/* The keys of sums lie within so many bytes of a record. */
#define ROUTES_KEYS_END 128

struct subscription_range {
	const struct subscription *const *subscriptions;
	size_t count;
	size_t presummed; /* the event's place in `presummed`, plus one; or 0 */
};

/* Set channel.index and channel.form, and zero the rest. */
struct routes {
	struct channel channel;
	bool exclusive;
	ARRAY(struct channel_event) events;
	ARRAY(const struct subscription *) subscriptions; /* routes_build() sorts by event id */
	ARRAY(struct meter *) meters;
	ARRAY(const struct channel_event *) presummed; /* see presum.h */

	uint32_t first_id;
	uint32_t id_count;
	struct subscription_range *by_id;
	struct string_map by_name; /* text: an event's name, to its id */
	struct subscription_range every_line;
};

/* Whether the subscription could join: its tracepoint is not here under another filter. */
bool routes_accept(const struct routes *r, const struct subscription *subscription);

/* These return false if memory runs out. */
bool routes_add(struct routes *r, const struct subscription *subscription);
bool routes_build(struct routes *r);

void routes_free(struct routes *r);

/* The field's place in the event's `summed`; summed_count if it has none. */
size_t routes_sum_index(const struct channel_event *event, const struct field *field);

static inline struct subscription_range routes_of_id(const struct routes *r, uint32_t event_id)
{
	uint32_t index = event_id - r->first_id;
	return index < r->id_count ? r->by_id[index] : (struct subscription_range){ 0 };
}

/* The subscriptions of the event that a line of text names. */
struct subscription_range routes_of_line(const struct routes *r, const char *text, size_t length);

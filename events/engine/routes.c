#include "events/engine/routes.h"

#include <stdlib.h>

#include "events/text/trace_line.h"
#include "support/text.h"

static struct channel_event *event_of(const struct routes *r, const struct format *format)
{
	for (size_t i = 0; i < r->events.count; i++)
		if (r->events.items[i].format == format)
			return &r->events.items[i];
	return NULL;
}

/* A line of text names its event, but not the event's group. */
static bool has_namesake(const struct routes *r, const struct format *format)
{
	for (size_t i = 0; format && i < r->events.count; i++)
		if (strcmp(r->events.items[i].format->event, format->event) == 0)
			return true;
	return false;
}

bool routes_accept(const struct routes *r, const struct subscription *subscription)
{
	const struct channel_event *event = event_of(r, subscription->format);
	if (event)
		return text_equal(event->filter, subscription->filter);
	return r->channel.form != CHANNEL_TEXT || !has_namesake(r, subscription->format);
}

size_t routes_sum_index(const struct channel_event *event, const struct field *field)
{
	size_t i = 0;
	while (i < event->summed_count && event->summed[i] != field)
		i++;
	return i;
}

/* False if the list is full. The field may be NULL. */
static bool add_field(const struct field **list, size_t *count, size_t most,
		      const struct field *field)
{
	for (size_t i = 0; i < *count; i++)
		if (list[i] == field)
			return true;
	if (field && *count == most)
		return false;
	if (field)
		list[(*count)++] = field;
	return true;
}

static bool add_keys(struct channel_event *event, const struct keys *keys)
{
	for (size_t i = 0; keys && i < keys->count; i++) {
		const struct field *field = keys->items[i].field;
		if (keys->items[i].kind != KEY_FIELD || field->type != FIELD_INTEGER ||
		    field->size > sizeof(int64_t) ||
		    field->offset > ROUTES_KEYS_END - sizeof(int64_t) ||
		    !add_field(event->keys, &event->key_count, EVENT_MAX_KEYS, field))
			return false;
	}
	return true;
}

static void add_needs(struct channel_event *event, const struct subscription *subscription)
{
	event->needs_fields |= subscription->needs_fields;
	event->logged |= subscription->logs;
	event->by_thread |= subscription->meter->counter->per_thread;
	if (!subscription->summable || !add_keys(event, subscription->keys) ||
	    !add_field(event->summed, &event->summed_count, EVENT_MAX_SUMS,
		       subscription->fields[0]))
		event->needs_records = true;
}

static bool add_event(struct routes *r, const struct subscription *subscription)
{
	struct channel_event *event = event_of(r, subscription->format);
	if (!event) {
		struct channel_event added = { .format = subscription->format,
					       .filter = subscription->filter,
					       .counter = subscription->meter->counter };
		if (!array_push(&r->events, added))
			return false;
		event = &r->events.items[r->events.count - 1];
	}
	add_needs(event, subscription);
	return true;
}

bool routes_add(struct routes *r, const struct subscription *subscription)
{
	if (subscription->format && !add_event(r, subscription))
		return false;
	r->channel.events = r->events.items;
	r->channel.event_count = r->events.count;

	/* A meter's subscriptions are added together. */
	bool known = r->meters.count && r->meters.items[r->meters.count - 1] == subscription->meter;
	return (known || array_push(&r->meters, subscription->meter)) &&
	       array_push(&r->subscriptions, subscription);
}

static int64_t id_of(const struct subscription *subscription)
{
	return subscription->format ? (int64_t)subscription->format->id : -1;
}

/* Stable, since a meter relies on the order of its subscriptions for one event. */
static void sort_subscriptions(struct routes *r)
{
	const struct subscription **subscriptions = r->subscriptions.items;
	for (size_t i = 1; i < r->subscriptions.count; i++) {
		const struct subscription *subscription = subscriptions[i];
		size_t j = i;
		for (; j > 0 && id_of(subscriptions[j - 1]) > id_of(subscription); j--)
			subscriptions[j] = subscriptions[j - 1];
		subscriptions[j] = subscription;
	}
}

static bool choose_presummed(struct routes *r)
{
	for (size_t i = 0; i < r->events.count; i++) {
		const struct channel_event *event = &r->events.items[i];
		struct subscription_range *range = &r->by_id[event->format->id - r->first_id];
		if (event->needs_records || event->by_thread || event->key_count ||
		    range->count < 2)
			continue;
		if (!array_push(&r->presummed, event))
			return false;
		range->presummed = r->presummed.count;
	}
	return true;
}

bool routes_build(struct routes *r)
{
	sort_subscriptions(r);

	const struct subscription **subscriptions = r->subscriptions.items;
	size_t i = 0;
	while (i < r->subscriptions.count && !subscriptions[i]->format)
		i++;
	r->every_line = (struct subscription_range){ .subscriptions = subscriptions, .count = i };
	if (i == r->subscriptions.count)
		return true;

	r->first_id = subscriptions[i]->format->id;
	uint32_t id_count = subscriptions[r->subscriptions.count - 1]->format->id - r->first_id + 1;
	r->by_id = calloc(id_count, sizeof(*r->by_id));
	if (!r->by_id)
		return false;
	r->id_count = id_count;

	for (; i < r->subscriptions.count; i++) {
		const struct format *format = subscriptions[i]->format;
		struct subscription_range *range = &r->by_id[format->id - r->first_id];
		if (range->count++)
			continue;
		range->subscriptions = &subscriptions[i];
		if (!string_map_put(&r->by_name, format->event, format->id))
			return false;
	}
	return choose_presummed(r);
}

void routes_free(struct routes *r)
{
	free(r->events.items);
	free(r->subscriptions.items);
	free(r->meters.items);
	free(r->presummed.items);
	free(r->by_id);
	string_map_free(&r->by_name);
}

struct subscription_range routes_of_line(const struct routes *r, const char *text, size_t length)
{
	char name[TRACE_EVENT_NAME_BYTES];
	size_t name_length = trace_line_event(text, length, name);
	const struct string_entry *id = string_map_find_bytes(&r->by_name, name, name_length);
	return id ? routes_of_id(r, (uint32_t)id->value) : (struct subscription_range){ 0 };
}

#include "events/routes.h"

#include <stdlib.h>

#include "events/trace_line.h"
#include "support/text.h"

static struct channel_event *event_of(const struct routes *r, const struct format *format)
{
	for (size_t i = 0; i < r->events.count; i++)
		if (r->events.items[i].format == format)
			return &r->events.items[i];
	return NULL;
}

bool routes_accept(const struct routes *r, const struct tap *tap)
{
	const struct channel_event *event = event_of(r, tap->format);
	return !event || text_equal(event->filter, tap->filter);
}

size_t routes_sum_index(const struct channel_event *event, const struct field *field)
{
	size_t i = 0;
	while (i < event->summed_count && event->summed[i] != field)
		i++;
	return i;
}

static void add_needs(struct channel_event *event, const struct tap *tap)
{
	const struct field *field = tap->fields[0];
	event->needs_fields |= tap->needs_fields;
	event->logged |= tap->logs;
	event->needs_records |= !tap->summable;
	if (!tap->summable || !field || routes_sum_index(event, field) < event->summed_count)
		return;

	if (event->summed_count < EVENT_MAX_SUMS)
		event->summed[event->summed_count++] = field;
	else
		event->needs_records = true;
}

static bool add_event(struct routes *r, const struct tap *tap)
{
	struct channel_event *event = event_of(r, tap->format);
	if (!event) {
		struct channel_event added = { .format = tap->format,
					       .filter = tap->filter,
					       .counter = tap->meter->counter };
		if (!array_push(&r->events, added))
			return false;
		event = &r->events.items[r->events.count - 1];
	}
	add_needs(event, tap);
	return true;
}

bool routes_add(struct routes *r, const struct tap *tap)
{
	if (tap->format && !add_event(r, tap))
		return false;
	r->channel.events = r->events.items;
	r->channel.event_count = r->events.count;

	/* A meter's taps are added together. */
	bool known = r->meters.count && r->meters.items[r->meters.count - 1] == tap->meter;
	return (known || array_push(&r->meters, tap->meter)) && array_push(&r->taps, tap);
}

static int64_t id_of(const struct tap *tap)
{
	return tap->format ? (int64_t)tap->format->id : -1;
}

/* Stable, since a meter relies on the order of its taps for one event. */
static void sort_taps(struct routes *r)
{
	const struct tap **taps = r->taps.items;
	for (size_t i = 1; i < r->taps.count; i++) {
		const struct tap *tap = taps[i];
		size_t j = i;
		for (; j > 0 && id_of(taps[j - 1]) > id_of(tap); j--)
			taps[j] = taps[j - 1];
		taps[j] = tap;
	}
}

static bool choose_presummed(struct routes *r)
{
	for (size_t i = 0; i < r->events.count; i++) {
		const struct channel_event *event = &r->events.items[i];
		struct tap_range *range = &r->by_id[event->format->id - r->first_id];
		if (event->needs_records || range->count < 2)
			continue;
		if (!array_push(&r->presummed, event))
			return false;
		range->presummed = r->presummed.count;
	}
	return true;
}

bool routes_build(struct routes *r)
{
	sort_taps(r);

	const struct tap **taps = r->taps.items;
	size_t i = 0;
	while (i < r->taps.count && !taps[i]->format)
		i++;
	r->every_line = (struct tap_range){ .taps = taps, .count = i };
	if (i == r->taps.count)
		return true;

	r->first_id = taps[i]->format->id;
	uint32_t id_count = taps[r->taps.count - 1]->format->id - r->first_id + 1;
	r->by_id = calloc(id_count, sizeof(*r->by_id));
	if (!r->by_id)
		return false;
	r->id_count = id_count;

	for (; i < r->taps.count; i++) {
		const struct format *format = taps[i]->format;
		struct tap_range *range = &r->by_id[format->id - r->first_id];
		if (range->count++)
			continue;
		range->taps = &taps[i];
		if (!map_put(&r->by_name, map_hash(format->event, strlen(format->event)),
			     format->id))
			return false;
	}
	return choose_presummed(r);
}

void routes_free(struct routes *r)
{
	free(r->events.items);
	free(r->taps.items);
	free(r->meters.items);
	free(r->presummed.items);
	free(r->by_id);
	map_free(&r->by_name);
}

struct tap_range routes_of_line(const struct routes *r, const char *text, size_t length)
{
	char name[TRACE_EVENT_NAME_BYTES];
	size_t name_length = trace_line_event(text, length, name);
	const uint64_t *id = map_find(&r->by_name, map_hash(name, name_length));
	return id ? routes_of_id(r, (uint32_t)*id) : (struct tap_range){ 0 };
}

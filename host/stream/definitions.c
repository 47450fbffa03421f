#include "host/stream/definitions.h"

#include <stdlib.h>
#include <string.h>

#include "host/stream/trigger_marks.h"
#include "protocol/folder.h"
#include "support/sink.h"
#include "support/text.h"

static int read_documents(struct definitions *d, const struct buffer *captured,
			  const struct buffer *events, struct error *err)
{
	int rc =
		captured_read(&d->captured, FOLDER_CAPTURED, captured->data, captured->length, err);
	if (rc == 0)
		rc = catalogue_open(&d->events, err);
	if (rc == 0)
		rc = catalogue_open(&d->complete, err);
	if (rc == 0 && events->length)
		rc = catalogue_add_text(d->events, ORIGIN_CAPTURE, FOLDER_EVENTS, events->data,
					events->length, err);
	return rc;
}

int definitions_read(struct definitions *d, const char *source, const struct buffer *captured,
		     const struct buffer *events, struct error *err)
{
	int rc = read_documents(d, captured, events, err);
	if (rc < 0) {
		error_prefix(err, "%s", source);
		return rc;
	}
	for (size_t i = 0; i < d->captured.counter_count; i++)
		if (!map_put(&d->by_key, (uint32_t)d->captured.counters[i].key, i))
			return error_no_memory(err);
	return 0;
}

void definitions_free(struct definitions *d)
{
	captured_free(&d->captured);
	catalogue_close(d->events);
	catalogue_close(d->complete);
	free(d->selected.items);
	string_map_free(&d->places);
	map_free(&d->by_key);
	arena_free(&d->arena);
	*d = (struct definitions){ 0 };
}

/* The PMU event that was placed in a slot, such as ARMv8_Cortex_A53_cnt0. */
static const struct counter *event_in_slot(const struct definitions *d, const char *id)
{
	const struct captured_counter *slot = NULL;
	for (size_t i = 0; i < d->captured.counter_count && !slot; i++)
		if (d->captured.counters[i].has_event &&
		    text_equal(d->captured.counters[i].type, id))
			slot = &d->captured.counters[i];

	const struct catalogue_category *category = slot ? catalogue_categories(d->events) : NULL;
	for (; category; category = category->next) {
		if (!category->counter_set || !text_starts_with(id, category->counter_set))
			continue;
		for (const struct catalogue_entry *e = category->entries; e; e = e->next) {
			uint64_t event;
			if (!e->replaced && e->counter.event &&
			    text_to_u64(e->counter.event, &event) && event == slot->event)
				return &e->counter;
		}
	}
	return NULL;
}

static const struct counter *make_up(struct definitions *d, const char *id)
{
	struct counter *counter = arena_alloc(&d->arena, 1, sizeof(*counter));
	if (!counter)
		return NULL;

	const struct counter *event = event_in_slot(d, id);
	bool is_lost_events = text_equal(id, LOST_EVENTS_COUNTER);
	*counter = event ? *event
			 : (struct counter){ .category = "",
					     .title = "",
					     .name = "",
					     .description = "",
					     .units = "",
					     .display = "",
					     .file = "",
					     .multiplier = 1,
					     .class = is_lost_events ? COUNTER_INCIDENT
								     : COUNTER_DELTA,
					     .per_cpu = is_lost_events };
	counter->id = arena_copy(&d->arena, id);
	if (text_equal(id, TRIGGERS_COUNTER)) {
		counter->category = counter->title = "Capture";
		counter->name = "Triggers";
		counter->description = "Firings that are marked in this snapshot";
		counter->class = COUNTER_INCIDENT;
		counter->group_by = "cause";
	}
	return counter;
}

const struct counter *definitions_select(struct definitions *d, const char *id)
{
	const struct string_entry *place = string_map_find(&d->places, id);
	if (place)
		return d->selected.items[place->value];

	const struct counter *counter = catalogue_find(d->complete, id);
	if (!counter)
		counter = catalogue_find(d->events, id);
	if (!counter)
		counter = make_up(d, id);
	if (!counter || !array_push(&d->selected, counter) ||
	    !string_map_put(&d->places, id, d->selected.count - 1))
		return NULL;
	return counter;
}

const struct counter *definitions_select_key(struct definitions *d, uint32_t key)
{
	const uint64_t *place = map_find(&d->by_key, key);
	return place ? definitions_select(d, d->captured.counters[*place].type) : NULL;
}

int definitions_add(struct definitions *d, const char *events_xml, struct error *err)
{
	int rc = catalogue_add_text(d->complete, ORIGIN_CAPTURE, "the counters' definitions",
				    events_xml, strlen(events_xml), err);
	for (const struct counter *c = NULL; rc == 0 && (c = catalogue_next(d->complete, c));)
		if (!definitions_select(d, c->id))
			rc = error_no_memory(err);
	return rc;
}

/* Both daemons pass on an attribute that they do not know. Arm's leaves events to the host. */
const char *definitions_ignored_attribute(const struct definitions *d,
					  const struct counter *counter)
{
	const char *build = d->captured.build_id;
	bool is_arms = build && *build && !text_starts_with(build, "gavial-");
	if (is_arms ? counter->source != COUNTER_FILE : !text_equal(build, "gavial-0.1.0"))
		return NULL;
	return counter->difference    ? "difference"
	       : counter->residency   ? "residency"
	       : counter->in_flight   ? "in_flight"
	       : counter->level_down  ? "level_down"
	       : counter->cpu_field   ? "cpu_field"
	       : counter->span_also   ? "span_also"
	       : counter->span_cancel ? "span_cancel"
	       : counter->histogram   ? "histogram"
				      : NULL;
}

#include "daemon/inventory/events_xml.h"

#include "daemon/inventory/names.h"
#include "events/formulas/formula.h"
#include "support/sink.h"
#include "support/text.h"

/* How one `event` element differs from its entry. */
struct wording {
	const char *id;
	const char *group; /* or NULL */
	bool with_evaluation;
	const char *unavailable; /* or NULL */
};

static bool is_written_apart(const char *attribute)
{
	return text_equal(attribute, "counter") || text_equal(attribute, "title") ||
	       text_equal(attribute, "name") || text_equal(attribute, ATTRIBUTE_UNAVAILABLE);
}

static void put_event(struct xml_writer *w, const struct counter *counter, const struct wording *as)
{
	/* Streamline cannot show an entry without a title and a name. */
	const char *name = *counter->name ? counter->name : counter->id;
	xml_open(w, "event");
	if (*as->id)
		xml_put(w, "counter", as->id);
	xml_put(w, "title", *counter->title ? counter->title : counter->category);
	if (as->group)
		xml_putf(w, "name", "%s (%s)", name, as->group);
	else
		xml_put(w, "name", name);

	const struct xml_element *e = catalogue_entry_of(counter)->element;
	/* Without its formula, a derived_ counter is a level in fixed point. */
	bool is_fixed_point = counter->formula && !as->with_evaluation;
	if (is_fixed_point)
		xml_put(w, "multiplier", FORMULA_PLAIN_MULTIPLIER);
	for (size_t i = 0; i < e->attribute_count; i++) {
		const struct xml_attribute *a = &e->attributes[i];
		if (!is_written_apart(a->name) &&
		    !(is_fixed_point && text_equal(a->name, "multiplier")) &&
		    (as->with_evaluation || !catalogue_is_evaluation(a->name)))
			xml_put(w, a->name, a->value);
	}
	xml_put(w, ATTRIBUTE_UNAVAILABLE, as->unavailable);
	xml_close(w, "event");
}

/* A host that saw how a counter is evaluated might evaluate it too, and count twice. */
static bool host_may_evaluate(const struct inventory *inv, const struct counter *counter)
{
	if (counter->source != COUNTER_TRACE)
		return counter->source == COUNTER_FILE;
	return inv->config.forward_raw && tracing_is_forwardable(counter);
}

static void put_plain(void *argument, const struct catalogue_entry *entry, struct xml_writer *w)
{
	struct inventory *inv = argument;
	const struct counter *counter = &entry->counter;
	/* Streamline would take an entry with no name for a PMU event. */
	if (!names_is_listed(inv, counter) || (counter->fault && !*counter->id))
		return;

	struct wording as = { .id = names_served(inv, counter),
			      .with_evaluation = host_may_evaluate(inv, counter) };
	const struct entry_status *status =
		counter_is_grouped(counter) ? status_of(inv, counter) : NULL;
	if (!status || !status->group_count)
		put_event(w, counter, &as);
	for (size_t i = 0; status && i < status->group_count; i++) {
		as.id = status->groups[i].id;
		as.group = status->groups[i].group;
		put_event(w, counter, &as);
	}
}

static void put_extended(void *argument, const struct catalogue_entry *entry, struct xml_writer *w)
{
	struct inventory *inv = argument;
	const struct counter *counter = &entry->counter;
	if (names_is_listed(inv, counter))
		put_event(w, counter,
			  &(struct wording){ .id = names_served(inv, counter),
					     .with_evaluation = true,
					     .unavailable = status_of(inv, counter)->reason });
}

int inventory_events_xml(struct inventory *inv, enum inventory_client client, struct buffer *out,
			 struct error *err)
{
	struct xml_writer w = { .out = out };
	catalogue_write(inv->catalogue, &w, client == CLIENT_PLAIN ? put_plain : put_extended, inv);
	return inventory_result(inv, out, err);
}

/* Writes nothing for a counter of another category. */
static void put_definition(struct xml_writer *w, const struct counter *counter,
			   const struct catalogue_category *category)
{
	if (catalogue_entry_of(counter)->category == category)
		put_event(w, counter,
			  &(struct wording){ .id = counter->id, .with_evaluation = true });
}

static bool has_selected(const struct selection *selection,
			 const struct catalogue_category *category)
{
	for (size_t i = 0; i < selection->count; i++)
		if (catalogue_entry_of(selection->items[i].counter)->category == category)
			return true;
	return false;
}

void events_xml_definitions(struct inventory *inv, const struct selection *selection,
			    struct buffer *out)
{
	const struct counter *lost = catalogue_find(inv->catalogue, LOST_EVENTS_COUNTER);
	const struct catalogue_category *lost_in = lost ? catalogue_entry_of(lost)->category : NULL;
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "events");
	for (const struct catalogue_category *category = catalogue_categories(inv->catalogue);
	     category; category = category->next) {
		if (category != lost_in && !has_selected(selection, category))
			continue;
		catalogue_open_category(category, &w);
		for (size_t i = 0; i < selection->count; i++)
			put_definition(&w, selection->items[i].counter, category);
		if (lost)
			put_definition(&w, lost, category);
		xml_close(&w, "category");
	}
	xml_close(&w, "events");
}

/* selection.c: makes the selection of a capture, and the captured XML that describes it. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "daemon/inventory/defaults.h"
#include "daemon/inventory/events_xml.h"
#include "daemon/inventory/names.h"
#include "daemon/inventory/picks.h"
#include "events/catalogue/bound.h"
#include "protocol/documents/captured.h"
#include "protocol/wire.h"
#include "support/sink.h"

#define DROPPED_LOG_LIMIT 10

struct full_selection {
	struct selection selection;
	const struct xml_element *templates; /* the root of the configuration, or NULL */
};

struct dropped {
	size_t count;
	bool is_error;
};

/* A configuration is often made for many boards, so only the first few are worth a warning. */
static int add_choice(struct picks *p, const struct configured *choice, struct dropped *dropped,
		      struct error *err)
{
	struct error cause;
	int rc = picks_add(p, choice, &cause);
	if (rc == 0)
		return 0;

	bool shown = dropped->count++ < DROPPED_LOG_LIMIT;
	if (rc == -ENOENT && shown)
		picks_suggest(p, choice->counter, &cause);
	if (dropped->is_error || rc == -ENOMEM)
		return error_set(err, -rc, "%s", cause.text);
	log_write(p->inv->config.env.log, shown ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
		  "left out of the capture: %s", cause.text);
	return 0;
}

static int add_choices(struct picks *p, const struct configuration *c, bool required,
		       struct error *err)
{
	struct dropped dropped = { .is_error = required };
	int rc = 0;
	for (int any_slot = 0; c && any_slot <= 1; any_slot++)
		for (size_t i = 0; i < c->counters.count && rc == 0; i++)
			if (picks_takes_any_slot(p, &c->counters.items[i]) == any_slot)
				rc = add_choice(p, &c->counters.items[i], &dropped, err);
	if (dropped.count > DROPPED_LOG_LIMIT)
		log_warn(p->inv->config.env.log,
			 "left out of the capture: %zu more counters, which --debug names",
			 dropped.count - DROPPED_LOG_LIMIT);
	return rc;
}

static int add_defaults(struct picks *p, struct error *err)
{
	struct configuration defaults = { 0 };
	int rc = defaults_choose(p->inv, &defaults, err);
	if (rc == 0)
		rc = add_choices(p, &defaults, false, err);
	configuration_free(&defaults);
	return rc;
}

/* The selection outlives the configuration, so it needs a copy of the templates. */
static int copy_templates(struct inventory *inv, struct full_selection *full,
			  const struct configuration *c, struct error *err)
{
	if (!c || !c->root || !xml_find(c->root->children, "template"))
		return 0;

	struct buffer text = { 0 };
	xml_put_element(&(struct xml_writer){ .out = &text }, c->root);
	int rc = text.failed ? error_no_memory(err)
			     : xml_parse(&full->templates, &inv->arena, "templates", text.data,
					 text.length, err);
	buffer_free(&text);
	return rc;
}

static int finish(struct picks *p, struct full_selection *full, struct error *err)
{
	struct inventory *inv = p->inv;
	struct selection *s = &full->selection;
	s->items = arena_copy_items(&inv->arena, p->items.items, p->items.count, sizeof(*s->items));
	s->count = s->items ? p->items.count : 0;
	s->lost_events_key = KEY_FIRST_COUNTER;

	struct buffer definitions = { 0 };
	events_xml_definitions(inv, s, &definitions);
	s->definitions = arena_copy(&inv->arena, buffer_text(&definitions));
	int rc = inventory_result(inv, &definitions, err);
	buffer_free(&definitions);
	return rc;
}

int inventory_select(struct inventory *inv, const struct configuration *required,
		     const struct configuration *wanted, const struct selection **out,
		     struct error *err)
{
	struct full_selection *full = arena_alloc(&inv->arena, 1, sizeof(*full));
	if (!full)
		return error_no_memory(err);

	struct picks p = { .inv = inv, .next_key = KEY_FIRST_COUNTER + 2 };
	int rc = required || wanted ? add_choices(&p, required, true, err) : add_defaults(&p, err);
	if (rc == 0)
		rc = add_choices(&p, wanted, false, err);
	if (rc == 0)
		rc = picks_add_inputs(&p, err);
	if (rc == 0)
		rc = copy_templates(inv, full, wanted, err);
	if (rc == 0)
		rc = finish(&p, full, err);
	picks_free(&p);
	tracing_checks_done(inv->config.env.tracing);
	if (rc == 0)
		*out = &full->selection;
	return rc;
}

int inventory_list_triggered(struct inventory *inv, struct configuration *out, struct error *err)
{
	int rc = 0;
	for (const struct counter *c = NULL; rc == 0 && (c = catalogue_next(inv->catalogue, c));)
		if (catalogue_attribute(c, trigger_attribute(false)) ||
		    catalogue_attribute(c, trigger_attribute(true)))
			rc = configuration_add(out, &(struct configured){ .counter = c->id }, err);
	return rc;
}

const struct counter *inventory_lost_events(const struct inventory *inv)
{
	return catalogue_find(inv->catalogue, LOST_EVENTS_COUNTER);
}

typedef ARRAY(struct captured_counter) captured_list;

static void list_item(struct inventory *inv, const struct selected *item, captured_list *list)
{
	struct captured_counter counter = { item->key, names_served(inv, item->counter),
					    item->has_event, item->event, item->count };
	bool shares_name = counter.type != item->counter->id;
	if (item->key && (!shares_name || names_is_listed(inv, item->counter)))
		inv->arena.failed |= !array_push(list, counter);

	for (size_t i = 0; i < item->group_count; i++) {
		counter.key = item->groups[i].key;
		counter.type = status_of(inv, item->counter)->groups[i].id;
		if (counter.key)
			inv->arena.failed |= !array_push(list, counter);
	}
}

static int compare_types(const void *a, const void *b)
{
	return strcmp(((const struct captured_counter *)a)->type,
		      ((const struct captured_counter *)b)->type);
}

int inventory_captured_xml(struct inventory *inv, const struct selection *selection,
			   const struct settings *settings, bool local_capture, struct buffer *out,
			   struct error *err)
{
	captured_list list = { 0 };
	struct captured_counter lost = { .key = selection->lost_events_key,
					 .type = LOST_EVENTS_COUNTER };
	if (!array_push(&list, lost))
		return error_no_memory(err);
	for (size_t i = 0; i < selection->count; i++)
		list_item(inv, &selection->items[i], &list);
	qsort(list.items, list.count, sizeof(*list.items), compare_types);

	const struct machine *machine = inv->config.env.machine;
	const struct captured captured = {
		.protocol = protocol_number(settings->protocol, settings->announced),
		.is_published = settings->protocol == WIRE_PROTOCOL_PUBLISHED,
		.call_stacks = settings->call_stacks,
		.created_s = local_capture ? (uint64_t)time(NULL) : 0,
		.build_id = "gavial-" GAVIAL_VERSION,
		.process_name = settings->target.wait_process,
		.target_name = machine->name,
		.sample_rate_hz = settings->sample_rate_hz,
		.cores = machine->cpu_count,
		.cpuid = machine->cpuid,
		.supports_live = !settings->one_shot_bytes,
		.local_capture = local_capture,
		.off_cpu = settings->off_cpu,
		.counters = list.items,
		.counter_count = list.count,
		.templates = ((const struct full_selection *)selection)->templates,
	};
	captured_write(&captured, out);
	free(list.items);
	return inventory_result(inv, out, err);
}

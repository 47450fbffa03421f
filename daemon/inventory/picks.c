#include "daemon/inventory/picks.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/inventory/names.h"
#include "daemon/inventory/warnings.h"
#include "support/expression.h"
#include "support/sink.h"
#include "support/text.h"

#define ALL_GROUPS SIZE_MAX

static int32_t take_key(struct picks *p)
{
	int32_t key = p->next_key;
	p->next_key += 2;
	return key;
}

static int refuse(struct picks *p, const struct counter *counter, struct error *err)
{
	return error_set(err, EINVAL, "the counter %s cannot be used: %s", counter->id,
			 warnings_locate(p->inv, counter, status_of(p->inv, counter)->reason));
}

static int push(struct picks *p, struct map *index, uint64_t key, const struct selected *item,
		struct group_key *groups, struct error *err)
{
	if (!map_put(index, key, p->items.count) || !array_push(&p->items, *item) ||
	    !array_push(&p->group_keys, groups))
		return error_no_memory(err);
	return 0;
}

/* shared_key is 0 for a counter that is to have a key of its own. */
static int push_counter(struct picks *p, const struct counter *counter,
			const struct configured *choice, int32_t shared_key, struct error *err)
{
	const struct entry_status *status = status_of(p->inv, counter);
	struct selected item = { .counter = counter, .group_count = status->group_count };
	if (counter->source == COUNTER_SYSTEM) {
		item.has_event = counter->event && xml_parse_hex(counter->event, &item.event);
		item.count = choice->count;
	}

	struct group_key *groups = NULL;
	if (status->group_count) {
		groups = arena_alloc(&p->inv->arena, status->group_count, sizeof(*groups));
		if (!groups)
			return error_no_memory(err);
		for (size_t i = 0; i < status->group_count; i++)
			groups[i].group = status->groups[i].group;
	} else {
		item.key = shared_key ? shared_key : take_key(p);
	}
	item.groups = groups;
	return push(p, &p->by_entry, catalogue_entry_of(counter)->index, &item, groups, err);
}

static const uint64_t *find_item(const struct picks *p, const struct counter *counter)
{
	return map_find(&p->by_entry, catalogue_entry_of(counter)->index);
}

static int add_counter(struct picks *p, const struct counter *counter, size_t group,
		       const struct configured *choice, struct error *err)
{
	if (!is_usable(p->inv, counter))
		return refuse(p, counter, err);
	const uint64_t *found = find_item(p, counter);
	size_t index = found ? (size_t)*found : p->items.count;
	int rc = found ? 0 : push_counter(p, counter, choice, 0, err);
	if (rc < 0)
		return rc;

	struct group_key *groups = p->group_keys.items[index];
	for (size_t i = 0; i < p->items.items[index].group_count; i++)
		if (!groups[i].key && (group == ALL_GROUPS || group == i))
			groups[i].key = take_key(p);
	return 0;
}

/* One of the old names, which stand for a counter of each cluster. */
static int add_all_clusters(struct picks *p, const char *suffix, const struct configured *choice,
			    struct error *err)
{
	int32_t shared_key = 0;
	bool any = false;
	int refusal = error_set(err, ENOENT, "there is no counter called %s", choice->counter);
	for (unsigned cluster = 0; cluster < p->inv->config.env.machine->cluster_count; cluster++) {
		const struct counter *counter = names_in_cluster(p->inv, cluster, suffix);
		if (!counter || !is_usable(p->inv, counter)) {
			refusal = counter ? refuse(p, counter, err) : refusal;
			continue;
		}
		any = true;
		if (find_item(p, counter))
			continue;
		if (!shared_key && names_served(p->inv, counter) != counter->id)
			shared_key = take_key(p);
		int rc = push_counter(p, counter, choice, shared_key, err);
		if (rc < 0)
			return rc;
	}
	return any ? 0 : refusal;
}

static uint64_t slot_key(const struct catalogue_set *set, unsigned slot)
{
	return (uint64_t)(uintptr_t)set * CATALOGUE_LIMIT_SLOTS + slot;
}

/* A PMU has more events than the catalogue lists, so any number is taken. */
static int add_slot(struct picks *p, const struct catalogue_set *set, unsigned slot,
		    const struct configured *choice, struct error *err)
{
	const struct set_status *status = status_of_set(p->inv, set);
	const struct catalogue_category *category = names_category_of(p->inv, set);
	if (slot == UINT_MAX)
		for (slot = 0;
		     slot < status->usable_slots && map_find(&p->by_slot, slot_key(set, slot));)
			slot++;
	if (slot >= status->usable_slots || !category)
		return error_set(err, EINVAL, "the counter %s cannot be used: %s", choice->counter,
				 category ? status->first_unusable.reason
					  : "no category lists its events");
	if (!choice->has_event)
		return error_set(err, EINVAL,
				 "the counter %s needs an event number, as in %s:0x08; "
				 "gatord --print counters lists them",
				 choice->counter, choice->counter);
	if (map_find(&p->by_slot, slot_key(set, slot)))
		return 0;

	const char *name = arena_printf(&p->inv->arena, "%s%u", set->name, slot);
	const struct catalogue_entry *listed = names_find_event(category, choice->event);
	struct selected item = { .counter = catalogue_make_slot(category, listed, name,
								choice->event, &p->inv->arena),
				 .key = take_key(p),
				 .has_event = true,
				 .event = choice->event,
				 .count = choice->count };
	if (!item.counter)
		return error_no_memory(err);
	return push(p, &p->by_slot, slot_key(set, slot), &item, NULL, err);
}

bool picks_takes_any_slot(const struct picks *p, const struct configured *choice)
{
	const struct machine *machine = p->inv->config.env.machine;
	unsigned slot;
	bool found = names_find_slot(p->inv, choice->counter, &slot);
	for (unsigned i = 0; i < machine->cluster_count && !found; i++) {
		const char *name =
			names_current(&machine->clusters[i], choice->counter, &p->inv->arena);
		found = name && names_find_slot(p->inv, name, &slot);
	}
	return choice->has_event && found && slot == UINT_MAX;
}

static int add_named(struct picks *p, const struct configured *choice, struct error *err)
{
	const char *name = choice->counter;
	if (strcasecmp(name, LOST_EVENTS_COUNTER) == 0)
		return 0;

	const struct counter *counter = catalogue_find(p->inv->catalogue, name);
	const char *suffix = names_cluster_suffix(counter ? names_served(p->inv, counter) : name);
	if (suffix)
		return add_all_clusters(p, suffix, choice, err);
	if (counter)
		return add_counter(p, counter, ALL_GROUPS, choice, err);

	unsigned slot;
	const struct catalogue_set *set = names_find_slot(p->inv, name, &slot);
	if (set)
		return add_slot(p, set, slot, choice, err);

	size_t group;
	counter = names_find_group(p->inv, name, &group);
	if (counter && (group != SIZE_MAX || !is_usable(p->inv, counter)))
		return add_counter(p, counter, group, choice, err);
	return error_set(err, ENOENT, "there is no counter called %s", name);
}

/* A former id stands for every cluster that had it, as "Other" did for all unknown cores. */
int picks_add(struct picks *p, const struct configured *choice, struct error *err)
{
	const struct machine *machine = p->inv->config.env.machine;
	int rc = add_named(p, choice, err);
	bool is_defined = rc != -ENOENT;

	for (unsigned i = 0; i < machine->cluster_count && (rc == 0 || rc == -ENOENT); i++) {
		struct configured current = *choice;
		current.counter =
			names_current(&machine->clusters[i], choice->counter, &p->inv->arena);
		if (!current.counter || (is_defined && machine_alias(machine, i)))
			continue;

		struct error cause;
		int result = add_named(p, &current, &cause);
		if (result != -ENOENT)
			rc = result ? error_set(err, -result, "%s", cause.text) : 0;
	}
	return rc;
}

int picks_add_inputs(struct picks *p, struct error *err)
{
	int rc = 0;
	for (size_t i = 0; rc == 0 && i < p->items.count; i++) {
		const char *formula = p->items.items[i].counter->formula;
		struct expression e = { 0 };
		rc = formula ? expression_parse(&e, formula, NULL, err) : 0;
		for (size_t s = 0; rc == 0 && s < e.steps.count; s++) {
			const struct configured input = { .counter = e.steps.items[s].name };
			if (input.counter)
				rc = add_named(p, &input, err);
		}
		expression_free(&e);
	}
	return rc;
}

void picks_suggest(const struct picks *p, const char *name, struct error *err)
{
	struct suggestion s = { .word = name };
	for (const struct counter *counter = catalogue_next(p->inv->catalogue, NULL); counter;
	     counter = catalogue_next(p->inv->catalogue, counter))
		suggestion_offer(&s, counter->id);

	size_t group;
	const struct counter *parent = names_find_group(p->inv, name, &group);
	const struct entry_status *status = parent ? status_of(p->inv, parent) : NULL;
	for (size_t i = 0; status && i < status->group_count; i++)
		suggestion_offer(&s, status->groups[i].id);

	if (s.best[0])
		error_append(err, "; did you mean %s?", s.best);
	else
		error_append(err, "; gatord --print counters lists them");
}

void picks_free(struct picks *p)
{
	free(p->items.items);
	free(p->group_keys.items);
	map_free(&p->by_entry);
	map_free(&p->by_slot);
}

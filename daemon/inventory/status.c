/* status.c: finds out, once for each entry, whether this machine can collect it. */
#include "daemon/inventory/state.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "daemon/inventory/formulas.h"
#include "events/catalogue/pmu_syntax.h"
#include "protocol/wire.h"
#include "support/sink.h"
#include "support/string_map.h"
#include "support/text.h"

#define SUGGESTION_LIMIT 50
#define SLUG_LIMIT_BYTES 64

static const struct entry_status no_memory = { .verdict = VERDICT_ABSENT,
					       .reason = "out of memory" };

struct group_list {
	struct inventory *inv;
	const struct counter *counter;
	ARRAY(struct group_alias) aliases;
	struct string_map groups; /* the names that are taken */
	struct string_map ids;
};

/* False if the text was there before. */
static bool claim(struct group_list *list, struct string_map *taken, const char *text)
{
	if (string_map_find(taken, text))
		return false;
	list->inv->arena.failed |= !string_map_put(taken, text, 0);
	return true;
}

/* "<counter>_<group>", with a number after it if another group or counter has that name. */
static const char *choose_id(struct group_list *list, const char *group)
{
	char slug[SLUG_LIMIT_BYTES];
	text_format(slug, sizeof(slug), "%s", group);
	for (char *c = slug; *c; c++)
		*c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '_';

	char id[CATALOGUE_LIMIT_ID_BYTES + SLUG_LIMIT_BYTES + 16];
	text_format(id, sizeof(id), "%s_%s", list->counter->id, slug);
	for (unsigned n = 2;
	     catalogue_find(list->inv->catalogue, id) || !claim(list, &list->ids, id); n++)
		text_format(id, sizeof(id), "%s_%s_%u", list->counter->id, slug, n);
	return arena_copy(&list->inv->arena, id);
}

static void add_group(struct group_list *list, const char *group)
{
	if (!claim(list, &list->groups, group))
		return;
	struct group_alias alias = { arena_copy(&list->inv->arena, group), choose_id(list, group) };
	list->inv->arena.failed |= !array_push(&list->aliases, alias);
}

static void on_group(void *argument, const char *group)
{
	struct group_list *list = argument;
	unsigned limit = list->counter->max_groups;
	if ((!limit || list->aliases.count < limit) && !text_equal(group, OTHER_GROUP))
		add_group(list, group);
}

static int check_trace(struct inventory *inv, const struct counter *counter,
		       struct entry_status *status, struct error *err)
{
	/* Only the kernel can tell a bad filter, which would otherwise fail a whole capture. */
	enum check_depth depth = counter->builtin ? inv->depth : CHECK_IN_KERNEL;
	bool grouped = counter_is_grouped(counter);
	struct group_list list = { .inv = inv, .counter = counter };
	/* A suggestion takes milliseconds to find, and none is sought for a built-in entry. */
	struct counter asked = *counter;
	asked.builtin |= inv->missing_tracepoints >= SUGGESTION_LIMIT;
	int rc = tracing_check(inv->config.env.tracing, &asked, depth, grouped ? on_group : NULL,
			       &list, err);
	inv->missing_tracepoints += rc == -ENOENT && !counter->builtin;
	if (rc == 0 && grouped) {
		add_group(&list, OTHER_GROUP);
		status->groups = arena_copy_items(&inv->arena, list.aliases.items,
						  list.aliases.count, sizeof(*status->groups));
		status->group_count = status->groups ? list.aliases.count : 0;
	}
	free(list.aliases.items);
	string_map_free(&list.groups);
	string_map_free(&list.ids);
	return rc;
}

/* The values of a file's level are not known beforehand. */
static void add_only_group(struct inventory *inv, const struct counter *counter,
			   struct entry_status *status)
{
	struct group_list list = { .inv = inv, .counter = counter };
	struct group_alias other = { OTHER_GROUP, choose_id(&list, OTHER_GROUP) };
	status->groups = arena_copy_items(&inv->arena, &other, 1, sizeof(other));
	status->group_count = status->groups != NULL;
	string_map_free(&list.ids);
}

static int ask_providers(struct inventory *inv, const struct counter *counter, struct error *err)
{
	for (size_t i = 0; i < inv->provider_count; i++) {
		int rc = inv->providers[i].ops->check(inv->providers[i].state, &inv->config.env,
						      counter, err);
		if (rc != PROVIDER_NOT_MINE)
			return rc;
	}
	return PROVIDER_NOT_MINE;
}

static int check_system(struct inventory *inv, const struct counter *counter, struct error *err)
{
	if (strcasecmp(counter->id, LOST_EVENTS_COUNTER) == 0)
		return 0;
	if (counter->derived && inv->config.env.protocol == WIRE_PROTOCOL_PUBLISHED)
		return error_set(err, ENOENT, "it needs scheduler data, which --protocol 23 lacks");

	int rc = ask_providers(inv, counter, err);
	if (rc != PROVIDER_NOT_MINE)
		return rc;
	/* A whole catalogue, or a PMU's category, may well describe other machines too. */
	const struct catalogue_entry *entry = catalogue_entry_of(counter);
	if (entry->origin == ORIGIN_REPLACEMENT || counter->builtin || counter->event)
		return error_set(err, ENOENT, "nothing on this machine provides it");
	if (text_starts_with(counter->id, PMU_COUNTER_PREFIX))
		return error_set(err, EINVAL, "a pmu_ counter needs pmu, as in pmu=\"msr/tsc/\"");
	return error_set(
		err, EINVAL,
		"%s is not a counter that gatord knows; the name of a new one must start with "
		"ftrace_ or filesystem_",
		counter->id);
}

static void judge(struct inventory *inv, struct entry_status *status, const struct counter *counter,
		  int rc, const struct error *err)
{
	if (rc == 0)
		return;
	status->reason = arena_copy(&inv->arena, err->text);
	if (rc == -EACCES)
		status->verdict = VERDICT_DENIED;
	else if (counter->builtin || (rc == -ENOENT && counter->source == COUNTER_SYSTEM))
		status->verdict = VERDICT_ABSENT;
	else
		status->verdict = VERDICT_FAULTY;
}

static const struct entry_status *check(struct inventory *inv, const struct counter *counter)
{
	struct entry_status *status = arena_alloc(&inv->arena, 1, sizeof(*status));
	if (!status)
		return &no_memory;

	struct error err = { "" };
	int rc = 0;
	if (counter->fault)
		rc = error_set(&err, EINVAL, "%s", counter->fault);
	else if (counter->source == COUNTER_TRACE)
		rc = check_trace(inv, counter, status, &err);
	else if (counter->source == COUNTER_FORMULA)
		rc = formulas_check(inv, counter, &err);
	else if (*counter->id)
		rc = check_system(inv, counter, &err);
	if (rc == 0 && counter->source == COUNTER_FILE && counter_is_grouped(counter))
		add_only_group(inv, counter, status);
	judge(inv, status, counter, rc, &err);
	return status;
}

const struct entry_status *status_of(struct inventory *inv, const struct counter *counter)
{
	size_t index = catalogue_entry_of(counter)->index;
	while (inv->statuses.count <= index) {
		if (!array_push(&inv->statuses, NULL)) {
			inv->arena.failed = true;
			return &no_memory;
		}
	}
	if (!inv->statuses.items[index]) {
		/* Checking a formula checks its inputs, which may move the array. */
		const struct entry_status *status = check(inv, counter);
		inv->statuses.items[index] = status;
	}
	return inv->statuses.items[index];
}

static void count_slots(struct inventory *inv, struct set_status *status)
{
	const struct catalogue_set *set = status->set;
	char name[CATALOGUE_LIMIT_ID_BYTES];
	const struct counter slot = { .id = name,
				      .category = "",
				      .title = "",
				      .name = "",
				      .description = "",
				      .units = "",
				      .display = "",
				      .file = "",
				      .builtin = true };
	struct error err;
	int rc = 0;
	while (rc == 0 && status->usable_slots < set->count) {
		text_format(name, sizeof(name), "%s%u", set->name, status->usable_slots);
		rc = ask_providers(inv, &slot, &err);
		status->usable_slots += rc == 0;
	}
	if (rc >= 0)
		rc = error_set(&err, ENOENT, "this machine has %u slot%s in %s",
			       status->usable_slots, text_plural(status->usable_slots), set->name);
	judge(inv, &status->first_unusable, &slot, rc, &err);
}

const struct set_status *status_of_set(struct inventory *inv, const struct catalogue_set *set)
{
	static const struct set_status no_slots = {
		.first_unusable = { .verdict = VERDICT_ABSENT, .reason = "out of memory" }
	};
	for (size_t i = 0; i < inv->set_statuses.count; i++)
		if (inv->set_statuses.items[i]->set == set)
			return inv->set_statuses.items[i];

	struct set_status *status = arena_alloc(&inv->arena, 1, sizeof(*status));
	if (!status || !array_push(&inv->set_statuses, status)) {
		inv->arena.failed = true;
		return &no_slots;
	}
	status->set = set;
	count_slots(inv, status);
	return status;
}

#include "daemon/inventory/names.h"

#include <limits.h>
#include <string.h>
#include <strings.h>

#include "protocol/wire.h"
#include "support/text.h"

#define SET_SUFFIX "_cnt"

static const struct {
	const char *old_name;
	const char *suffix;
} renamed[] = {
	{ "Linux_cpu_user", "_user" },	     { "Linux_cpu_system", "_system" },
	{ "Linux_sched_switch", "_switch" }, { "Linux_power_cpu_freq", "_freq" },
	{ "Linux_irq_irq", "_irq" },	     { "Linux_irq_softirq", "_softirq" },
};

const struct counter *names_in_cluster(const struct inventory *inv, unsigned cluster,
				       const char *suffix)
{
	const struct machine *machine = inv->config.env.machine;
	const char *alias = machine_alias(machine, cluster);
	char id[CATALOGUE_LIMIT_ID_BYTES];
	const struct counter *counter = NULL;
	if (alias && text_format(id, sizeof(id), "%s%s", alias, suffix))
		counter = catalogue_find(inv->catalogue, id);
	text_format(id, sizeof(id), "%s%s", machine->clusters[cluster].id, suffix);
	return counter ? counter : catalogue_find(inv->catalogue, id);
}

static const char *old_name_of(const struct inventory *inv, const struct counter *counter)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++) {
		if (!text_ends_with(counter->id, renamed[i].suffix))
			continue;
		for (unsigned cluster = 0; cluster < inv->config.env.machine->cluster_count;
		     cluster++)
			if (names_in_cluster(inv, cluster, renamed[i].suffix) == counter)
				return renamed[i].old_name;
	}
	return NULL;
}

const char *names_cluster_suffix(const char *old_name)
{
	for (size_t i = 0; i < ARRAY_SIZE(renamed); i++)
		if (strcasecmp(old_name, renamed[i].old_name) == 0)
			return renamed[i].suffix;
	return NULL;
}

const char *names_served(const struct inventory *inv, const struct counter *counter)
{
	bool published = inv->config.env.protocol == WIRE_PROTOCOL_PUBLISHED;
	const char *old_name = published ? old_name_of(inv, counter) : NULL;
	return old_name ? old_name : counter->id;
}

bool names_is_listed(struct inventory *inv, const struct counter *counter)
{
	const char *name = names_served(inv, counter);
	if (name == counter->id)
		return true;

	const struct counter *first = NULL;
	for (unsigned cluster = 0; cluster < inv->config.env.machine->cluster_count; cluster++) {
		const struct counter *sharer =
			names_in_cluster(inv, cluster, names_cluster_suffix(name));
		if (sharer && is_usable(inv, sharer))
			return sharer == counter;
		if (!first)
			first = sharer;
	}
	return first == counter;
}

const struct counter *names_find_group(struct inventory *inv, const char *name, size_t *group)
{
	char id[CATALOGUE_LIMIT_ID_BYTES + 2];
	text_format(id, sizeof(id), "%s", name);
	const struct counter *nearest = NULL;
	*group = SIZE_MAX;
	for (char *cut; (cut = strrchr(id, '_'));) {
		*cut = '\0';
		const struct counter *counter = catalogue_find(inv->catalogue, id);
		if (!counter || !counter_is_grouped(counter))
			continue;

		const struct entry_status *status = status_of(inv, counter);
		for (size_t i = 0; i < status->group_count; i++) {
			if (strcasecmp(status->groups[i].id, name) == 0) {
				*group = i;
				return counter;
			}
		}
		if (!nearest)
			nearest = counter;
	}
	return nearest;
}

const struct catalogue_set *names_find_slot(const struct inventory *inv, const char *name,
					    unsigned *slot)
{
	size_t length = strlen(name);
	*slot = UINT_MAX;
	for (const struct catalogue_set *set = catalogue_sets(inv->catalogue); set;
	     set = set->next) {
		size_t set_length = strlen(set->name);
		if (strncasecmp(name, set->name, length < set_length ? length : set_length) != 0)
			continue;
		if (length <= set_length) {
			if (length == set_length || text_equal(set->name + length, SET_SUFFIX))
				return set;
			continue;
		}

		const char *digits = name + set_length;
		uint64_t number;
		if (!digits[strspn(digits, "0123456789")] && text_to_u64(digits, &number) &&
		    number < CATALOGUE_LIMIT_SLOTS) {
			*slot = (unsigned)number;
			return set;
		}
	}
	return NULL;
}

const char *names_current(const struct cluster *cluster, const char *name, struct arena *arena)
{
	size_t length = cluster->former_id ? strlen(cluster->former_id) : 0;
	if (!length || strncasecmp(name, cluster->former_id, length) != 0 ||
	    (name[length] && name[length] != '_'))
		return NULL;
	return arena_printf(arena, "%s%s", cluster->id, name + length);
}

static bool is_current_name(const struct machine *machine, const char *former, const char *name)
{
	struct arena arena = { 0 };
	bool found = false;
	for (unsigned i = 0; former && i < machine->cluster_count; i++)
		found |= text_equal(names_current(&machine->clusters[i], former, &arena), name);
	arena_free(&arena);
	return found;
}

const struct catalogue_category *names_category_of(const struct inventory *inv,
						   const struct catalogue_set *set)
{
	const struct catalogue_category *first = catalogue_categories(inv->catalogue);
	for (const struct catalogue_category *c = first; c; c = c->next)
		if (text_equal(c->counter_set, set->name))
			return c;

	/* A user's category of the core's name absorbs ours, whichever id either gave the set. */
	const struct machine *machine = inv->config.env.machine;
	for (const struct catalogue_category *c = first; c; c = c->next)
		if (is_current_name(machine, c->counter_set, set->name) ||
		    is_current_name(machine, set->name, c->counter_set))
			return c;
	return NULL;
}

const struct catalogue_entry *names_find_event(const struct catalogue_category *category,
					       uint64_t event)
{
	const struct catalogue_entry *found = NULL;
	for (const struct catalogue_entry *entry = category->entries; entry; entry = entry->next) {
		const struct counter *counter = &entry->counter;
		uint64_t number;
		if (!entry->replaced && !counter->fault && counter->event &&
		    xml_parse_hex(counter->event, &number) && number == event)
			found = entry;
	}
	return found;
}

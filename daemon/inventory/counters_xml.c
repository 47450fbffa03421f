/* counters_xml.c: the names that a host may select. */
#include <stdlib.h>

#include "daemon/inventory/names.h"
#include "daemon/inventory/warnings.h"

struct counter_listing {
	struct inventory *inv;
	ARRAY(const char *) names;
};

static void add_name(struct counter_listing *l, const char *name)
{
	l->inv->arena.failed |= !array_push(&l->names, name);
}

static void add_counter(struct counter_listing *l, const struct counter *counter,
			enum inventory_client client)
{
	const struct entry_status *status = status_of(l->inv, counter);
	if (status->verdict != VERDICT_USABLE || !names_is_listed(l->inv, counter))
		return;
	if (client == CLIENT_EXTENDED || !status->group_count)
		add_name(l, names_served(l->inv, counter));
	for (size_t i = 0; client == CLIENT_PLAIN && i < status->group_count; i++)
		add_name(l, status->groups[i].id);
}

static void add_slots(struct counter_listing *l, const struct catalogue_set *set)
{
	unsigned count = status_of_set(l->inv, set)->usable_slots;
	for (unsigned slot = 0; slot < count; slot++)
		add_name(l, arena_printf(&l->inv->arena, "%s%u", set->name, slot));
}

static void add_topology(struct inventory *inv, struct counters_document *d)
{
	const struct machine *machine = inv->config.env.machine;
	const char **clusters = arena_alloc(&inv->arena, machine->cluster_count, sizeof(*clusters));
	struct counters_cpu *cpus = arena_alloc(&inv->arena, machine->cpu_count, sizeof(*cpus));
	if (!clusters || !cpus)
		return;

	d->clusters = clusters;
	d->cpus = cpus;
	for (unsigned i = 0; i < machine->cluster_count; i++)
		clusters[d->cluster_count++] = machine->clusters[i].id;
	for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++)
		cpus[d->cpu_count++] = (struct counters_cpu){ cpu, machine->cpus[cpu].cluster };
}

int inventory_counters_xml(struct inventory *inv, enum inventory_client client, struct buffer *out,
			   struct error *err)
{
	struct counter_listing l = { .inv = inv };
	for (const struct counter *counter = catalogue_next(inv->catalogue, NULL); counter;
	     counter = catalogue_next(inv->catalogue, counter))
		add_counter(&l, counter, client);
	for (const struct catalogue_set *set = catalogue_sets(inv->catalogue); set; set = set->next)
		add_slots(&l, set);

	struct warnings warnings;
	warnings_collect(inv, true, &warnings);
	struct counters_document d = {
		.protocol = inv->config.env.protocol,
		.probes_instructions = client == CLIENT_EXTENDED,
		.relays_commands = client == CLIENT_EXTENDED,
		.names = l.names.items,
		.name_count = l.names.count,
		.warnings = warnings.items,
		.warning_count = warnings.count,
	};
	add_topology(inv, &d);
	counters_write(&d, out);
	free(l.names.items);
	return inventory_result(inv, out, err);
}

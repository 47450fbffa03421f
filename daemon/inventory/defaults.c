#include "daemon/inventory/defaults.h"

#include "daemon/inventory/names.h"
#include "support/text.h"

static const char *const of_each_cluster[] = { "_user", "_system", "_freq", "_ccnt" };

static const char *const of_the_machine[] = {
	"Linux_meminfo_memused2", "Linux_meminfo_memfree", "Linux_block_rq_rd",
	"Linux_block_rq_wr",	  "Linux_net_rx",	   "Linux_net_tx",
};

/* Instructions, mispredicted branches and cache misses. One slot more might be the watchdog's. */
static const uint64_t generic_events[] = { 0x01, 0x05, 0x03 };
/* The same, then the cache accesses and branches that turn the misses into rates. */
static const uint64_t arm_events[] = { 0x08, 0x10, 0x03, 0x04, 0x12 };

static int add_counter(struct inventory *inv, const struct counter *counter,
		       struct configuration *out, struct error *err)
{
	if (!counter || !is_usable(inv, counter) || !names_is_listed(inv, counter))
		return 0;
	struct configured item = { .counter = names_served(inv, counter) };
	item.has_event = counter->event && xml_parse_hex(counter->event, &item.event);
	return configuration_add(out, &item, err);
}

static int add_slots(struct inventory *inv, const struct cluster *cluster,
		     struct configuration *out, struct error *err)
{
	unsigned slot;
	const struct catalogue_set *set = names_find_slot(inv, cluster->id, &slot);
	const struct catalogue_category *category = set ? names_category_of(inv, set) : NULL;
	if (!category)
		return 0;

	bool generic = text_equal(cluster->id, "Perf_Hardware");
	const uint64_t *events = generic ? generic_events : arm_events;
	size_t count = generic ? ARRAY_SIZE(generic_events) : ARRAY_SIZE(arm_events);
	unsigned slots = status_of_set(inv, set)->usable_slots;
	int rc = 0;
	slot = 0;
	for (size_t i = 0; i < count && slot < slots && rc == 0; i++) {
		if (!names_find_event(category, events[i]))
			continue;
		struct configured item = { arena_printf(&inv->arena, "%s%u", set->name, slot++),
					   .has_event = true, .event = events[i] };
		rc = configuration_add(out, &item, err);
	}
	return rc;
}

int defaults_choose(struct inventory *inv, struct configuration *out, struct error *err)
{
	const struct machine *machine = inv->config.env.machine;
	int rc = 0;
	for (unsigned cluster = 0; cluster < machine->cluster_count && rc == 0; cluster++) {
		for (size_t i = 0; i < ARRAY_SIZE(of_each_cluster) && rc == 0; i++)
			rc = add_counter(inv, names_in_cluster(inv, cluster, of_each_cluster[i]),
					 out, err);
		if (rc == 0)
			rc = add_slots(inv, &machine->clusters[cluster], out, err);
	}
	for (size_t i = 0; i < ARRAY_SIZE(of_the_machine) && rc == 0; i++)
		rc = add_counter(inv, catalogue_find(inv->catalogue, of_the_machine[i]), out, err);
	return rc;
}

int inventory_defaults_xml(struct inventory *inv, struct buffer *out, struct error *err)
{
	struct configuration defaults = { 0 };
	int rc = defaults_choose(inv, &defaults, err);
	if (rc == 0)
		configuration_write(&defaults, out);
	configuration_free(&defaults);
	return rc < 0 ? rc : inventory_result(inv, out, err);
}

#include "daemon/modes/common/kernel_inventory.h"

#include "daemon/modes/common/stored.h"

#define DROP_IN_DIR "/etc/gatord/events.d"

int kernel_inventory_open(struct kernel_inventory *s, const struct daemon *d, bool system_wide,
			  enum kernel_inventory_strictness strictness, struct error *err)
{
	*s = (struct kernel_inventory){ 0 };
	int rc = tracing_open(&s->tracing, err);
	if (rc < 0)
		return rc;

	const struct options *o = d->options;
	const struct inventory_config config = {
		.env = {
			.machine = &d->machine,
			.tracing = s->tracing,
			.protocol = o->protocol,
			.system_wide = system_wide,
			.pmu_slots = o->pmu_slots,
			.log = &d->log,
		},
		.sources = source_types,
		.events_path = o->events_path,
		.drop_in_dir = DROP_IN_DIR,
		.append_paths = o->append_paths.items,
		.append_count = o->append_paths.count,
		.tolerant = strictness == KERNEL_INVENTORY_TOLERANT,
		.forward_raw = o->forward_raw,
	};
	return inventory_open(&s->inventory, &config, err);
}

void kernel_inventory_close(struct kernel_inventory *s)
{
	if (s->inventory)
		inventory_close(s->inventory);
	if (s->tracing)
		tracing_close(s->tracing);
	configuration_free(&s->stored);
	buffer_free(&s->events_xml);
	buffer_free(&s->counters_xml);
	buffer_free(&s->captured_xml);
	*s = (struct kernel_inventory){ 0 };
}

int kernel_inventory_select(struct kernel_inventory *s, const struct daemon *d, bool with_triggers,
			    const struct selection **out, struct error *err)
{
	const struct options *o = d->options;
	bool named = o->counters.counters.count > 0;
	bool stored = (!named || o->configuration_path) && stored_load(d, &s->stored);
	int rc = with_triggers ? inventory_list_triggered(s->inventory, &s->stored, err) : 0;
	if (rc < 0)
		return rc;
	return inventory_select(s->inventory, named ? &o->counters : NULL,
				stored || s->stored.counters.count ? &s->stored : NULL, out, err);
}

int kernel_inventory_describe(struct kernel_inventory *s, const struct selection *selection,
			      const struct settings *settings, bool local_capture,
			      struct capture_folder *folder, struct error *err)
{
	int rc = inventory_events_xml(s->inventory, CLIENT_PLAIN, &s->events_xml, err);
	if (rc == 0)
		rc = inventory_counters_xml(s->inventory, CLIENT_PLAIN, &s->counters_xml, err);
	if (rc == 0)
		rc = inventory_captured_xml(s->inventory, selection, settings, local_capture,
					    &s->captured_xml, err);
	folder->events_xml = buffer_text(&s->events_xml);
	folder->counters_xml = buffer_text(&s->counters_xml);
	folder->captured_xml = buffer_text(&s->captured_xml);
	return rc;
}

int kernel_inventory_check_files(const struct daemon *d, struct error *err)
{
	struct kernel_inventory s;
	int rc = kernel_inventory_open(&s, d, options_system_wide(d->options),
				       KERNEL_INVENTORY_STRICT, err);
	/* The host of a private daemon shows them itself, from counters XML. */
	if (rc == 0 && d->options->mode != MODE_STDIO)
		inventory_log_warnings(s.inventory);
	kernel_inventory_close(&s);
	return rc;
}

/* print.c: --print and --check. */
#include "daemon/config/help.h"
#include "daemon/modes/common/kernel_inventory.h"
#include "daemon/modes/modes.h"

#define XML_KINDS (1U << PRINT_EVENTS_XML | 1U << PRINT_COUNTERS_XML | 1U << PRINT_DEFAULTS_XML)

static int print_one(struct inventory *inv, enum print_kind kind, struct buffer *out,
		     struct error *err)
{
	switch (kind) {
	case PRINT_EVENTS_XML:
		return inventory_events_xml(inv, CLIENT_PLAIN, out, err);
	case PRINT_COUNTERS_XML:
		return inventory_counters_xml(inv, CLIENT_PLAIN, out, err);
	case PRINT_DEFAULTS_XML:
		return inventory_defaults_xml(inv, out, err);
	case PRINT_COUNTERS:
	case PRINT_DETAILED_COUNTERS:
		return inventory_print_counters(inv, kind == PRINT_DETAILED_COUNTERS, out, err);
	default:
		buffer_add_text(
			out,
			"No workflows are available: Arm's metric groups are not supported.\n");
		return 0;
	}
}

int print_documents(const struct daemon *d, struct buffer *out, struct error *err)
{
	unsigned kinds = d->options->print;
	struct kernel_inventory kernel;
	int rc = kernel_inventory_open(&kernel, d, options_system_wide(d->options),
				       KERNEL_INVENTORY_STRICT, err);
	if (rc == 0)
		inventory_log_warnings(kernel.inventory);
	if (!(kinds & XML_KINDS))
		help_write_banner(out);
	for (unsigned kind = 0; rc == 0 && kind < PRINT_KIND_COUNT; kind++)
		if (kinds & 1U << kind)
			rc = print_one(kernel.inventory, (enum print_kind)kind, out, err);
	kernel_inventory_close(&kernel);
	return rc;
}

int print_verdicts(const struct daemon *d, struct buffer *out, size_t *faults, struct error *err)
{
	struct kernel_inventory kernel;
	int rc = kernel_inventory_open(&kernel, d, options_system_wide(d->options),
				       KERNEL_INVENTORY_STRICT, err);
	if (rc == 0)
		rc = inventory_check(kernel.inventory, out, faults, err);
	kernel_inventory_close(&kernel);
	return rc;
}

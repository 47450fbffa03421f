/* kernel_inventory.h: a fresh inventory of the kernel and the events files, and its tracefs. */
#pragma once

#include "daemon/inventory/inventory.h"
#include "daemon/modes/common/daemon.h"
#include "daemon/output/local_folder.h"

/* All zero is closed. */
struct kernel_inventory {
	struct tracing *tracing;
	struct inventory *inventory;
	struct configuration stored;
	struct buffer events_xml;
	struct buffer counters_xml;
	struct buffer captured_xml;
};

/* What it is when a file of -e or -E cannot be loaded. */
enum kernel_inventory_strictness {
	KERNEL_INVENTORY_STRICT,   /* an error, as at start-up */
	KERNEL_INVENTORY_TOLERANT, /* a warning */
};

/* Call kernel_inventory_close() either way. */
int kernel_inventory_open(struct kernel_inventory *s, const struct daemon *d, bool system_wide,
			  enum kernel_inventory_strictness strictness, struct error *err);
void kernel_inventory_close(struct kernel_inventory *s);

/*
 * What the command line selects: -C, with the stored configuration if -c is given too; else the
 * stored configuration; else the defaults. Entries with a trigger, if they are asked for, count as
 * stored. Call it once.
 */
int kernel_inventory_select(struct kernel_inventory *s, const struct daemon *d, bool with_triggers,
			    const struct selection **out, struct error *err);

/* Gives a folder its three documents, which last as long as the inventory. Call it once. */
int kernel_inventory_describe(struct kernel_inventory *s, const struct selection *selection,
			      const struct settings *settings, bool local_capture,
			      struct capture_folder *folder, struct error *err);

/* For start-up: fails if an events file cannot be loaded, and logs the faulty entries. */
int kernel_inventory_check_files(const struct daemon *d, struct error *err);

/*
 * devices.h: what each network interface or disk has moved between two readings. Each is followed
 * on its own, so that one that comes or goes makes no jump in the sum.
 */
#pragma once

#include "daemon/sources/polled/tables.h"
#include "support/array.h"

enum device_kind {
	DEVICE_NETWORK,
	DEVICE_DISK,
};

struct device {
	struct device_row row;
	uint64_t moved_bytes[DIRECTION_COUNT];
	bool stacked; /* it passes its work on to other disks, as RAID and LVM do */
	bool seen;
};

/* Set the first two, and leave the rest zero. free(list.items) releases it. */
struct devices {
	enum device_kind kind;
	const char *root;
	ARRAY(struct device) list;
};

/* Takes a new reading of the table. A device counts from the first reading that has it. */
void devices_update(struct devices *d, const char *text);

/* NULL if the last reading lacks it. */
const struct device *devices_find(const struct devices *d, const char *name);

/* Leaves out stacked disks, whose bytes are counted further down. */
uint64_t devices_moved_bytes(const struct devices *d, enum direction direction);

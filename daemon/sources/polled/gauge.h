/* gauge.h: where the value of each polled counter comes from. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "daemon/sources/polled/tables.h"
#include "events/catalogue/counter.h"

#define DISK_COUNTER_PREFIX "diskstats_"
#define DISK_READS_SUFFIX "_reads"
#define DISK_WRITES_SUFFIX "_writes"

/* The first three are tables in /proc, each read once for all of its counters. */
enum gauge_kind {
	GAUGE_MEMORY,
	GAUGE_NETWORK,
	GAUGE_DISK,
	GAUGE_SENSOR,
	GAUGE_FILE,
};

#define GAUGE_TABLE_COUNT (GAUGE_DISK + 1)

struct gauge {
	enum gauge_kind kind;
	const char *row;	      /* of meminfo */
	const char *less_row;	      /* to be subtracted, or NULL */
	enum direction direction;     /* for the network and disks */
	char disk[DEVICE_NAME_BYTES]; /* empty for all of them */
};

/* False if the counter is not a polled one. It goes by the name alone. */
bool gauge_of(const struct counter *counter, struct gauge *out);

/* Writes the path of a table. */
void gauge_table_path(enum gauge_kind kind, const char *root, char *path, size_t size);

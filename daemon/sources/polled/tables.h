/* tables.h: reads the text of /proc/meminfo, /proc/net/dev and /proc/diskstats. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DEVICE_NAME_BYTES 48

enum direction {
	DIRECTION_IN, /* received, or read */
	DIRECTION_OUT,
	DIRECTION_COUNT,
};

/* The running totals of one interface or disk: bytes, or sectors of 512 bytes. */
struct device_row {
	char name[DEVICE_NAME_BYTES];
	uint64_t totals[DIRECTION_COUNT];
};

/* Finds a row such as "MemFree". */
bool meminfo_bytes(const char *text, const char *row, int64_t *bytes);

/* These give the next device and move *text past it; false at the end. Zero *row at first. */
bool netdev_next(const char **text, struct device_row *row);

/* Partitions are passed over, since their disk's row includes them. */
bool diskstats_next(const char **text, struct device_row *row);

/* How far a running total has moved, allowing for a 32-bit one that wrapped, and for a reset. */
uint64_t total_advance(uint64_t before, uint64_t now);

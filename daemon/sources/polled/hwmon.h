/* hwmon.h: the sensors under /sys/class/hwmon. */
#pragma once

#include <stdbool.h>

#include "support/arena.h"
#include "support/array.h"
#include "support/xml/writer.h"

#define HWMON_PREFIX "hwmon_"

struct sensor_kind {
	const char *prefix; /* of its files: "temp" for temp1_input */
	const char *title;
	const char *units;
	const char *multiplier; /* from the kernel's unit to that one */
	const char *display;
	bool is_total; /* it only rises, so the counter gives the differences */
};

struct sensor {
	const char *id;
	const char *chip;
	const char *label;
	const char *path;
	const struct sensor_kind *kind;
};

/* All zero is empty. */
struct hwmon {
	ARRAY(struct sensor) sensors;
	struct arena strings;
};

/* Reads names only: a value may take a slow bus transfer. Fails only if memory runs out. */
int hwmon_scan(struct hwmon *h, const char *root, struct error *err);
void hwmon_free(struct hwmon *h);

const struct sensor *hwmon_find(const struct hwmon *h, const char *id);

/* Writes the category, if there is any sensor. */
void hwmon_describe(const struct hwmon *h, struct xml_writer *w);

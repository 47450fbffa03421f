#include "daemon/sources/polled/hwmon.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/file.h"
#include "support/text.h"

#define NAME_BYTES 96

/* The units are those of the kernel's Documentation/hwmon/sysfs-interface. */
static const struct sensor_kind kinds[] = {
	{ "temp", "Temperature", "\u00b0C", "0.001", "maximum", false },
	{ "in", "Voltage", "V", "0.001", "average", false },
	{ "curr", "Current", "A", "0.001", "average", false },
	{ "power", "Power", "W", "0.000001", "average", false },
	{ "energy", "Energy", "J", "0.000001", "accumulate", true },
	{ "fan", "Fan", "RPM", NULL, "average", false },
	{ "humidity", "Humidity", "%", "0.001", "average", false },
};

struct chip {
	const char *dir;
	const char *name;
	unsigned number; /* among the chips of that name */
};

/* For "temp1_input", gives the kind and the length of "temp1". */
static const struct sensor_kind *kind_of(const char *file, int *feature_length)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		size_t length = strlen(kinds[i].prefix);
		if (text_starts_with(file, kinds[i].prefix) &&
		    isdigit((unsigned char)file[length])) {
			*feature_length = (int)(length + strspn(file + length, "0123456789"));
			return &kinds[i];
		}
	}
	return NULL;
}

/* Many power meters have only an average. */
static bool is_value_file(const char *dir, const char *feature, const char *suffix)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s_input", dir, feature);
	return strcmp(suffix, "_input") == 0 ||
	       (strcmp(suffix, "_average") == 0 && access(path, F_OK) < 0);
}

static void add_sensor(struct hwmon *h, const struct chip *chip, const char *file)
{
	int length;
	const struct sensor_kind *kind = kind_of(file, &length);
	char feature[NAME_BYTES];
	if (!kind || !text_format(feature, sizeof(feature), "%.*s", length, file) ||
	    !is_value_file(chip->dir, feature, file + length))
		return;

	char path[PATH_MAX];
	char label[NAME_BYTES];
	text_format(path, sizeof(path), "%s/%s_label", chip->dir, feature);
	bool labelled = file_read_line(path, label, sizeof(label)) == 0 && *label;

	struct arena *a = &h->strings;
	struct sensor sensor = {
		.id = arena_printf(a, HWMON_PREFIX "%s_%u_%s", chip->name, chip->number, feature),
		.chip = chip->number ? arena_printf(a, "%s %u", chip->name, chip->number)
				     : chip->name,
		.label = arena_copy(a, labelled ? label : feature),
		.path = arena_printf(a, "%s/%s", chip->dir, file),
		.kind = kind,
	};
	if (!array_push(&h->sensors, sensor))
		a->failed = true;
}

static void add_sensors(struct hwmon *h, const struct chip *chip)
{
	struct dirent **files;
	int count = scandir(chip->dir, &files, NULL, versionsort);
	for (int i = 0; i < count; i++) {
		add_sensor(h, chip, files[i]->d_name);
		free(files[i]);
	}
	if (count >= 0)
		free(files);
}

/* Older drivers keep their files one level down. */
static bool find_chip(struct hwmon *h, const char *class_dir, const char *entry, struct chip *chip)
{
	static const char *const places[] = { "", "/device" };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		char path[PATH_MAX];
		char name[NAME_BYTES];
		text_format(path, sizeof(path), "%s/%s%s/name", class_dir, entry, places[i]);
		if (file_read_line(path, name, sizeof(name)) < 0)
			continue;

		/* The name goes into a counter's, which -C takes in a list. */
		for (char *c = name; *c; c++)
			if (!isalnum((unsigned char)*c) && *c != '-')
				*c = '_';
		chip->dir = arena_printf(&h->strings, "%s/%s%s", class_dir, entry, places[i]);
		chip->name = arena_copy(&h->strings, name);
		return true;
	}
	return false;
}

int hwmon_scan(struct hwmon *h, const char *root, struct error *err)
{
	const char *class_dir = arena_printf(&h->strings, "%s/sys/class/hwmon", root);
	struct dirent **entries;
	int count = scandir(class_dir, &entries, NULL, versionsort);
	if (count < 0)
		return 0;

	struct chip *chips = arena_alloc(&h->strings, (size_t)count, sizeof(*chips));
	size_t found = 0;
	for (int i = 0; i < count; i++) {
		const char *entry = entries[i]->d_name;
		if (chips && *entry != '.' && find_chip(h, class_dir, entry, &chips[found])) {
			for (size_t k = 0; k < found; k++)
				chips[found].number +=
					strcmp(chips[k].name, chips[found].name) == 0;
			add_sensors(h, &chips[found++]);
		}
		free(entries[i]);
	}
	free(entries);
	return h->strings.failed ? error_no_memory(err) : 0;
}

void hwmon_free(struct hwmon *h)
{
	free(h->sensors.items);
	arena_free(&h->strings);
	*h = (struct hwmon){ 0 };
}

const struct sensor *hwmon_find(const struct hwmon *h, const char *id)
{
	for (size_t i = 0; i < h->sensors.count; i++)
		if (strcmp(h->sensors.items[i].id, id) == 0)
			return &h->sensors.items[i];
	return NULL;
}

/* Title and name are an entry's identity, and a chip may give two sensors one label. */
static bool label_is_shared(const struct hwmon *h, const struct sensor *s)
{
	for (size_t i = 0; i < h->sensors.count; i++) {
		const struct sensor *other = &h->sensors.items[i];
		if (other != s && other->kind == s->kind && strcmp(other->chip, s->chip) == 0 &&
		    strcmp(other->label, s->label) == 0)
			return true;
	}
	return false;
}

static void describe_sensor(const struct hwmon *h, const struct sensor *s, struct xml_writer *w)
{
	xml_open(w, "event");
	xml_put(w, "counter", s->id);
	xml_put(w, "title", s->kind->title);
	if (label_is_shared(h, s))
		xml_putf(w, "name", "%s %s (%s)", s->chip, s->label, strrchr(s->id, '_') + 1);
	else
		xml_putf(w, "name", "%s %s", s->chip, s->label);
	xml_put(w, "class", s->kind->is_total ? "delta" : "absolute");
	xml_put(w, "display", s->kind->display);
	xml_put(w, "units", s->kind->units);
	xml_put(w, "multiplier", s->kind->multiplier);
	xml_put(w, "series_composition", s->kind->is_total ? NULL : "overlay");
	xml_put(w, "rendering_type", s->kind->is_total ? NULL : "line");
	xml_putf(w, "description", "The sensor %s of the chip %s", s->label, s->chip);
	xml_close(w, "event");
}

void hwmon_describe(const struct hwmon *h, struct xml_writer *w)
{
	if (!h->sensors.count)
		return;

	xml_open(w, "category");
	xml_put(w, "name", "Hardware Monitor");
	for (size_t i = 0; i < h->sensors.count; i++)
		describe_sensor(h, &h->sensors.items[i], w);
	xml_close(w, "category");
}

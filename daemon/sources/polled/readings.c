#include "daemon/polled/readings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/polled/devices.h"
#include "daemon/polled/gauge.h"
#include "daemon/polled/hwmon.h"
#include "daemon/polled/value_file.h"
#include "support/file.h"

#define READ_BYTES 8192

/* Kept open, since finding the file costs as much as reading it. */
struct table {
	int fd;
	int failure; /* of the last reading */
	struct buffer text;
	struct devices devices;
};

struct reading {
	struct gauge gauge;
	const char *path;
	struct pattern *pattern;
	bool is_total;
	bool has_total;
	int64_t total;
};

struct readings {
	const char *root;
	struct table tables[GAUGE_TABLE_COUNT];
	struct hwmon hwmon;
	ARRAY(struct reading) list;
};

int readings_open(struct readings **out, const char *root, struct error *err)
{
	struct readings *r = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory(err);

	r->root = root;
	for (size_t i = 0; i < GAUGE_TABLE_COUNT; i++)
		r->tables[i].fd = -1;
	r->tables[GAUGE_NETWORK].devices = (struct devices){ .kind = DEVICE_NETWORK, .root = root };
	r->tables[GAUGE_DISK].devices = (struct devices){ .kind = DEVICE_DISK, .root = root };
	*out = r;
	return 0;
}

void readings_close(struct readings *r)
{
	if (!r)
		return;
	for (size_t i = 0; i < GAUGE_TABLE_COUNT; i++) {
		file_close(&r->tables[i].fd);
		buffer_free(&r->tables[i].text);
		free(r->tables[i].devices.list.items);
	}
	for (size_t i = 0; i < r->list.count; i++)
		pattern_free(r->list.items[i].pattern);
	free(r->list.items);
	hwmon_free(&r->hwmon);
	free(r);
}

static int open_table(struct readings *r, enum gauge_kind kind, struct error *err)
{
	struct table *table = &r->tables[kind];
	if (table->fd >= 0)
		return 0;

	char path[PATH_MAX];
	gauge_table_path(kind, r->root, path, sizeof(path));
	table->fd = open(path, O_RDONLY | O_CLOEXEC);
	return table->fd < 0 ? error_errno(err, errno, "cannot open %s", path) : 0;
}

static int find_sensor(struct readings *r, const char *id, struct reading *reading,
		       struct error *err)
{
	int rc = r->hwmon.sensors.count ? 0 : hwmon_scan(&r->hwmon, r->root, err);
	if (rc < 0)
		return rc;

	const struct sensor *sensor = hwmon_find(&r->hwmon, id);
	if (!sensor)
		return error_set(err, ENOENT, "the sensor is no longer there");
	reading->path = sensor->path;
	reading->is_total = sensor->kind->is_total;
	return 0;
}

int readings_add(struct readings *r, const struct counter *counter, struct error *err)
{
	if (!array_push(&r->list, (struct reading){ .path = counter->path }))
		return error_no_memory(err);

	struct reading *reading = &r->list.items[r->list.count - 1];
	gauge_of(counter, &reading->gauge);
	if (reading->gauge.kind == GAUGE_FILE)
		return counter->regex ? pattern_compile(&reading->pattern, counter->regex, err) : 0;
	if (reading->gauge.kind == GAUGE_SENSOR)
		return find_sensor(r, counter->id, reading, err);
	return open_table(r, reading->gauge.kind, err);
}

static int read_table(struct table *table)
{
	buffer_clear(&table->text);
	for (;;) {
		uint8_t *room = buffer_room(&table->text, READ_BYTES);
		if (!room)
			return -ENOMEM;

		ssize_t got = pread(table->fd, room, READ_BYTES, (off_t)table->text.length);
		if (got <= 0)
			return got < 0 ? error_result(errno) : 0;
		table->text.length += (size_t)got;
	}
}

void readings_refresh(struct readings *r)
{
	for (size_t kind = 0; kind < GAUGE_TABLE_COUNT; kind++) {
		struct table *table = &r->tables[kind];
		if (table->fd < 0)
			continue;
		table->failure = read_table(table);
		if (!table->failure && kind != GAUGE_MEMORY)
			devices_update(&table->devices, buffer_text(&table->text));
	}
}

static int memory_value(const char *text, const struct gauge *gauge, int64_t *value,
			struct error *err)
{
	int64_t less = 0;
	if (!meminfo_bytes(text, gauge->row, value) ||
	    (gauge->less_row && !meminfo_bytes(text, gauge->less_row, &less)))
		return error_set(err, ENOENT, "/proc/meminfo lacks %s", gauge->row);
	*value -= less;
	return 0;
}

static int table_value(struct readings *r, const struct gauge *gauge, int64_t *value,
		       struct error *err)
{
	struct table *table = &r->tables[gauge->kind];
	if (table->failure)
		return error_errno(err, -table->failure, "cannot read its table in /proc");
	if (gauge->kind == GAUGE_MEMORY)
		return memory_value(buffer_text(&table->text), gauge, value, err);
	if (!*gauge->disk) {
		*value = (int64_t)devices_moved_bytes(&table->devices, gauge->direction);
		return 0;
	}

	const struct device *disk = devices_find(&table->devices, gauge->disk);
	if (!disk)
		return error_set(err, ENODEV, "the disk %s is gone", gauge->disk);
	*value = (int64_t)disk->moved_bytes[gauge->direction];
	return 0;
}

static int file_value(struct reading *reading, int64_t *value, struct error *err)
{
	int rc = value_from_file(reading->path, reading->pattern, value, err);
	if (rc < 0 || !reading->is_total)
		return rc;

	int64_t before = reading->has_total ? reading->total : *value;
	reading->total = *value;
	reading->has_total = true;
	*value = (int64_t)total_advance((uint64_t)before, (uint64_t)reading->total);
	return 0;
}

void readings_prime(struct readings *r)
{
	int64_t ignored;
	for (size_t i = 0; i < r->list.count; i++)
		if (r->list.items[i].is_total)
			(void)file_value(&r->list.items[i], &ignored, NULL);
}

int readings_value(struct readings *r, size_t index, int64_t *value, struct error *err)
{
	struct reading *reading = &r->list.items[index];
	if (reading->gauge.kind < GAUGE_TABLE_COUNT)
		return table_value(r, &reading->gauge, value, err);
	return file_value(reading, value, err);
}

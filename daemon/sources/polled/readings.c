#include "daemon/sources/polled/readings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/sources/polled/devices.h"
#include "daemon/sources/polled/gauge.h"
#include "daemon/sources/polled/hwmon.h"
#include "daemon/sources/polled/running_total.h"
#include "daemon/sources/polled/value_file.h"
#include "support/file.h"

#define READ_BYTES 8192

/* Kept open, since finding the file costs as much as reading it. */
struct proc_table {
	int fd;
	int failure; /* of the last reading */
	struct buffer text;
	struct devices devices;
};

struct reading {
	struct gauge gauge;
	const char *path;
	struct pattern *pattern;
	bool is_unsigned;
	bool is_total;
	struct running_total total;
};

struct readings {
	const char *root;
	struct proc_table tables[GAUGE_TABLE_COUNT];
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
	struct proc_table *table = &r->tables[kind];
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

static int open_file(struct reading *reading, const char *regex, struct error *err)
{
	int rc = regex ? pattern_compile(&reading->pattern, regex, err) : 0;

	/* A look into a pipe or a device would take a value away. */
	struct stat status;
	int64_t value;
	reading->is_unsigned =
		reading->is_total ||
		(rc == 0 && stat(reading->path, &status) == 0 && S_ISREG(status.st_mode) &&
		 value_from_file(reading->path, reading->pattern, &value, NULL) == VALUE_IS_LARGE);
	return rc;
}

bool readings_are_unsigned(const struct readings *r, size_t index)
{
	return r->list.items[index].is_unsigned;
}

int readings_add(struct readings *r, const struct counter *counter, struct error *err)
{
	if (!array_push(&r->list, (struct reading){ .path = counter->path,
						    .is_total = counter->difference,
						    .total.wraps_at = counter->wraps_at }))
		return error_no_memory(err);

	struct reading *reading = &r->list.items[r->list.count - 1];
	gauge_of(counter, &reading->gauge);
	if (reading->gauge.kind == GAUGE_FILE)
		return open_file(reading, counter->regex, err);
	if (reading->gauge.kind == GAUGE_SENSOR)
		return find_sensor(r, counter->id, reading, err);
	return open_table(r, reading->gauge.kind, err);
}

static int read_table(struct proc_table *table)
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
		struct proc_table *table = &r->tables[kind];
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
	struct proc_table *table = &r->tables[gauge->kind];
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

/* rc is the result of reading *value, which becomes the rise. */
static int take_rise(struct reading *reading, int rc, int64_t *value, struct error *err)
{
	/* As a 0, it would pass for a reset, and the next reading for a rise. */
	if (rc == VALUE_IS_ABSENT)
		return error_set(err, ENODATA, "the regex matches nothing in %s", reading->path);

	uint64_t before = reading->total.last, rise;
	enum total_move move = running_total_read(&reading->total, *value,
						  *value < 0 && rc != VALUE_IS_LARGE, &rise);
	*value = (int64_t)rise;
	if (move == TOTAL_ROSE || rc == VALUE_IS_CUT)
		return rc == VALUE_IS_LARGE ? 0 : rc;
	error_format(err, 0,
		     "the total in %s fell from %" PRIu64 " to %" PRIu64 ", which was taken for %s",
		     reading->path, before, reading->total.last,
		     move == TOTAL_WRAPPED ? "a wrap; wraps_at says where it wraps"
					   : "a reset to 0; any rise between the reading before "
					     "and the reset is not seen");
	return move == TOTAL_WRAPPED ? VALUE_WRAPPED : VALUE_WAS_RESET;
}

static int file_value(struct reading *reading, int64_t *value, struct error *err)
{
	int rc = value_from_file(reading->path, reading->pattern, value, err);
	if (rc >= 0 && reading->is_total)
		rc = take_rise(reading, rc, value, err);
	/* An empty reading may pass, but not while there is none to count from. */
	if (rc == -ENODATA && reading->is_total && !reading->total.has_reading)
		return -EINVAL;
	if (rc < 0 || reading->is_total)
		return rc;
	if (*value < 0 && (rc == VALUE_IS_LARGE) != reading->is_unsigned)
		return error_set(err, ERANGE,
				 "the number in %s went %s 2^63, and one capture cannot hold both "
				 "such numbers and negative ones; start it again now",
				 reading->path,
				 reading->is_unsigned ? "negative from beyond" : "beyond");
	return rc == VALUE_IS_LARGE ? 0 : rc;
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

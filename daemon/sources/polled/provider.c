/* Tells the inventory which polled counters this machine has. */
#include "daemon/sources/provider.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/sources/polled/devices.h"
#include "daemon/sources/polled/gauge.h"
#include "daemon/sources/polled/hwmon.h"
#include "support/file.h"

#define DISKSTATS_LIMIT_BYTES (16U << 20)

struct polled_offer {
	struct devices disks;
	struct hwmon hwmon;
};

static void close_offer(void *state)
{
	struct polled_offer *offer = state;
	if (!offer)
		return;
	free(offer->disks.list.items);
	hwmon_free(&offer->hwmon);
	free(offer);
}

/* A kernel without block devices has no table, and so no disks. */
static void find_disks(struct devices *disks, const char *root)
{
	char path[PATH_MAX];
	struct buffer text = { 0 };
	*disks = (struct devices){ .kind = DEVICE_DISK, .root = root };
	gauge_table_path(GAUGE_DISK, root, path, sizeof(path));
	if (file_read(path, DISKSTATS_LIMIT_BYTES, &text, NULL) == 0)
		devices_update(disks, buffer_text(&text));
	buffer_free(&text);
}

static int open_offer(void **state, const struct provider_env *env, struct error *err)
{
	struct polled_offer *offer = calloc(1, sizeof(*offer));
	if (!offer)
		return error_no_memory(err);

	find_disks(&offer->disks, env->machine->root);
	int rc = hwmon_scan(&offer->hwmon, env->machine->root, err);
	if (rc < 0) {
		close_offer(offer);
		return rc;
	}
	*state = offer;
	return 0;
}

static void describe_disk(struct xml_writer *w, const char *disk, enum direction direction)
{
	bool reads = direction == DIRECTION_IN;
	xml_open(w, "event");
	xml_putf(w, "counter", DISK_COUNTER_PREFIX "%s%s", disk,
		 reads ? DISK_READS_SUFFIX : DISK_WRITES_SUFFIX);
	xml_put(w, "title", "Disk I/O");
	xml_putf(w, "name", "%s %s", disk, reads ? "Read" : "Write");
	xml_put(w, "units", "B");
	xml_putf(w, "description", "Bytes %s %s", reads ? "read from" : "written to", disk);
	xml_close(w, "event");
}

static void describe(void *state, const struct provider_env *env, struct xml_writer *w)
{
	const struct polled_offer *offer = state;
	(void)env;

	xml_open(w, "category");
	xml_put(w, "name", "Linux");
	for (size_t i = 0; i < offer->disks.list.count; i++) {
		describe_disk(w, offer->disks.list.items[i].row.name, DIRECTION_IN);
		describe_disk(w, offer->disks.list.items[i].row.name, DIRECTION_OUT);
	}
	xml_close(w, "category");
	hwmon_describe(&offer->hwmon, w);
}

static int check_readable(const char *path, struct error *err)
{
	if (faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) == 0)
		return 0;
	if (errno == EACCES || errno == EPERM)
		return error_set(err, EACCES, "this user may not read %s; run gatord as root",
				 path);
	error_format(err, errno, "cannot read %s", path);
	return -ENOENT;
}

static int check(void *state, const struct provider_env *env, const struct counter *counter,
		 struct error *err)
{
	const struct polled_offer *offer = state;
	struct gauge gauge;
	if (!gauge_of(counter, &gauge))
		return PROVIDER_NOT_MINE;

	if (gauge.kind == GAUGE_FILE)
		return check_readable(counter->path, err);
	if (gauge.kind == GAUGE_SENSOR) {
		const struct sensor *sensor = hwmon_find(&offer->hwmon, counter->id);
		return sensor ? check_readable(sensor->path, err)
			      : error_set(err, ENOENT, "this machine has no such sensor");
	}
	if (*gauge.disk && !devices_find(&offer->disks, gauge.disk))
		return error_set(err, ENOENT, "this machine has no disk %s", gauge.disk);

	char path[PATH_MAX];
	gauge_table_path(gauge.kind, env->machine->root, path, sizeof(path));
	return check_readable(path, err);
}

const struct provider polled_provider = {
	.open = open_offer,
	.close = close_offer,
	.describe = describe,
	.check = check,
};

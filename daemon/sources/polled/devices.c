#include "daemon/sources/polled/devices.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "support/text.h"

#define SECTOR_BYTES 512

static bool is_stacked(const char *root, struct device_row row)
{
	/* That is how sysfs spells the slash of a name such as cciss/c0d0. */
	for (char *slash; (slash = strchr(row.name, '/'));)
		*slash = '!';

	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/sys/block/%s/slaves", root, row.name);
	DIR *dir = opendir(path);
	if (!dir)
		return false;

	const struct dirent *entry;
	while ((entry = readdir(dir)) && entry->d_name[0] == '.')
		continue;
	closedir(dir);
	return entry != NULL;
}

/* Tables keep their order, so a search from the last match on usually ends at once. */
static struct device *find_from(const struct devices *d, const char *name, size_t start)
{
	for (size_t i = 0; i < d->list.count; i++) {
		struct device *device = &d->list.items[(start + i) % d->list.count];
		if (strcmp(device->row.name, name) == 0)
			return device;
	}
	return NULL;
}

/* With NVMe multipath, the bytes of nvme0n1 are also those of its paths, such as nvme0c1n1. */
static bool has_nvme_paths(const struct devices *d, const char *name)
{
	const char *disk = text_starts_with(name, "nvme") ? strchr(name + 1, 'n') : NULL;
	if (!disk)
		return false;

	char paths[sizeof(d->list.items->row.name) + 8];
	text_format(paths, sizeof(paths), "%.*sc[0-9]*%s", (int)(disk - name), name, disk);
	for (size_t i = 0; i < d->list.count; i++)
		if (fnmatch(paths, d->list.items[i].row.name, 0) == 0)
			return true;
	return false;
}

static void advance(const struct devices *d, struct device *device, const struct device_row *row)
{
	uint64_t unit = d->kind == DEVICE_DISK ? SECTOR_BYTES : 1;
	bool moved = false;
	for (size_t i = 0; i < DIRECTION_COUNT; i++) {
		device->moved_bytes[i] =
			total_advance(device->row.totals[i], row->totals[i]) * unit;
		moved |= device->moved_bytes[i] > 0;
	}
	/* Asked each time, since a volume gets its disks after it has appeared. */
	if (moved && d->kind == DEVICE_DISK)
		device->stacked = has_nvme_paths(d, row->name) || is_stacked(d->root, *row);
	device->row = *row;
	device->seen = true;
}

static void forget_unseen(struct devices *d)
{
	size_t kept = 0;
	for (size_t i = 0; i < d->list.count; i++) {
		if (d->list.items[i].seen) {
			d->list.items[kept] = d->list.items[i];
			d->list.items[kept++].seen = false;
		}
	}
	d->list.count = kept;
}

void devices_update(struct devices *d, const char *text)
{
	struct device_row row = { 0 };
	size_t next = 0;
	while (d->kind == DEVICE_DISK ? diskstats_next(&text, &row) : netdev_next(&text, &row)) {
		struct device *device = find_from(d, row.name, next);
		if (device) {
			advance(d, device, &row);
			next = (size_t)(device - d->list.items) + 1;
		} else if (!array_push(&d->list, (struct device){ .row = row, .seen = true })) {
			continue; /* the next reading tries again */
		}
	}
	forget_unseen(d);
}

const struct device *devices_find(const struct devices *d, const char *name)
{
	return find_from(d, name, 0);
}

uint64_t devices_moved_bytes(const struct devices *d, enum direction direction)
{
	uint64_t bytes = 0;
	for (size_t i = 0; i < d->list.count; i++)
		if (!d->list.items[i].stacked)
			bytes += d->list.items[i].moved_bytes[direction];
	return bytes;
}

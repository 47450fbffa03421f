#include "daemon/sources/polled/tables.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "support/text.h"

/* Columns are counted from 0, after the device's name. */
#define NETDEV_RECEIVED_COLUMN 0
#define NETDEV_SENT_COLUMN 8
#define DISKSTATS_READ_COLUMN 2
#define DISKSTATS_WRITTEN_COLUMN 6

static const char *next_line(const char *line)
{
	const char *end = strchrnul(line, '\n');
	return *end ? end + 1 : end;
}

/* Stays within the line, which strtoull() alone would not. */
static bool read_number(const char **text, uint64_t *value)
{
	const char *start = *text + strspn(*text, " \t");
	if (!isdigit((unsigned char)*start))
		return false;

	char *end;
	*value = strtoull(start, &end, 10);
	*text = end;
	return true;
}

static bool read_name(const char **text, struct device_row *row)
{
	const char *start = *text + strspn(*text, " ");
	size_t length = strcspn(start, ": \n");
	if (!length || length >= sizeof(row->name))
		return false;

	memcpy(row->name, start, length);
	row->name[length] = '\0';
	*text = start + length;
	return true;
}

static bool read_totals(const char *text, unsigned in_column, unsigned out_column,
			struct device_row *row)
{
	for (unsigned column = 0; column <= out_column; column++) {
		if (!read_number(&text, &row->totals[DIRECTION_OUT]))
			return false;
		if (column == in_column)
			row->totals[DIRECTION_IN] = row->totals[DIRECTION_OUT];
	}
	return true;
}

bool meminfo_bytes(const char *text, const char *row, int64_t *bytes)
{
	size_t length = strlen(row);
	for (; *text; text = next_line(text)) {
		if (strncmp(text, row, length) != 0 || text[length] != ':')
			continue;

		uint64_t kib;
		text += length + 1;
		return read_number(&text, &kib) && !__builtin_mul_overflow(kib, 1024, bytes);
	}
	return false;
}

bool netdev_next(const char **text, struct device_row *row)
{
	while (**text) {
		const char *line = *text;
		*text = next_line(line);
		if (read_name(&line, row) && *line == ':' &&
		    read_totals(line + 1, NETDEV_RECEIVED_COLUMN, NETDEV_SENT_COLUMN, row))
			return true;
	}
	return false;
}

/* The kernel adds a number to the disk's name, after a "p" if that ends in a digit. */
static bool is_partition_of(const char *name, const char *disk)
{
	size_t length = strlen(disk);
	if (!length || !text_starts_with(name, disk))
		return false;

	const char *number = name + length;
	if (isdigit((unsigned char)disk[length - 1]) && *number++ != 'p')
		return false;
	return *number && !number[strspn(number, "0123456789")];
}

bool diskstats_next(const char **text, struct device_row *row)
{
	while (**text) {
		const char *line = *text;
		*text = next_line(line);

		struct device_row found;
		uint64_t major, minor;
		if (read_number(&line, &major) && read_number(&line, &minor) &&
		    read_name(&line, &found) && !is_partition_of(found.name, row->name) &&
		    read_totals(line, DISKSTATS_READ_COLUMN, DISKSTATS_WRITTEN_COLUMN, &found)) {
			*row = found;
			return true;
		}
	}
	return false;
}

uint64_t total_advance(uint64_t before, uint64_t now)
{
	if (now >= before)
		return now - before;

	uint32_t wrapped = (uint32_t)(now - before);
	return before <= UINT32_MAX && wrapped <= UINT32_MAX / 4 ? wrapped : now;
}

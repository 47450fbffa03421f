#include "daemon/sources/polled/gauge.h"

#include <string.h>

#include "daemon/sources/polled/hwmon.h"
#include "support/text.h"

static const struct {
	const char *id;
	struct gauge gauge;
} fixed[] = {
	{ "Linux_meminfo_memused2", { GAUGE_MEMORY, .row = "MemTotal", .less_row = "MemFree" } },
	{ "Linux_meminfo_memfree", { GAUGE_MEMORY, .row = "MemFree" } },
	{ "Linux_meminfo_bufferram", { GAUGE_MEMORY, .row = "Buffers" } },
	{ "Linux_meminfo_cached", { GAUGE_MEMORY, .row = "Cached" } },
	{ "Linux_meminfo_slab", { GAUGE_MEMORY, .row = "Slab" } },
	{ "Linux_net_rx", { GAUGE_NETWORK, .direction = DIRECTION_IN } },
	{ "Linux_net_tx", { GAUGE_NETWORK, .direction = DIRECTION_OUT } },
	{ "Linux_block_rq_rd", { GAUGE_DISK, .direction = DIRECTION_IN } },
	{ "Linux_block_rq_wr", { GAUGE_DISK, .direction = DIRECTION_OUT } },
};

static bool is_disk_counter(const char *id, const char *suffix, enum direction direction,
			    struct gauge *out)
{
	int length = (int)strlen(id) - (int)(strlen(DISK_COUNTER_PREFIX) + strlen(suffix));
	*out = (struct gauge){ .kind = GAUGE_DISK, .direction = direction };
	return length > 0 && text_starts_with(id, DISK_COUNTER_PREFIX) &&
	       text_ends_with(id, suffix) &&
	       text_format(out->disk, sizeof(out->disk), "%.*s", length,
			   id + strlen(DISK_COUNTER_PREFIX));
}

bool gauge_of(const struct counter *counter, struct gauge *out)
{
	const char *id = counter->id;
	if (counter->source != COUNTER_SYSTEM) {
		*out = (struct gauge){ .kind = GAUGE_FILE };
		return counter->source == COUNTER_FILE;
	}
	if (text_starts_with(id, HWMON_PREFIX)) {
		*out = (struct gauge){ .kind = GAUGE_SENSOR };
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		if (strcmp(id, fixed[i].id) == 0) {
			*out = fixed[i].gauge;
			return true;
		}
	}
	return is_disk_counter(id, DISK_READS_SUFFIX, DIRECTION_IN, out) ||
	       is_disk_counter(id, DISK_WRITES_SUFFIX, DIRECTION_OUT, out);
}

void gauge_table_path(enum gauge_kind kind, const char *root, char *path, size_t size)
{
	static const char *const names[GAUGE_TABLE_COUNT] = {
		[GAUGE_MEMORY] = "meminfo",
		[GAUGE_NETWORK] = "net/dev",
		[GAUGE_DISK] = "diskstats",
	};
	text_format(path, size, "%s/proc/%s", root, names[kind]);
}

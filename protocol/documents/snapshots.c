#include "protocol/documents/snapshots.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "support/xml/writer.h"

static const struct {
	const char *name;
	size_t offset;
} numbers[] = {
	{ "number", offsetof(struct snapshot_info, number) },
	{ "time", offsetof(struct snapshot_info, unix_s) },
	{ "firings", offsetof(struct snapshot_info, firings) },
	{ "suppressed", offsetof(struct snapshot_info, suppressed) },
	{ "bytes", offsetof(struct snapshot_info, bytes) },
};

static int read_snapshot(struct snapshots_document *d, const struct xml_element *e,
			 struct error *err)
{
	struct snapshot_info info = { .name = xml_get(e, "name"),
				      .causes = xml_get_or_empty(e, "causes"),
				      .summary = xml_get_or_empty(e, "summary") };
	if (!info.name)
		return xml_error(err, e, "<snapshot> has no name");

	int rc = xml_get_bool(e, "kept", &info.is_kept, err);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(numbers); i++) {
		uint64_t value = 0;
		rc = xml_get_u64(e, numbers[i].name, INT64_MAX, &value, err);
		memcpy((char *)&info + numbers[i].offset, &value, sizeof(value));
	}
	return rc < 0 || array_push(&d->list, info) ? rc : error_no_memory(err);
}

int snapshots_read(struct snapshots_document *d, const char *name, const void *bytes, size_t length,
		   struct error *err)
{
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &d->arena, "snapshots", name, bytes, length, err);
	if (rc < 0)
		return rc;
	xml_for_each(e, root, "snapshot") {
		rc = read_snapshot(d, e, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static void write_snapshot(const struct snapshot_info *info, struct xml_writer *w)
{
	xml_open(w, "snapshot");
	xml_put(w, "name", info->name);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		uint64_t value;
		memcpy(&value, (const char *)info + numbers[i].offset, sizeof(value));
		xml_putf(w, numbers[i].name, "%" PRIu64, value);
	}
	xml_put(w, "causes", info->causes);
	xml_put(w, "summary", info->summary);
	if (info->is_kept)
		xml_put_bool(w, "kept", true);
	xml_close(w, "snapshot");
}

void snapshots_write(const struct snapshot_info *items, size_t count, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "snapshots");
	for (size_t i = 0; i < count; i++)
		write_snapshot(&items[i], &w);
	xml_close(&w, "snapshots");
}

void snapshots_free(struct snapshots_document *d)
{
	free(d->list.items);
	arena_free(&d->arena);
	*d = (struct snapshots_document){ 0 };
}

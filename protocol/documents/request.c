#include "protocol/documents/request.h"

#include <inttypes.h>

#include "support/text.h"
#include "support/xml/writer.h"

static const char *const types[] = {
	[REQUEST_EVENTS] = "events",
	[REQUEST_COUNTERS] = "counters",
	[REQUEST_CONFIGURATION] = "configuration",
	[REQUEST_DEFAULTS] = "defaults",
	[REQUEST_CAPTURED] = "captured",
	[REQUEST_TRACEPOINTS] = "tracepoints",
	[REQUEST_DOCTOR] = "doctor",
	[REQUEST_HISTORY] = "history",
	[REQUEST_SNAPSHOTS] = "snapshots",
	[REQUEST_SNAPSHOT_FILE] = "snapshot_file",
	NULL,
};

static int read_root(struct request *r, const struct xml_element *root, struct arena *arena,
		     struct error *err)
{
	if (!xml_get_trimmed(root, "type", arena))
		return xml_error(err, root, "<request> has no type");

	unsigned type = 0;
	int rc = xml_get_word(root, "type", types, &type, err);
	if (rc < 0)
		return rc;
	r->type = (enum request_type)type;

	const char *pattern = xml_get_trimmed(root, "pattern", arena);
	if (pattern && !text_format(r->pattern, sizeof(r->pattern), "%s", pattern))
		return xml_error(err, root, "the pattern is longer than the limit of %zu bytes",
				 sizeof(r->pattern) - 1);
	if (!text_format(r->snapshot, sizeof(r->snapshot), "%s",
			 xml_get_or_empty(root, "snapshot")) ||
	    !text_format(r->file, sizeof(r->file), "%s", xml_get_or_empty(root, "file")))
		return xml_error(err, root, "no snapshot or file has so long a name");
	rc = xml_get_u64(root, "offset", INT64_MAX, &r->offset, err);
	if (rc == 0)
		rc = xml_get_u64(root, "last_ns", INT64_MAX, &r->last_ns, err);
	if (rc == 0)
		rc = xml_get_bool(root, "plain", &r->plain, err);
	return rc < 0 ? rc : xml_get_bool(root, "names_only", &r->names_only, err);
}

int request_read(struct request *r, const void *bytes, size_t length, struct error *err)
{
	*r = (struct request){ 0 };
	struct arena arena = { 0 };
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &arena, "request", "request", bytes, length, err);
	if (rc == 0)
		rc = read_root(r, root, &arena, err);
	arena_free(&arena);
	return rc;
}

void request_write(const struct request *r, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "request");
	xml_put(&w, "type", types[r->type]);
	if (r->pattern[0])
		xml_put(&w, "pattern", r->pattern);
	if (r->plain)
		xml_put_bool(&w, "plain", true);
	if (r->names_only)
		xml_put_bool(&w, "names_only", true);
	if (r->last_ns)
		xml_putf(&w, "last_ns", "%" PRIu64, r->last_ns);
	if (r->type == REQUEST_SNAPSHOT_FILE) {
		xml_put(&w, "snapshot", r->snapshot);
		xml_put(&w, "file", r->file);
		xml_putf(&w, "offset", "%" PRIu64, r->offset);
	}
	xml_close(&w, "request");
}

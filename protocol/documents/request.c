#include "protocol/documents/request.h"

#include "support/text.h"
#include "support/xml_writer.h"

static const char *const types[] = {
	[REQUEST_EVENTS] = "events",
	[REQUEST_COUNTERS] = "counters",
	[REQUEST_CONFIGURATION] = "configuration",
	[REQUEST_DEFAULTS] = "defaults",
	[REQUEST_CAPTURED] = "captured",
	[REQUEST_TRACEPOINTS] = "tracepoints",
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
	xml_close(&w, "request");
}

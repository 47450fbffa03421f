#include "protocol/documents/tracepoints.h"

#include "support/xml/writer.h"

static int read_field(struct tracepoint_field *field, const struct xml_element *e,
		      struct error *err)
{
	field->name = xml_get(e, "name");
	field->type = xml_get(e, "type");
	if (!field->name || !field->type)
		return xml_error(err, e, "<field> needs a name and a type");

	uint64_t size = 0;
	int rc = xml_get_u64(e, "size", UINT32_MAX, &size, err);
	field->size = (unsigned)size;
	return rc < 0 ? rc : xml_get_bool(e, "signed", &field->is_signed, err);
}

static int read_tracepoint(struct tracepoint_info *info, const struct xml_element *e,
			   struct arena *arena, struct error *err)
{
	struct tracepoint_field *fields =
		arena_alloc(arena, xml_count(e, "field"), sizeof(*fields));
	if (!fields)
		return error_no_memory(err);
	*info = (struct tracepoint_info){ .name = xml_get(e, "name"), .fields = fields };
	if (!info->name)
		return xml_error(err, e, "<tracepoint> has no name");

	xml_for_each(field, e, "field") {
		int rc = read_field(&fields[info->field_count++], field, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

int tracepoints_read(struct tracepoints_document *d, const char *name, const void *bytes,
		     size_t length, struct error *err)
{
	*d = (struct tracepoints_document){ 0 };
	const struct xml_element *root;
	int rc = xml_parse_as(&root, &d->arena, "tracepoints", name, bytes, length, err);
	if (rc < 0)
		return rc;

	struct tracepoint_info *items =
		arena_alloc(&d->arena, xml_count(root, "tracepoint"), sizeof(*items));
	if (!items)
		return error_no_memory(err);
	d->items = items;
	d->unavailable = xml_get(root, "unavailable");
	xml_for_each(e, root, "tracepoint") {
		rc = read_tracepoint(&items[d->count++], e, &d->arena, err);
		if (rc < 0)
			return rc;
	}
	return 0;
}

static void write_field(const struct tracepoint_field *field, struct xml_writer *w)
{
	xml_open(w, "field");
	xml_put(w, "name", field->name);
	xml_put(w, "type", field->type);
	xml_putf(w, "size", "%u", field->size);
	xml_put_bool(w, "signed", field->is_signed);
	xml_close(w, "field");
}

void tracepoints_write(const struct tracepoints_document *d, struct buffer *out)
{
	struct xml_writer w = { .out = out };
	xml_declare(&w);
	xml_open(&w, "tracepoints");
	xml_put(&w, "unavailable", d->unavailable);
	for (size_t i = 0; i < d->count; i++) {
		xml_open(&w, "tracepoint");
		xml_put(&w, "name", d->items[i].name);
		for (size_t j = 0; j < d->items[i].field_count; j++)
			write_field(&d->items[i].fields[j], &w);
		xml_close(&w, "tracepoint");
	}
	xml_close(&w, "tracepoints");
}

void tracepoints_free(struct tracepoints_document *d)
{
	arena_free(&d->arena);
	*d = (struct tracepoints_document){ 0 };
}

/* tracepoints_xml.c: the kernel's tracepoints and their fields, for gavial. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/inventory/state.h"
#include "protocol/documents/tracepoints.h"
#include "support/text.h"

struct tracepoint_search {
	char pattern[sizeof(((struct request *)NULL)->pattern)];
	bool is_glob;
	ARRAY(struct tracepoint_info) found;
	struct arena *arena;
};

static bool matches(const struct tracepoint_search *s, const char *tracepoint)
{
	if (!s->is_glob)
		return strcasestr(tracepoint, s->pattern) != NULL;
	const char *slash = strchr(tracepoint, '/');
	return fnmatch(s->pattern, tracepoint, FNM_CASEFOLD) == 0 ||
	       (slash && fnmatch(s->pattern, slash + 1, FNM_CASEFOLD) == 0);
}

static void on_tracepoint(void *argument, const char *tracepoint)
{
	struct tracepoint_search *s = argument;
	if (!matches(s, tracepoint))
		return;
	struct tracepoint_info info = { .name = arena_copy(s->arena, tracepoint) };
	s->arena->failed |= !array_push(&s->found, info);
}

/* One whose format cannot be read is still listed, with no fields. */
static void add_fields(struct tracepoint_info *info, struct formats *formats, struct arena *arena)
{
	const struct format *format;
	struct error ignored;
	if (formats_find(formats, info->name, &format, &ignored) < 0)
		return;

	struct tracepoint_field *fields = arena_alloc(arena, format->field_count, sizeof(*fields));
	info->fields = fields;
	for (size_t i = format->common_count; fields && i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		fields[info->field_count++] =
			(struct tracepoint_field){ field->name, field->declared_type, field->size,
						   field->is_signed };
	}
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct tracepoint_info *)a)->name,
		      ((const struct tracepoint_info *)b)->name);
}

int inventory_tracepoints_xml(struct inventory *inv, const struct request *request,
			      struct buffer *out, struct error *err)
{
	struct tracepoints_document d = { 0 };
	struct tracepoint_search s = { .is_glob = strpbrk(request->pattern, "*?[") != NULL,
				       .arena = &d.arena };
	text_format(s.pattern, sizeof(s.pattern), "%s", request->pattern);
	char *colon = strchr(s.pattern, ':');
	if (colon)
		*colon = '/';

	struct error cause;
	struct formats *formats = tracing_formats(inv->config.env.tracing);
	if (tracing_dir(inv->config.env.tracing, &cause))
		formats_list(formats, NULL, on_tracepoint, &s);
	else
		d.unavailable = cause.text;
	if (s.found.count)
		qsort(s.found.items, s.found.count, sizeof(*s.found.items), compare_names);
	for (size_t i = 0; i < s.found.count && !request->names_only; i++)
		add_fields(&s.found.items[i], formats, &d.arena);

	d.items = s.found.items;
	d.count = s.found.count;
	tracepoints_write(&d, out);
	out->failed |= d.arena.failed;
	free(s.found.items);
	tracepoints_free(&d);
	return inventory_result(inv, out, err);
}

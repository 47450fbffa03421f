#include "events/decode/format.h"

#include <stdlib.h>

#include "events/decode/format_state.h"
#include "events/decode/value_names.h"
#include "support/text.h"

#define PRINT_HEADING "\nprint fmt:"

/* No event of a kernel has more. Each one takes a walk through the print format. */
#define NAMED_FIELDS 128

int formats_open(struct formats **out, const struct format_source *source, struct error *err)
{
	struct formats *f = calloc(1, sizeof(*f));
	if (!f)
		return error_no_memory(err);
	if (source)
		f->source = *source;
	f->long_bytes = sizeof(uint64_t);
	*out = f;
	return 0;
}

void formats_set_kernel(struct formats *f, const char *uname)
{
	const char *node = strchr(uname, ' ');
	const char *release = node ? strchr(node + 1, ' ') : NULL;
	if (!release)
		return;

	/* Nothing in a format file tells that 0x came to a call's arguments in Linux 6.18. */
	char *dot;
	unsigned long major = strtoul(release, &dot, 10);
	if (*dot == '.')
		f->has_bare_arguments =
			major < 6 || (major == 6 && strtoul(dot + 1, NULL, 10) < 18);
	if (strstr(release, " armv5") || strstr(release, " armv6") || strstr(release, " armv7") ||
	    strstr(release, " i686 "))
		f->long_bytes = sizeof(uint32_t);
}

const struct print_format *format_print(const struct format *format)
{
	return &((const struct loaded *)format)->print;
}

static void free_loaded(struct loaded *l)
{
	if (!l)
		return;
	print_format_free(&l->print);
	free(l->fields.items);
	arena_free(&l->arena);
	free(l);
}

void formats_close(struct formats *f)
{
	if (!f)
		return;
	for (size_t i = 0; i < f->loaded.count; i++)
		free_loaded(f->loaded.items[i]);
	free(f->loaded.items);
	map_free(&f->by_id);
	map_free(&f->string_by_address);
	buffer_free(&f->strings_text);
	buffer_free(&f->strings);
	buffer_free(&f->value_names);
	string_map_free(&f->value_name_places);
	free(f);
}

static unsigned long_bytes_of(const struct formats *f, const struct format *format)
{
	for (size_t i = 0; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		const char *name = field->declared_type;
		uint32_t size = field->register_size ? field->register_size : field->size;
		struct c_type type;
		bool is_long = c_type_find(name, strlen(name), 0, &type) && !type.size;
		if (field->type <= FIELD_TEXT_POINTER && size >= sizeof(uint32_t) &&
		    (is_long || field->register_size))
			return size;
	}
	return f->long_bytes;
}

static int parse(const struct formats *f, struct loaded *l, const char *group, const char *text,
		 struct error *err)
{
	const char *print = strstr(text, PRINT_HEADING);
	char *head = strndup(text, print ? (size_t)(print - text) : strlen(text));
	if (!head)
		return error_no_memory(err);
	l->format.text = arena_copy(&l->arena, text);
	bool is_understood = format_read_head(l, group, head);
	free(head);
	if (l->arena.failed)
		return error_no_memory(err);
	if (!is_understood)
		return error_set(err, EPROTO, "the format of a tracepoint in %s is not understood",
				 group);

	l->print.long_bytes = long_bytes_of(f, &l->format);
	print = print ? print + strlen(PRINT_HEADING) : "";
	if (!print_format_parse(&l->print, &l->format, print))
		return error_no_memory(err);
	for (size_t i = l->format.common_count; i < l->fields.count && i < NAMED_FIELDS; i++)
		l->fields.items[i].kind = value_kind_of(&l->format, &l->fields.items[i]);
	return 0;
}

int formats_add(struct formats *f, const char *group, const char *text, const struct format **out,
		struct error *err)
{
	struct loaded *l = calloc(1, sizeof(*l));
	int rc = l ? parse(f, l, group ? group : "unknown", text, err) : error_no_memory(err);
	if (rc == 0 && !array_push(&f->loaded, l))
		rc = error_no_memory(err);
	if (rc < 0) {
		free_loaded(l);
		return rc;
	}
	l->any_group = !group;
	if (!map_put(&f->by_id, l->format.id, f->loaded.count - 1))
		return error_no_memory(err);
	if (out)
		*out = &l->format;
	return 0;
}

int formats_find(struct formats *f, const char *tracepoint, const struct format **out,
		 struct error *err)
{
	const char *slash = strchr(tracepoint, '/');
	for (size_t i = 0; slash && i < f->loaded.count; i++) {
		const struct loaded *l = f->loaded.items[i];
		if (strcmp(l->format.tracepoint, tracepoint) == 0 ||
		    (l->any_group && strcmp(l->format.event, slash + 1) == 0)) {
			*out = &l->format;
			return 0;
		}
	}

	struct buffer text = { 0 };
	int rc = -ENOENT;
	if (slash && f->source.read_format)
		rc = f->source.read_format(f->source.context, tracepoint, &text, err);
	if (rc == 0) {
		char group[128];
		text_format(group, sizeof(group), "%.*s", (int)(slash - tracepoint), tracepoint);
		rc = formats_add(f, group, buffer_text(&text), out, err);
	}
	buffer_free(&text);
	if (rc == -ENOENT)
		return error_set(err, ENOENT, "tracepoint %s not found", tracepoint);
	return rc;
}

const struct format *formats_with_id(const struct formats *f, uint32_t id)
{
	const uint64_t *index = map_find(&f->by_id, id);
	return index ? &f->loaded.items[*index]->format : NULL;
}

void formats_list(const struct formats *f, const char *group,
		  void (*visit)(void *argument, const char *tracepoint), void *argument)
{
	if (f->source.list) {
		f->source.list(f->source.context, group, visit, argument);
		return;
	}
	for (size_t i = 0; i < f->loaded.count; i++) {
		const char *tracepoint = f->loaded.items[i]->format.tracepoint;
		if (!group ||
		    (text_starts_with(tracepoint, group) && tracepoint[strlen(group)] == '/'))
			visit(argument, tracepoint);
	}
}

/* A line reads: 0xffffa22350dfbe28 : "Rescheduling interrupts" */
static bool add_string(struct formats *f, const char *line, size_t length)
{
	const char *open = memchr(line, '"', length);
	const char *close = memrchr(line, '"', length);
	if (!open || open == close)
		return true;

	uint64_t address = strtoull(line, NULL, 16);
	size_t offset = f->strings.length;
	for (const char *at = open + 1; at < close; at++) {
		bool is_escape = at[0] == '\\' && at + 1 < close && strchr("nt\"", at[1]);
		at += is_escape;
		buffer_add_byte(&f->strings, !is_escape || *at == '"' ? (uint8_t)*at
					     : *at == 'n'	      ? '\n'
								      : '\t');
	}
	buffer_add_byte(&f->strings, '\0');
	return !f->strings.failed && map_put(&f->string_by_address, address, offset);
}

int formats_add_strings(struct formats *f, const char *text, struct error *err)
{
	f->strings_tried = true;
	buffer_add_text(&f->strings_text, text);
	for (const char *line = text; *line;) {
		size_t length = strcspn(line, "\n");
		if (!add_string(f, line, length))
			return error_no_memory(err);
		line += length + (line[length] == '\n');
	}
	return 0;
}

const char *formats_strings(struct formats *f)
{
	if (!f->strings_tried && f->source.read_strings) {
		/* Without the file, groups are named by address, which is still correct. */
		struct buffer text = { 0 };
		if (f->source.read_strings(f->source.context, &text, NULL) == 0)
			formats_add_strings(f, buffer_text(&text), NULL);
		buffer_free(&text);
		f->strings_tried = true;
	}
	return buffer_text(&f->strings_text);
}

const char *formats_string_at(const struct formats *f, uint64_t address)
{
	const uint64_t *offset = map_find(&f->string_by_address, address);
	return offset ? (const char *)f->strings.data + *offset : NULL;
}

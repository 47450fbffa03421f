#include "events/format.h"

#include <stdlib.h>

#include "events/format_state.h"
#include "events/print_check.h"
#include "support/text.h"

/* These exist only in a build with LeakSanitizer. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void __lsan_disable(void) __attribute__((weak));
void __lsan_enable(void) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

int formats_open(struct formats **out, const struct format_source *source, struct error *err)
{
	struct formats *f = calloc(1, sizeof(*f));
	if (f)
		f->tep = tep_alloc();
	if (!f || !f->tep) {
		free(f);
		return error_no_memory(err);
	}
	if (source)
		f->source = *source;

	/* It grumbles about print formats that it cannot follow; the fields are still good. */
	tep_set_loglevel(TEP_LOG_NONE);
	tep_set_file_bigendian(f->tep, tep_is_bigendian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(f->tep, 8);
	*out = f;
	return 0;
}

static void free_loaded(struct loaded *l)
{
	if (!l)
		return;
	free(l->fields);
	free(l->tracepoint);
	free(l->text);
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
	tep_free(f->tep);
	free(f);
}

static enum field_type type_of(const struct tep_format_field *field)
{
	/* libtraceevent calls any array of bytes a string; an address in u8[4] is not one. */
	bool text = strstr(field->type, "char") && !strstr(field->type, "unsigned");

	if (field->flags & TEP_FIELD_IS_DYNAMIC)
		return text ? FIELD_DYNAMIC_TEXT : FIELD_DYNAMIC_ARRAY;
	if (field->flags & TEP_FIELD_IS_ARRAY)
		return text ? FIELD_TEXT : FIELD_ARRAY;
	if (field->size != 1 && field->size != 2 && field->size != 4 && field->size != 8)
		return FIELD_ARRAY;
	return text && (field->flags & TEP_FIELD_IS_POINTER) ? FIELD_TEXT_POINTER : FIELD_INTEGER;
}

static size_t copy_fields(struct field *out, const struct tep_format_field *list)
{
	size_t count = 0;
	for (const struct tep_format_field *field = list; field; field = field->next, count++) {
		if (!out)
			continue;
		out[count] = (struct field){
			.name = field->name,
			.declared_type = field->type,
			.type = type_of(field),
			.offset = (uint32_t)field->offset,
			.size = (uint32_t)field->size,
			.is_signed = field->flags & TEP_FIELD_IS_SIGNED,
			.is_relative = text_starts_with(field->type, "__rel_loc"),
		};
	}
	return count;
}

static struct loaded *describe(struct tep_event *event, const char *group, const char *text)
{
	size_t common = copy_fields(NULL, event->format.common_fields);
	size_t count = common + copy_fields(NULL, event->format.fields);
	struct loaded *l = calloc(1, sizeof(*l));
	if (!l)
		return NULL;

	l->fields = calloc(count + 1, sizeof(*l->fields));
	l->text = strdup(text);
	if (asprintf(&l->tracepoint, "%s/%s", group, event->name) < 0)
		l->tracepoint = NULL;
	if (!l->fields || !l->text || !l->tracepoint) {
		free_loaded(l);
		return NULL;
	}
	copy_fields(l->fields, event->format.common_fields);
	copy_fields(l->fields + common, event->format.fields);
	l->event = event;
	l->printable = print_check(event);
	l->format = (struct format){
		.tracepoint = l->tracepoint,
		.event = l->tracepoint + strlen(group) + 1,
		.text = l->text,
		.id = (uint32_t)event->id,
		.fields = l->fields,
		.field_count = count,
		.common_count = common,
	};
	return l;
}

/* libtraceevent 1.7 leaks a token for each print format that it gives up on. */
static enum tep_errno parse(struct formats *f, struct tep_event **event, const char *text,
			    const char *system)
{
	if (__lsan_disable)
		__lsan_disable();
	enum tep_errno rc = tep_parse_format(f->tep, event, text, strlen(text), system);
	if (__lsan_enable)
		__lsan_enable();
	return rc;
}

int formats_add(struct formats *f, const char *group, const char *text, const struct format **out,
		struct error *err)
{
	const char *system = group ? group : "unknown";
	struct tep_event *event = NULL;
	enum tep_errno rc = parse(f, &event, text, system);
	if (rc != 0) {
		/* A print format that it cannot follow must not cost us the fields. */
		struct buffer plain = { 0 };
		const char *print = strstr(text, "\nprint fmt:");
		buffer_add(&plain, text, print ? (size_t)(print - text) : 0);
		buffer_add_text(&plain, "\nprint fmt: \"\"\n");
		rc = parse(f, &event, buffer_text(&plain), system);
		buffer_free(&plain);
	}
	if (rc != 0 || !event || event->id < 0 || event->id > UINT16_MAX)
		return error_set(err, EPROTO, "the format of a tracepoint in %s is not understood",
				 system);

	struct loaded *l = describe(event, system, text);
	if (!l || !array_push(&f->loaded, l)) {
		free_loaded(l);
		return error_no_memory(err);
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
		if (strcmp(l->tracepoint, tracepoint) == 0 ||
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
	for (size_t i = 0; i < f->loaded.count; i++)
		if (!group || strcmp(f->loaded.items[i]->event->system, group) == 0)
			visit(argument, f->loaded.items[i]->tracepoint);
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
	buffer_add(&f->strings, open + 1, (size_t)(close - open) - 1);
	buffer_add_byte(&f->strings, '\0');
	if (f->strings.failed)
		return false;

	/* libtraceevent wants the quotes, and looks at the last three bytes unchecked. */
	char quoted[1024];
	if (close - open > 2 &&
	    text_format(quoted, sizeof(quoted), "%.*s", (int)(close - open) + 1, open))
		tep_register_print_string(f->tep, quoted, address);
	return map_put(&f->string_by_address, address, offset);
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

#include "events/format.h"

#include <stdlib.h>

#include <event-parse.h>
#include <trace-seq.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "support/array.h"
#include "support/map.h"
#include "support/text.h"

struct loaded {
	struct format format; /* first, so that a format leads back here */
	struct tep_event *event;
	struct field *fields;
	char *tracepoint;
	char *text;
	bool any_group;
};

struct formats {
	struct format_source source;
	struct tep_handle *tep;
	ARRAY(struct loaded *) loaded;
	struct map by_id; /* to an index in loaded */
	struct buffer strings_text;
	struct buffer strings;	      /* each one ended by a NUL */
	struct map string_by_address; /* to an offset in strings */
	bool strings_tried;
};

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
#ifdef __SANITIZE_ADDRESS__
	__lsan_disable();
#endif
	enum tep_errno rc = tep_parse_format(f->tep, event, text, strlen(text), system);
#ifdef __SANITIZE_ADDRESS__
	__lsan_enable();
#endif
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
	for (size_t i = 0; i < f->string_by_address.capacity; i++) {
		const struct map_slot *slot = &f->string_by_address.slots[i];
		if (slot->used)
			tep_register_print_string(f->tep, (char *)f->strings.data + slot->value,
						  slot->key);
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

static bool is_field(const struct tep_print_arg *arg, const char *name)
{
	while (arg && arg->type == TEP_PRINT_TYPE)
		arg = arg->typecast.item;
	return arg && arg->type == TEP_PRINT_FIELD && strcmp(arg->field.name, name) == 0;
}

void formats_symbols(const struct format *format, const struct field *field,
		     void (*visit)(void *argument, int64_t value, const char *name), void *argument)
{
	const struct tep_event *event = ((const struct loaded *)format)->event;

	for (const struct tep_print_arg *arg = event->print_fmt.args; arg; arg = arg->next) {
		if (arg->type != TEP_PRINT_SYMBOL || !is_field(arg->symbol.field, field->name))
			continue;
		for (const struct tep_print_flag_sym *s = arg->symbol.symbols; s; s = s->next) {
			/* An enumerator that the kernel left unresolved has no usable value. */
			int64_t value;
			if (s->value && s->str && text_to_i64(s->value, &value))
				visit(argument, value, s->str);
		}
		return;
	}
}

/* libtraceevent trusts the record, so every field must be known to lie inside it. */
static bool is_whole(const struct format *format, const struct record *record)
{
	for (size_t i = 0; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		const uint8_t *bytes;
		size_t length;
		if (!field_bytes(field, record, &bytes, &length))
			return false;
	}
	return true;
}

/* The kernel prints system calls its own way: sys_NAME(a: 1, b: 0x10) and sys_NAME -> 0x0. */
static void render_syscall(const struct format *format, const struct record *record,
			   struct buffer *out)
{
	bool entering = text_starts_with(format->event, "sys_enter_");
	buffer_printf(out, "sys_%s%s", strchr(format->event + strlen("sys_"), '_') + 1,
		      entering ? "(" : " -> ");

	const char *separator = "";
	for (size_t i = format->common_count + 1; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		int64_t value;
		if (field->type > FIELD_TEXT_POINTER || !field_integer(field, record, &value))
			continue;
		if (entering)
			buffer_printf(out, "%s%s: ", separator, field->name);
		buffer_printf(out, entering && value >= 0 && value < 10 ? "%llu" : "0x%llx",
			      (unsigned long long)value);
		separator = ", ";
	}
	if (entering)
		buffer_add_byte(out, ')');
}

bool formats_render(struct formats *f, const struct record *record, struct buffer *out)
{
	const struct format *format = formats_with_id(f, record->event_id);
	if (!format || record->length < RECORD_HEADER_BYTES || !is_whole(format, record) ||
	    record_event_id(record->data) != record->event_id)
		return false;
	if (text_starts_with(format->event, "sys_enter_") ||
	    text_starts_with(format->event, "sys_exit_")) {
		render_syscall(format, record, out);
		return !out->failed;
	}

	/* An aligned copy, whose zeroed tail ends any string that lacks its NUL. */
	uint8_t *copy = calloc(1, (size_t)record->length + 16);
	if (!copy)
		return false;
	memcpy(copy, record->data, record->length);

	struct tep_record raw = { .data = copy, .size = (int)record->length };
	struct trace_seq text;
	trace_seq_init(&text);
	tep_print_event(f->tep, &text, &raw, "%s", TEP_PRINT_INFO);
	buffer_printf(out, "%s: ", format->event);
	buffer_add(out, text.buffer, text.len - (text.len && text.buffer[text.len - 1] == '\n'));
	trace_seq_destroy(&text);
	free(copy);
	return !out->failed;
}

/*
 * Reads the head of a format file: its name, its id and its fields. A capture may hold a damaged
 * one, on which libtraceevent's parser crashes.
 */
#include <ctype.h>
#include <stdlib.h>

#include "events/decode/format_state.h"
#include "events/decode/syscall.h"
#include "support/text.h"

#define LIMIT_FIELDS 1024

/* Finds "KEY:NUMBER" in a line, where a semicolon or the line's end follows it. */
static bool read_number(const char *line, const char *key, uint32_t *value)
{
	const char *at = strstr(line, key);
	char *end;
	if (!at)
		return false;
	at += strlen(key);
	unsigned long long number = strtoull(at, &end, 10);
	*value = (uint32_t)number;
	return end > at && number <= INT32_MAX && (!*end || *end == ';');
}

static enum field_type type_of(const char *type, uint32_t size)
{
	/* An address in unsigned char[4] is no text. */
	bool is_text = strstr(type, "char") && !strstr(type, "unsigned");

	if (text_starts_with(type, "__data_loc") || text_starts_with(type, "__rel_loc"))
		return is_text ? FIELD_DYNAMIC_TEXT : FIELD_DYNAMIC_ARRAY;
	if (strchr(type, '['))
		return is_text ? FIELD_TEXT : FIELD_ARRAY;
	if (size != 1 && size != 2 && size != 4 && size != 8)
		return FIELD_ARRAY;
	return is_text && strchr(type, '*') ? FIELD_TEXT_POINTER : FIELD_INTEGER;
}

/* Each star stands apart, however the kernel's source has it: "char * const *". */
static const char *spell_type(struct arena *arena, const char *type, const char *bounds)
{
	struct buffer text = { 0 };
	for (const char *at = type; *at; at++) {
		if (at > type && at[-1] != ' ' && *at != ' ' && (*at == '*' || at[-1] == '*'))
			buffer_add_byte(&text, ' ');
		buffer_add_byte(&text, (uint8_t)*at);
	}
	const char *spelt = arena_printf(arena, "%s%s", buffer_text(&text), bounds);
	arena->failed |= text.failed;
	buffer_free(&text);
	return spelt;
}

/* "char comm[16];\toffset:8;\tsize:16;\tsigned:0;" has the type "char[16]". */
static bool read_field(struct arena *arena, char *line, struct field *field)
{
	uint32_t sign = 0;
	char *end = strchr(line, ';');
	if (!end || !read_number(end, "offset:", &field->offset) ||
	    !read_number(end, "size:", &field->size))
		return false;
	field->is_signed = read_number(end, "signed:", &sign) && sign;

	*end = '\0';
	char *bounds = end > line && end[-1] == ']' ? strchr(line, '[') : end;
	char *name = bounds;
	while (name && name > line && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	if (name == bounds)
		return false;

	field->name = arena_copy_part(arena, name, (size_t)(bounds - name));
	*name = '\0';
	field->declared_type = spell_type(arena, text_trim(line), bounds);
	field->type = type_of(field->declared_type, field->size);
	field->is_relative = text_starts_with(field->declared_type, "__rel_loc");
	return true;
}

static void type_arguments(struct loaded *l)
{
	struct field *fields = l->fields.items;
	for (size_t i = l->format.common_count + 1; i < l->fields.count; i++) {
		syscall_type_argument(&fields[i]);
		fields[i].is_displaced |= fields[i].register_size && fields[i - 1].is_displaced;
	}
}

bool format_read_head(struct loaded *l, const char *group, char *head)
{
	struct format *format = &l->format;
	const char *event = "";
	char *rest = NULL;

	format->id = UINT32_MAX;
	for (char *line = strtok_r(head, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		struct field field = { 0 };
		line = text_trim(line);
		if (text_starts_with(line, "name:")) {
			event = text_trim(line + strlen("name:"));
		} else if (text_starts_with(line, "field:")) {
			if (l->fields.count == LIMIT_FIELDS ||
			    !read_field(&l->arena, line + strlen("field:"), &field))
				return false;
			if (format->common_count == l->fields.count)
				format->common_count += text_starts_with(field.name, "common_");
			l->arena.failed |= !array_push(&l->fields, field);
		} else if (strcmp(line, "format:") != 0 && !read_number(line, "ID:", &format->id)) {
			return false;
		}
	}

	format->tracepoint = arena_printf(&l->arena, "%s/%s", group, event);
	if (l->arena.failed || !*event || format->id > UINT16_MAX || !l->fields.count)
		return false;
	format->event = format->tracepoint + strlen(group) + 1;
	format->fields = l->fields.items;
	format->field_count = l->fields.count;
	if (syscall_is_event(format))
		type_arguments(l);
	return true;
}

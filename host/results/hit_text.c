#include "host/results/hit_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "events/decode/value_names.h"
#include "events/text/trace_line.h"
#include "host/results/results.h"
#include "host/stream/phases.h"
#include "host/text/json.h"
#include "host/text/terminal.h"
#include "support/text.h"

#define TASK_COLUMNS 16

const char *hit_task(const struct stream *s, const struct hit *hit)
{
	const char *name =
		hit->tid ? tasks_name(stream_tasks(s), hit->tid, hit->time_ns) : IDLE_TASK;
	return name ? name : UNKNOWN_TASK;
}

void hit_add_source(struct buffer *out, const struct counter *counter)
{
	const char *name = counter->function ? counter->function : counter->tracepoint;
	const char *slash = name && !counter->function ? strchr(name, '/') : NULL;
	if (slash)
		buffer_printf(out, "%.*s:%s", (int)(slash - name), name, slash + 1);
	else
		buffer_add_text(out, name ? name : counter->id);
}

/* Such a hit holds a line of text, and no record. */
static bool is_marker(const struct stream *s, const struct hit *hit)
{
	return phases_are_logged_by(stream_series(s, hit->series)->counter);
}

static void add_marker(struct buffer *out, const struct hit *hit)
{
	size_t start = strlen(TRACE_MARKER_EVENT ": "), end = hit->length;
	while (end > start && hit->data[end - 1] == '\n')
		end--;
	if (end > start)
		buffer_add(out, hit->data + start, end - start);
}

static const struct format *read_record(struct stream *s, const struct hit *hit,
					struct record *record)
{
	uint16_t id;
	if (hit->length < RECORD_HEADER_BYTES || is_marker(s, hit))
		return NULL;
	memcpy(&id, hit->data, sizeof(id));
	*record = (struct record){
		.event_id = id, .tid = hit->tid, .data = hit->data, .length = (uint32_t)hit->length
	};
	return formats_with_id(stream_formats(s), id);
}

/* A field as a number, or else as text. */
struct field_value {
	bool is_number;
	struct wide number;
	struct buffer text; /* a string, or the bytes of an array in hexadecimal */
};

static bool read_value(struct stream *s, const struct field *field, const struct record *record,
		       struct field_value *value)
{
	const uint8_t *bytes;
	size_t length;
	int64_t number;

	buffer_clear(&value->text);
	value->is_number = field->type == FIELD_INTEGER || field->type == FIELD_TEXT_POINTER;
	if (value->is_number) {
		if (field->is_displaced || !field_integer(field, record, &number))
			return false;
		value->number = wide_from(number, !field->is_signed);
		const char *string =
			field->type == FIELD_TEXT_POINTER
				? formats_string_at(stream_formats(s), (uint64_t)number)
				: NULL;
		value->is_number = !string;
		buffer_add_text(&value->text, string ? string : "");
	} else if (!field_bytes(field, record, &bytes, &length)) {
		return false;
	} else if (field->type == FIELD_TEXT || field->type == FIELD_DYNAMIC_TEXT) {
		buffer_add(&value->text, bytes, length);
	} else {
		for (size_t i = 0; i < length; i++)
			buffer_printf(&value->text, "%02x", bytes[i]);
	}
	return true;
}

static void add_raw_fields(struct buffer *out, struct stream *s, const struct format *format,
			   const struct record *record)
{
	struct field_value value = { 0 };
	char digits[WIDE_TEXT_BYTES];
	for (size_t i = format->common_count; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		buffer_printf(out, "%s%s=", i > format->common_count ? " " : "", field->name);
		if (!read_value(s, field, record, &value))
			buffer_add_byte(out, '?');
		else if (value.is_number && strchr(field->declared_type, '*'))
			buffer_printf(out, "0x%" PRIx64, value.number.low);
		else if (value.is_number)
			buffer_add_text(out, wide_format(value.number, digits));
		else
			buffer_add_text(out, buffer_text(&value.text));
	}
	buffer_free(&value.text);
}

/* Appends the record's fields as the kernel prints them or, if `raw`, as name=value. */
static void hit_add_fields(struct buffer *out, struct stream *s, const struct hit *hit, bool raw)
{
	struct record record;
	const struct format *format = read_record(s, hit, &record);
	if (is_marker(s, hit)) {
		add_marker(out, hit);
		return;
	}
	if (!format) {
		buffer_add_text(out, "(the record's format is not known)");
		return;
	}

	struct buffer rendered = { 0 };
	const char *text = "";
	struct rendering rendering;
	if (!raw && formats_render(stream_formats(s), &record, &rendered, &rendering) &&
	    !rendering.lacks_values) {
		text = buffer_text(&rendered);
		size_t name = strlen(format->event);
		if (text_starts_with(text, format->event) && text_starts_with(text + name, ": "))
			text += name + strlen(": ");
	}
	if (*text)
		buffer_add_text(out, text);
	else
		add_raw_fields(out, s, format, &record);
	buffer_free(&rendered);
}

/* False if the text lacks the address. */
static bool replace_address(struct buffer *text, int64_t address, const char *name)
{
	char digits[24];
	text_format(digits, sizeof(digits), "0x%" PRIx64, (uint64_t)address);
	const char *start = buffer_text(text), *at = strstr(start, digits);
	if (!at || isxdigit((unsigned char)at[strlen(digits)]))
		return false;

	struct buffer replaced = { .failed = text->failed };
	buffer_printf(&replaced, "%.*s%s%s", (int)(at - start), start, name, at + strlen(digits));
	buffer_free(text);
	*text = replaced;
	return true;
}

/* A function stands for its address, as in the kernel's text. Other names follow the fields. */
static void add_names(struct buffer *text, struct stream *s, const struct hit *hit)
{
	const struct name_source source = formats_value_names(stream_formats(s));
	struct record record;
	const struct format *format = read_record(s, hit, &record);
	struct buffer name = { 0 };
	bool any = false;

	for (size_t i = 0; format && i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		int64_t value;
		buffer_clear(&name);
		if (!value_name(&source, format, field, &record, &name) ||
		    (field->kind == VALUE_CODE && field_integer(field, &record, &value) &&
		     replace_address(text, value, buffer_text(&name))) ||
		    strstr(buffer_text(text), buffer_text(&name)))
			continue;
		buffer_printf(text, " %s%s=%s", any ? "" : "[", field->name, buffer_text(&name));
		any = true;
	}
	buffer_add_text(text, any ? "]" : "");
	buffer_free(&name);
}

void hit_add_line(struct buffer *out, struct stream *s, const struct hit *hit, bool raw)
{
	struct buffer part = { 0 };
	const char *task = hit_task(s, hit);
	text_add_printable(&part, task, strlen(task));
	size_t width = terminal_text_width(buffer_text(&part));
	buffer_printf(out, "%*s%s %7" PRId32 " [%03" PRIu32 "] %14s: ",
		      width < TASK_COLUMNS ? (int)(TASK_COLUMNS - width) : 0, "",
		      buffer_text(&part), hit->tid, hit->cpu, seconds_format(hit->time_ns).text);

	buffer_clear(&part);
	hit_add_source(&part, stream_series(s, hit->series)->counter);
	buffer_add_text(&part, ": ");
	hit_add_fields(&part, s, hit, raw);
	if (!raw)
		add_names(&part, s, hit);
	text_add_printable(out, buffer_text(&part), part.length);
	buffer_free(&part);
}

static json_t *fields_json(struct stream *s, const struct hit *hit)
{
	struct record record;
	const struct format *format = read_record(s, hit, &record);
	if (!format)
		return json_null();

	json_t *object = json_object();
	struct field_value value = { 0 };
	for (size_t i = format->common_count; i < format->field_count; i++) {
		const struct field *field = &format->fields[i];
		if (read_value(s, field, &record, &value))
			json_put(object, field->name,
				 value.is_number ? json_wide(value.number)
						 : json_text(buffer_text(&value.text)));
	}
	buffer_free(&value.text);
	return object;
}

static json_t *names_json(struct stream *s, const struct hit *hit)
{
	const struct name_source source = formats_value_names(stream_formats(s));
	struct record record;
	const struct format *format = read_record(s, hit, &record);
	struct buffer name = { 0 };
	json_t *object = json_object();

	for (size_t i = 0; format && i < format->field_count; i++) {
		buffer_clear(&name);
		if (value_name(&source, format, &format->fields[i], &record, &name))
			json_put(object, format->fields[i].name, json_text(buffer_text(&name)));
	}
	buffer_free(&name);
	return object;
}

json_t *hit_json(struct stream *s, const struct hit *hit)
{
	int32_t pid = hit->pid ? hit->pid : tasks_pid(stream_tasks(s), hit->tid);
	struct buffer text = { 0 };
	json_t *object = json_object();

	json_put(object, "time_ns", json_u64(hit->time_ns));
	json_put(object, "cpu", json_u64(hit->cpu));
	json_put(object, "task", json_text(hit_task(s, hit)));
	json_put(object, "pid", pid || !hit->tid ? json_integer(pid) : json_null());
	json_put(object, "tid", json_integer(hit->tid));
	hit_add_source(&text, stream_series(s, hit->series)->counter);
	json_put(object, "event", json_text(buffer_text(&text)));
	buffer_clear(&text);
	hit_add_fields(&text, s, hit, false);
	json_put(object, "text", json_text(buffer_text(&text)));
	json_put(object, "fields", fields_json(s, hit));
	json_put(object, "names", names_json(s, hit));
	buffer_free(&text);
	return object;
}

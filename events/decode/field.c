/* The part of format.h that finds fields, and reads their bytes. */
#include "events/decode/format.h"

const struct field *format_field(const struct format *format, const char *name, struct error *err)
{
	for (size_t i = 0; i < format->field_count; i++) {
		if (strcmp(format->fields[i].name, name) != 0)
			continue;
		if (!format->fields[i].is_displaced)
			return &format->fields[i];
		error_format(err, 0,
			     "a 32-bit kernel does not record \"%s\" of %s, which is or follows a "
			     "64-bit argument; use an earlier one, or a probe on the function",
			     name, format->tracepoint);
		return NULL;
	}

	error_format(err, 0, "%s has no field \"%s\"; it has", format->tracepoint, name);
	for (size_t i = format->common_count; i < format->field_count; i++)
		error_append(err, "%s %s", i == format->common_count ? ":" : ",",
			     format->fields[i].name);
	if (format->common_count == format->field_count)
		error_append(err, " none");
	return NULL;
}

bool field_bytes(const struct field *field, const struct record *record, const uint8_t **bytes,
		 size_t *length)
{
	uint64_t offset = field->offset;
	uint64_t size = field->size;
	if (offset + size > record->length)
		return false;

	if (field->type == FIELD_DYNAMIC_TEXT || field->type == FIELD_DYNAMIC_ARRAY) {
		uint32_t location;
		if (size != sizeof(location))
			return false;
		memcpy(&location, record->data + offset, sizeof(location));
		offset = (location & 0xffff) + (field->is_relative ? offset + size : 0);
		size = location >> 16;
		if (offset + size > record->length)
			return false;
	} else if (size == 0) {
		size = record->length - offset; /* char buf[], to the record's end */
	}

	*bytes = record->data + offset;
	*length = (size_t)size;
	if (field->type == FIELD_TEXT || field->type == FIELD_DYNAMIC_TEXT)
		*length = strnlen((const char *)*bytes, *length);
	return true;
}

#include "events/series/keys.h"

#include <inttypes.h>

/* perf gives no id for a thread that has all but gone, though its record still has it. */
static int32_t tid_of(const struct keys *keys, const struct record *record)
{
	return !record->tid && keys->format && record->length >= RECORD_HEADER_BYTES
		       ? record_tid(record->data)
		       : record->tid;
}

static bool read_field(const struct field *field, const struct record *record,
		       struct key_value *value)
{
	if (field->type != FIELD_TEXT && field->type != FIELD_DYNAMIC_TEXT)
		return field_integer(field, record, (int64_t *)&value->bits);
	if (!field_bytes(field, record, &value->text, &value->length))
		return false;
	value->bits = map_hash(value->text, value->length);
	return true;
}

/* A text's length is left for the label to find, since most records need none. */
static void read_thread(struct thread *thread, enum key_kind kind, struct key_value *value)
{
	if (kind == KEY_PID) {
		value->bits = (uint64_t)thread->pid;
		value->is_unknown = thread->pid < 0;
	} else if (kind == KEY_COMM) {
		*value =
			(struct key_value){ thread->name_hash, (const uint8_t *)thread->name,
					    SIZE_MAX, !thread->has_name, thread->name_is_doubtful };
		thread->name_was_used = true;
	} else {
		*value = (struct key_value){ thread->cgroup_hash, (const uint8_t *)thread->cgroup,
					     SIZE_MAX, !thread->cgroup, false };
		thread->cgroup_was_used = true;
	}
}

bool keys_read(const struct keys *keys, const struct record *record,
	       const struct matched_line *line, struct key_value values[GROUP_BY_MAX_KEYS],
	       uint64_t *all)
{
	*all = 0;
	for (size_t i = 0; i < keys->count; i++) {
		const struct key *key = &keys->items[i];
		struct key_value *value = &values[i];
		*value = (struct key_value){ 0 };
		if (key->kind == KEY_FIELD) {
			if (!read_field(key->field, record, value))
				return false;
		} else if (key->kind == KEY_REGEX_GROUP) {
			value->text = line->text + line->groups[key->regex_group].offset;
			value->length = line->groups[key->regex_group].length;
			value->bits = map_hash(value->text, value->length);
		} else if (key->kind == KEY_CPU) {
			value->bits = record->cpu;
		} else if (key->kind == KEY_TID) {
			value->bits = (uint64_t)tid_of(keys, record);
		} else {
			read_thread(threads_get(keys->threads, tid_of(keys, record)), key->kind,
				    value);
		}
		*all = map_mix(*all, value->bits);
	}
	return true;
}

static const char *name_of_number(const struct keys *keys, const struct key *key, uint64_t bits)
{
	for (size_t i = 0; i < key->symbol_count; i++)
		if ((uint64_t)key->symbols[i].value == bits)
			return key->symbols[i].name;
	return key->field && key->field->type == FIELD_TEXT_POINTER
		       ? formats_string_at(keys->formats, bits)
		       : NULL;
}

static void label_key(const struct keys *keys, const struct key *key, const struct key_value *value,
		      struct buffer *out)
{
	const char *text = (const char *)value->text;
	const char *name = text ? NULL : name_of_number(keys, key, value->bits);
	if (value->is_unknown)
		buffer_add_text(out, UNKNOWN_KEY);
	else if (text && value->length && *text)
		buffer_add(out, text,
			   value->length == SIZE_MAX ? strlen(text) : strnlen(text, value->length));
	else if (text)
		buffer_add_text(out, "(empty)");
	else if (name && *name)
		buffer_add_text(out, name);
	else if (key->field && strchr(key->field->declared_type, '*'))
		buffer_printf(out, "0x%" PRIx64, value->bits);
	else if (!key->field || key->field->is_signed)
		buffer_printf(out, "%" PRId64, (int64_t)value->bits);
	else
		buffer_printf(out, "%" PRIu64, value->bits);
}

/* With a record, values go by their names. Returns whether any did. */
static bool join_keys(const struct keys *keys, const struct key_value *values,
		      const struct record *record, struct buffer *out)
{
	struct buffer label = { 0 };
	bool any_named = false;
	for (size_t i = 0; i < keys->count; i++) {
		const struct field *field = keys->items[i].field;
		if (record && field && value_name(keys->names, keys->format, field, record, &label))
			any_named = true;
		else
			label_key(keys, &keys->items[i], &values[i], &label);
		out->failed |= label.failed;
		if (i)
			buffer_add_byte(out, ',');
		for (const char *c = buffer_text(&label); *c; c++) {
			if (keys->count > 1 && (*c == ',' || *c == '\\'))
				buffer_add_byte(out, '\\');
			buffer_add_byte(out, (uint8_t)*c);
		}
		buffer_clear(&label);
	}
	buffer_free(&label);
	return any_named;
}

void keys_label(const struct keys *keys, const struct key_value *values, struct buffer *out)
{
	join_keys(keys, values, NULL, out);
}

bool keys_name(const struct keys *keys, const struct key_value *values, const struct record *record,
	       struct buffer *out)
{
	return join_keys(keys, values, record, out);
}

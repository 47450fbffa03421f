/* The part of format.h that follows a print format: its symbolic names, and whole records. */
#include <stdlib.h>

#include <trace-seq.h>

#include "events/format_state.h"
#include "events/print_check.h"
#include "support/text.h"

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
		const uint8_t *bytes;
		size_t length;
		if (!field_bytes(&format->fields[i], record, &bytes, &length))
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

	if (!((const struct loaded *)format)->printable)
		return false;

	/* An aligned copy, whose zeroed tail ends any string or array that overruns the record. */
	uint8_t *copy = calloc(1, (size_t)record->length + PRINT_CHECK_SLACK_BYTES);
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

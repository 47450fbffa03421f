/* The part of format.h that follows a print format: its symbolic names, and whole records. */
#include "events/decode/format_state.h"
#include "events/decode/syscall.h"
#include "events/text/trace_line.h"
#include "support/text.h"

static bool is_field(const struct print_node *e, const struct field *field)
{
	while (e && e->kind == NODE_CAST)
		e = e->operands;
	return e && e->kind == NODE_FIELD && e->field == field;
}

void formats_symbols(const struct format *format, const struct field *field,
		     void (*visit)(void *argument, int64_t value, const char *name), void *argument)
{
	const struct print_format *print = format_print(format);

	for (size_t i = 0; i + 1 < print->pieces.count; i++) {
		const struct print_node *call = print->pieces.items[i].value;
		if (call->kind != NODE_CALL || call->operation != HELPER_SYMBOLIC ||
		    !is_field(call->operands, field))
			continue;
		/* An enumerator that the kernel left unresolved has no usable value. */
		for (const struct print_node *row = call->operands->next; print_row_name(row);
		     row = row->next)
			if (row->operands->kind == NODE_NUMBER)
				visit(argument, (int64_t)row->operands->number.bits,
				      print_row_name(row));
		return;
	}
}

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

static bool add_piece(struct printing *p, const struct print_format *print, size_t index)
{
	const struct print_piece *piece = &print->pieces.items[index];
	buffer_add(p->out, piece->lead, piece->lead_length);
	return !piece->conversion || print_conversion(p, piece);
}

static bool add_pieces(struct printing *p, const struct print_format *print, bool is_call,
		       struct rendering *result)
{
	for (size_t i = 0; i < print->pieces.count; i++) {
		p->is_approximate = false;
		if (!(is_call ? print_call_piece : add_piece)(p, print, i)) {
			buffer_add_byte(p->out, '?');
			p->is_approximate = true;
			result->lacks_values |= print->pieces.items[i].conversion != 'p';
		}
		if (p->is_approximate)
			result->approximate |= print_piece_bit(i);
		if (p->is_damaged || p->out->length > TRACE_ENTRY_MAX_BYTES)
			return false;
	}
	return print->pieces.count;
}

static bool add_event(struct printing *p, const struct format *format, struct rendering *result)
{
	const struct print_format *print = format_print(format);
	const struct field *marker = format_field(format, "buf", NULL);
	const uint8_t *bytes;
	size_t length;

	if (strcmp(format->event, "print") == 0 && marker &&
	    field_bytes(marker, p->record, &bytes, &length)) {
		buffer_add_text(p->out, TRACE_MARKER_EVENT ": ");
		buffer_add(p->out, bytes, length);
		return true;
	}
	if (!syscall_is_event(format)) {
		buffer_printf(p->out, "%s: ", format->event);
		return add_pieces(p, print, false, result);
	}

	bool is_call = text_starts_with(format->event, "sys_enter_");
	buffer_printf(p->out, "sys_%s%s", strchr(format->event + strlen("sys_"), '_') + 1,
		      is_call ? "(" : " -> ");
	bool is_printed = add_pieces(p, print, is_call, result);
	buffer_add_text(p->out, is_call ? ")" : "");
	return is_printed;
}

bool formats_render(const struct formats *f, const struct record *record, struct buffer *out,
		    struct rendering *result)
{
	const struct format *format = formats_with_id(f, record->event_id);
	*result = (struct rendering){ 0 };
	buffer_clear(out);
	if (!format || record->length < RECORD_HEADER_BYTES || !is_whole(format, record) ||
	    record_event_id(record->data) != record->event_id)
		return false;

	struct printing p = { .formats = f,
			      .record = record,
			      .long_bytes = format_print(format)->long_bytes,
			      .out = out };
	if (!add_event(&p, format, result) || out->failed)
		return false;
	out->length -= out->data[out->length - 1] == '\n';
	return true;
}

#include "events/decode/value_names.h"

#include <inttypes.h>

#include "events/decode/format_state.h"
#include "events/decode/syscall.h"
#include "support/text.h"

#define MAX_ERRNO 4095

/* KVM's tables differ by the processor's maker, which each record repeats in this field. */
#define CONSTANT_FIELD "isa"

static const char *const kind_words[] = {
	[VALUE_SYSTEM_CALL] = "syscall", [VALUE_ERROR] = "errno", [VALUE_SIGNAL] = "signal",
	[VALUE_DEVICE] = "device",	 [VALUE_CODE] = "code",
};

enum {
	READS_FIELD = 1,
	READS_OTHERS = 2,
};

/* The parser bounds an expression's height. */
static unsigned fields_read(const struct print_node *e, const struct field *field)
{
	unsigned reads = 0;
	if (e->kind == NODE_FIELD && e->field == field)
		reads = READS_FIELD;
	else if (e->kind == NODE_FIELD && strcmp(e->field->name, CONSTANT_FIELD) != 0)
		reads = READS_OTHERS;
	for (const struct print_node *operand = e->operands; operand; operand = operand->next)
		reads |= fields_read(operand, field);
	return reads;
}

/* A text that another field has a say in would not hold for all the records of a group. */
static bool spells_field(const struct print_piece *piece, const struct field *field)
{
	return piece->conversion == 's' && piece->value &&
	       fields_read(piece->value, field) == READS_FIELD;
}

static bool prints_as_symbol(const struct print_piece *piece, const struct field *field)
{
	const struct print_node *e = piece->value;
	if (piece->conversion != 'p' || !*piece->extension || !strchr("sSfFB", *piece->extension))
		return false;
	while (e && e->kind == NODE_CAST)
		e = e->operands;
	return e && e->kind == NODE_FIELD && e->field == field;
}

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && strcmp(*names, name) != 0)
		names++;
	return *names;
}

enum value_kind value_kind_of(const struct format *format, const struct field *field)
{
	static const char *const errors[] = { "ret", "retval", "rc",	"res",
					      "err", "error",  "errno", NULL };
	static const char *const signals[] = { "sig", "signr", "signo", "signum", NULL };
	const struct print_format *print = format_print(format);
	bool is_first = (size_t)(field - format->fields) == format->common_count;
	if (field->type != FIELD_INTEGER || field->is_displaced)
		return VALUE_PLAIN;

	for (size_t i = 0; i < print->pieces.count; i++) {
		if (spells_field(&print->pieces.items[i], field))
			return VALUE_PRINTED;
		if (prints_as_symbol(&print->pieces.items[i], field))
			return VALUE_CODE;
	}
	if (is_first &&
	    (syscall_is_event(format) || text_starts_with(format->tracepoint, "raw_syscalls/")))
		return VALUE_SYSTEM_CALL;
	/* Older kernels print this as a plain pointer. */
	if (text_equal(format->tracepoint, "skb/kfree_skb") && text_equal(field->name, "location"))
		return VALUE_CODE;
	if (text_equal(field->declared_type, "dev_t"))
		return VALUE_DEVICE;
	if (field->is_signed && is_one_of(field->name, errors))
		return VALUE_ERROR;
	return is_one_of(field->name, signals) ? VALUE_SIGNAL : VALUE_PLAIN;
}

bool value_names_prepare(const struct name_source *source, const struct field *field)
{
	return !source || !source->prepare || field->kind < VALUE_SYSTEM_CALL ||
	       source->prepare(source->context, field->kind);
}

static bool follows_own_name(const struct print_piece *piece, const struct field *field)
{
	size_t length = strlen(field->name), end = piece->lead_length;
	return end > length && piece->lead[end - 1] == '=' &&
	       memcmp(piece->lead + end - 1 - length, field->name, length) == 0 &&
	       (end == length + 1 || piece->lead[end - length - 2] == ' ');
}

/* Joins the texts that the format makes of the field, as the R and the + of a task's state. */
static bool add_printed(const struct format *format, const struct field *field,
			const struct record *record, struct buffer *out)
{
	const struct print_format *print = format_print(format);
	static const struct formats no_strings;
	struct buffer piece_text = { 0 };
	struct printing p = { .formats = &no_strings,
			      .record = record,
			      .long_bytes = print->long_bytes,
			      .out = &piece_text };
	size_t start = out->length;
	bool is_parted = false, is_own = false;

	for (size_t i = 0; i < print->pieces.count; i++) {
		const struct print_piece *piece = &print->pieces.items[i];
		/* After "gfp_flags=%s", an "accounted=%s" of the same field is another matter. */
		if (is_own && piece->lead_length && memchr(piece->lead, '=', piece->lead_length))
			break;
		is_own |= spells_field(piece, field) && follows_own_name(piece, field);
		is_parted |= piece->lead_length || !spells_field(piece, field);
		buffer_clear(&piece_text);
		if (!spells_field(piece, field) || !print_conversion(&p, piece))
			continue;
		const char *text = buffer_text(&piece_text);
		out->failed |= piece_text.failed;
		if (!*text)
			continue;
		buffer_printf(out, "%s%s", is_parted && out->length > start ? " " : "", text);
		is_parted = false;
	}
	buffer_free(&piece_text);

	while (out->length > start && out->data[out->length - 1] == ' ')
		out->length--;
	/* The kernel prints a value that its table lacks as a number. */
	if (out->failed || text_starts_with(buffer_text(out) + start, "0x"))
		out->length = start;
	return out->length > start;
}

bool value_is_targets(const struct field *field, const struct record *record, uint64_t *value)
{
	int64_t number;
	if (field->kind < VALUE_SYSTEM_CALL || !field_integer(field, record, &number))
		return false;
	*value = (uint64_t)number;
	if (field->kind != VALUE_ERROR)
		return true;
	*value = 0 - *value;
	return number < 0 && number >= -MAX_ERRNO;
}

bool value_name(const struct name_source *source, const struct format *format,
		const struct field *field, const struct record *record, struct buffer *out)
{
	uint64_t value;
	if (field->kind == VALUE_PRINTED)
		return add_printed(format, field, record, out);
	return source && value_is_targets(field, record, &value) &&
	       source->find(source->context, field->kind, value, out);
}

bool value_name_fact(const struct name_source *source, enum value_kind kind, uint64_t value,
		     struct buffer *out)
{
	buffer_printf(out, "%s %" PRIu64 " ", kind_words[kind], value);
	return source && source->find(source->context, kind, value, out);
}

int formats_add_value_name(struct formats *f, const char *fact, struct error *err)
{
	const char *number = strchr(fact, ' ');
	const char *name = number ? strchr(number + 1, ' ') : NULL;
	if (!name || !name[1] ||
	    string_map_find_bytes(&f->value_name_places, fact, (size_t)(name - fact)))
		return 0;

	size_t place = f->value_names.length;
	buffer_add(&f->value_names, name + 1, strlen(name));
	if (f->value_names.failed ||
	    !string_map_put_bytes(&f->value_name_places, fact, (size_t)(name - fact), place))
		return error_no_memory(err);
	return 0;
}

static bool find_added(void *context, enum value_kind kind, uint64_t value, struct buffer *out)
{
	const struct formats *f = context;
	char key[40];
	text_format(key, sizeof(key), "%s %" PRIu64, kind_words[kind], value);
	const struct string_entry *found = string_map_find(&f->value_name_places, key);
	if (found)
		buffer_add_text(out, (const char *)f->value_names.data + found->value);
	return found;
}

struct name_source formats_value_names(struct formats *f)
{
	return (struct name_source){ .context = f, .find = find_added };
}

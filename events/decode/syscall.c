#include "events/decode/syscall.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "events/decode/c_type.h"
#include "support/text.h"

/* The kernel takes a filter of less than a page. */
#define LIMIT_FILTER_BYTES 4095

bool syscall_is_event(const struct format *format)
{
	return format->field_count > format->common_count &&
	       text_ends_with(format->fields[format->common_count].name, "nr") &&
	       (text_starts_with(format->event, "sys_enter_") ||
		text_starts_with(format->event, "sys_exit_"));
}

void syscall_type_argument(struct field *field)
{
	struct c_type type;
	if (field->type > FIELD_TEXT_POINTER || field->is_signed)
		return;
	field->register_size = field->size;
	if (!c_type_find(field->declared_type, strlen(field->declared_type), field->size, &type))
		return;

	field->is_signed = type.is_signed;
	field->is_displaced = type.size > field->size;
	if (type.size >= field->size)
		return;
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		field->offset += field->size - type.size;
	field->size = type.size;
}

struct field syscall_register(const struct field *field)
{
	struct field whole = *field;
	if (!field->register_size)
		return whole;
	if (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)
		whole.offset -= field->register_size - field->size;
	whole.size = field->register_size;
	whole.is_signed = false;
	return whole;
}

/* FIELD RELATION NUMBER, in a filter. */
struct comparison {
	const struct field *field;
	char relation[3];
	bool is_negative;
	uint64_t number; /* in two's complement */
	const char *end;
};

static uint64_t all_bits(uint32_t size)
{
	return c_type_convert((struct c_type){ .size = size }, UINT64_MAX);
}

/* The bit that, when flipped, puts signed values in the order of unsigned ones; or 0. */
static uint64_t sign_bit(const struct field *field)
{
	return field->is_signed ? all_bits(field->size) / 2 + 1 : 0;
}

/* A register may hold anything above a narrow argument, and the kernel has no mask but `&`. */
static void write_equal(struct buffer *out, const struct field *field, uint64_t bits)
{
	uint64_t clear = ~bits & all_bits(field->size);
	if (field->size == field->register_size) {
		buffer_printf(out, "%s==%#" PRIx64, field->name, bits);
		return;
	}
	if (clear)
		buffer_printf(out, "!(%s&%#" PRIx64 ")%s", field->name, clear, bits ? "&&" : "");
	for (; bits; bits &= bits - 1)
		buffer_printf(out, "%s&%#" PRIx64 "%s", field->name, bits & (0 - bits),
			      bits & (bits - 1) ? "&&" : "");
}

/* Compares from the top bit down. rank is how many values of the type lie below the bound. */
static void write_bits_at_least(struct buffer *out, const struct field *field, uint64_t rank)
{
	size_t open = 0;
	uint64_t mask = 0;
	for (uint64_t bit = all_bits(field->size) / 2 + 1; rank; bit /= 2) {
		bool is_needed = rank & bit;
		mask |= bit;
		rank &= ~bit;
		if (bit == sign_bit(field))
			buffer_printf(out, "!(%s&%#" PRIx64 ")", field->name, mask);
		else if (is_needed || (rank & bit / 2))
			buffer_printf(out, "%s&%#" PRIx64, field->name, mask);
		else
			continue;
		mask = 0;
		if (rank)
			buffer_add_text(out, is_needed ? "&&(" : "||(");
		open += rank != 0;
	}
	while (open--)
		buffer_add_byte(out, ')');
}

static void write_at_least(struct buffer *out, const struct field *field, uint64_t rank)
{
	uint64_t sign = sign_bit(field);
	if (!rank)
		buffer_printf(out, "%s>=0", field->name);
	else if (field->size < field->register_size)
		write_bits_at_least(out, field, rank);
	else
		buffer_printf(out, "%s>=%#" PRIx64 "%s%s<%#" PRIx64, field->name, rank ^ sign,
			      rank < sign ? "||" : "&&", field->name, sign);
}

static bool is_in_range(const struct comparison *c, bool as_signed)
{
	struct c_type type = { c->field->size, as_signed };
	return c_type_convert(type, c->number) == c->number &&
	       c->is_negative == (as_signed && (int64_t)c->number < 0);
}

/* Returns 1 if it wrote the comparison, and 0 if the kernel can have it as it is. */
static int write_comparison(struct buffer *out, const struct comparison *c, struct error *err)
{
	const struct field *field = c->field;
	bool is_equality = c->relation[0] == '=' || c->relation[0] == '!';
	bool is_below = c->relation[0] == '<';
	uint64_t bits = c->number & all_bits(field->size);

	/* As in C, an unsigned int can equal -1, and an int 0xffffffff. */
	bool fits = is_in_range(c, field->is_signed) ||
		    (is_equality && is_in_range(c, !field->is_signed));
	bool asks_sign = !field->is_signed && !c->number && strcmp(c->relation, "<") == 0;
	if (asks_sign || (c->is_negative && !fits))
		return error_set(err, EINVAL,
				 "%s is declared %s, so it is never that low; use ==, or a number "
				 "from %s%" PRIu64 " to %" PRIu64,
				 field->name, field->declared_type, field->is_signed ? "-" : "",
				 sign_bit(field), all_bits(field->size) - sign_bit(field));
	if (!fits || (field->size == field->register_size && !c->is_negative &&
		      (is_equality || !field->is_signed)))
		return 0;

	uint64_t rank = bits ^ sign_bit(field);
	bool negate = is_equality ? c->relation[0] == '!' : is_below;
	if (!is_equality && is_below == (c->relation[1] == '=')) {
		negate ^= rank == all_bits(field->size);
		rank = (rank + 1) & all_bits(field->size);
	}
	buffer_add_text(out, negate ? "(!(" : "((");
	if (is_equality)
		write_equal(out, field, bits);
	else
		write_at_least(out, field, rank);
	buffer_add_text(out, "))");
	return 1;
}

/* Reads what follows the field's name. */
static bool read_comparison(const char *at, struct comparison *c)
{
	at = text_skip_space(at);
	size_t length = at[0] && at[1] == '=' ? 2 : 1;
	if (!*at || !strchr(length == 2 ? "=!<>" : "<>", *at))
		return false;
	memcpy(c->relation, at, length);

	at = text_skip_space(at + length);
	bool has_minus = *at == '-';
	if (!isdigit((unsigned char)at[has_minus]))
		return false;
	char *end;
	errno = 0;
	uint64_t magnitude = strtoull(at + has_minus, &end, 0);
	c->number = has_minus ? 0 - magnitude : magnitude;
	c->is_negative = has_minus && magnitude;
	c->end = end;
	return !errno && !isalnum((unsigned char)*end);
}

/* A quoted text, a word, or one other character. */
static const char *token_end(const char *at)
{
	const char *end = at;
	if ((*at == '"' || *at == '\'') && (end = strchr(at + 1, *at)))
		return end + 1;
	for (end = at; isalnum((unsigned char)*end) || *end == '_';)
		end++;
	return end > at ? end : at + 1;
}

/* Copies or rewrites what starts at *at, and moves past it. Returns 1 if it was rewritten. */
static int take_token(struct buffer *out, const struct format *format, const char **at,
		      struct error *err)
{
	const char *end = token_end(*at);
	char name[64];
	struct comparison c = { 0 };
	text_format(name, sizeof(name), "%.*s", (int)(end - *at), *at);
	for (size_t i = 0; i < format->field_count; i++)
		if (format->fields[i].register_size && strcmp(format->fields[i].name, name) == 0)
			c.field = &format->fields[i];
	if (c.field && !format_field(format, name, err))
		return -EINVAL;

	int rc = c.field && read_comparison(end, &c) ? write_comparison(out, &c, err) : 0;
	if (rc == 0)
		buffer_add(out, *at, (size_t)(end - *at));
	*at = rc > 0 ? c.end : end;
	return rc;
}

int syscall_filter(const struct format *format, const char **filter, struct arena *arena,
		   struct error *err)
{
	struct buffer text = { 0 };
	bool is_changed = false;
	int rc = 0;

	for (const char *at = *filter; *at && rc >= 0 && syscall_is_event(format);) {
		rc = take_token(&text, format, &at, err);
		is_changed |= rc > 0;
		if (is_changed && text.length > LIMIT_FILTER_BYTES)
			rc = error_set(err, E2BIG,
				       "arguments narrower than a register are tested bit by bit, "
				       "which makes it too long for the kernel; use fewer "
				       "comparisons, or group_by");
	}
	if (rc < 0)
		error_prefix(err, "filter \"%.120s\"", *filter);
	else if (is_changed)
		*filter = arena_copy(arena, buffer_text(&text));
	if (rc >= 0)
		rc = text.failed || arena->failed ? error_no_memory(err) : 0;
	buffer_free(&text);
	return rc;
}

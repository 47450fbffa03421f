#include "events/decode/pattern_value.h"

#include <ctype.h>

#include "events/decode/c_type.h"
#include "events/decode/number_place.h"
#include "events/decode/print_format.h"
#include "events/decode/syscall.h"
#include "events/text/pattern_syntax.h"
#include "support/text.h"

struct line {
	const char *start;
	const char *end;
};

static bool is_word_byte(char c)
{
	return isalnum((unsigned char)c) || c == '_';
}

/* The argument that the regex names last before its group, as in "offset: (". */
static const struct field *argument_before_group(const struct pattern_syntax *syntax,
						 const struct format *format)
{
	const char *regex = (const char *)syntax->posix.data;
	const char *end = memrchr(regex, ':', syntax->group_start);
	const char *name = end;
	while (end && name > regex && is_word_byte(name[-1]))
		name--;

	char word[64];
	if (!end || !text_format(word, sizeof(word), "%.*s", (int)(end - name), name))
		return NULL;
	return format_field(format, word, NULL);
}

struct pattern_reader pattern_reader_for(const struct pattern *p, const struct format *format)
{
	const struct pattern_syntax *syntax = pattern_syntax(p);
	struct pattern_reader r = { p, format, syntax->group_takes_minus };
	const char *event = format ? format->event : pattern_event(p);

	if (event && text_starts_with(event, "sys_exit_")) {
		r.is_signed = true;
	} else if (format && syscall_is_event(format) && syntax->has_group) {
		const struct field *field = argument_before_group(syntax, format);
		r.is_signed = !field || field->is_signed;
	}
	return r;
}

/* With no format to go by: hexadecimal if it has 0x, or if the group can take nothing else. */
static struct number_place guess_place(const struct pattern_syntax *syntax, struct line line,
				       const char *group)
{
	const char *digits = group + (*group == '-' || *group == '+');
	const char *at = digits;
	while (at > line.start && digit_value(at[-1]) < 16)
		at--;
	if (at - line.start >= 2 && has_hex_prefix(at - 2, line.end) &&
	    (at - 2 == line.start || !isdigit((unsigned char)at[-3])))
		digits = at - 2;

	struct number_place place = { .start = digits, .end = digits, .base = 10 };
	if (has_hex_prefix(digits, line.end))
		place.end += 2;
	if (place.end > digits || syntax->group_is_hexadecimal)
		place.base = 16;
	while (place.end < line.end && digit_value(*place.end) < place.base)
		place.end++;
	while (place.start > line.start && digit_value(place.start[-1]) < place.base)
		place.start--;

	/* The dash of "kworker-5" is no sign. */
	at = place.start;
	if (at > line.start && at[-1] == '-' &&
	    (at - 1 == group || at - 1 == line.start || !is_word_byte(at[-2])))
		place.start--;
	return place;
}

static enum pattern_result read_digits(const char *at, const char *end, unsigned base,
				       uint64_t *value)
{
	bool overflows = false;
	if (has_hex_prefix(at, end)) {
		at += 2;
		base = 16;
	}
	if (at == end)
		return PATTERN_BAD_NUMBER;
	for (*value = 0; at < end; at++) {
		unsigned digit = digit_value(*at);
		if (digit >= base)
			return PATTERN_BAD_NUMBER;
		overflows |= __builtin_mul_overflow(*value, base, value) ||
			     __builtin_add_overflow(*value, digit, value);
	}
	return overflows ? PATTERN_TOO_LARGE : PATTERN_MATCH;
}

static enum pattern_result read_number(const struct pattern_reader *r, struct number_place number,
				       int64_t *value)
{
	const char *at = number.start;
	bool has_minus = *at == '-';
	uint64_t bits;
	enum pattern_result result =
		read_digits(at + (has_minus || *at == '+'), number.end, number.base, &bits);
	if (result != PATTERN_MATCH)
		return result;

	const struct field *field = number.field;
	bool is_negative = has_minus && bits;
	if (has_minus && bits > (uint64_t)INT64_MAX + 1)
		return PATTERN_TOO_LARGE;
	if (has_minus)
		bits = 0 - bits;
	if (field && field->is_displaced)
		return PATTERN_BAD_NUMBER;
	if (field) {
		bits = c_type_convert((struct c_type){ field->size, field->is_signed }, bits);
		is_negative = field->is_signed && (int64_t)bits < 0;
	}
	*value = (int64_t)bits;
	if (is_negative)
		return r->is_signed ? PATTERN_MATCH : PATTERN_SIGN_LEFT_OUT;
	return r->is_signed && *value < 0 ? PATTERN_TOO_LARGE : PATTERN_MATCH;
}

/* The length of a fraction such as ".50" at `at`; 0 if there is none. */
static size_t fraction_length(const char *at, const char *end, bool *is_zero)
{
	size_t length = 1;
	*is_zero = true;
	if (at == end || *at != '.')
		return 0;
	for (; at + length < end && isdigit((unsigned char)at[length]); length++)
		*is_zero &= at[length] == '0';
	return length > 1 ? length : 0;
}

static struct line trimmed(struct line line, struct pattern_group group)
{
	struct line part = { line.start + group.offset, line.start + group.offset + group.length };
	while (part.start < part.end && isblank((unsigned char)*part.start))
		part.start++;
	while (part.start < part.end && isblank((unsigned char)part.end[-1]))
		part.end--;
	return part;
}

/* A regex may take a number apart on purpose, by spelling out what lies beside its group. */
static enum pattern_result read_match(const struct pattern_reader *r, struct line line,
				      struct line group, int64_t *value)
{
	const struct pattern_syntax *syntax = pattern_syntax(r->pattern);
	struct number_place whole;
	if (group.start == group.end)
		return PATTERN_BAD_NUMBER;
	if (!number_place_find(r->format, line.start, line.end, group.start, &whole))
		whole = guess_place(syntax, line, group.start);

	struct number_place number = { group.start, group.end, whole.base, whole.field };
	const char *unsigned_start = whole.start + (*whole.start == '-');
	const char *digits = unsigned_start + (has_hex_prefix(unsigned_start, line.end) ? 2 : 0);
	bool is_open_before = syntax->group_follows_wildcard && whole.start < group.start;
	bool is_open_after = syntax->group_ends_freely && whole.end > group.end;

	if (is_open_before && (syntax->group_repeats || group.start <= digits))
		number.start = whole.start;
	if ((is_open_after && syntax->group_repeats) || group.end <= digits)
		number.end = whole.end > group.end ? whole.end : group.end;
	if (number.start > digits || number.end != whole.end)
		number.field = NULL;

	bool is_zero = true;
	if (syntax->group_ends_freely && number.base == 10)
		fraction_length(number.end, line.end, &is_zero);
	bool is_cut = !is_zero || (is_open_after && number.end < whole.end) ||
		      (is_open_before && number.start > whole.start);
	enum pattern_result result = read_number(r, number, value);
	return result == PATTERN_MATCH && is_cut ? PATTERN_NUMBER_CUT : result;
}

/* The line matches only if its group may take any number: is that what the user meant? */
static enum pattern_result read_near_match(const struct pattern_reader *r, struct line line,
					   struct line group, int64_t *value)
{
	const struct pattern_syntax *syntax = pattern_syntax(r->pattern);
	struct number_place number;
	bool is_known = number_place_find(r->format, line.start, line.end, group.start, &number);
	if (!is_known)
		number = guess_place(syntax, line, group.start);

	bool is_zero;
	size_t fraction = fraction_length(number.end, group.end, &is_zero);
	bool is_whole = (number.start == group.start || number.base != 10) &&
			number.start <= group.start && number.end + fraction == group.end;
	if (!is_whole || (syntax->wants_hex_prefix && (!is_known || number.base != 16)))
		return PATTERN_NO_MATCH;

	enum pattern_result result = read_number(r, number, value);
	if (result == PATTERN_BAD_NUMBER)
		return PATTERN_NO_MATCH;
	if (*number.start == '-' && !syntax->group_takes_minus)
		return PATTERN_NEGATIVE_SKIPPED;
	return result == PATTERN_MATCH && !is_zero ? PATTERN_NUMBER_CUT : result;
}

enum pattern_result pattern_value(const struct pattern_reader *r, const char *text, size_t length,
				  int64_t *value, struct pattern_group *keys)
{
	const struct pattern *wider = pattern_wider(r->pattern);
	struct line line = { text, text + length };
	struct pattern_group group;

	*value = 1;
	if (pattern_search_keyed(r->pattern, text, length, &group, keys))
		return group.found ? read_match(r, line, trimmed(line, group), value)
				   : PATTERN_MATCH;
	if (wider && pattern_search_keyed(wider, text, length, &group, keys) && group.found)
		return read_near_match(r, line, trimmed(line, group), value);
	return PATTERN_NO_MATCH;
}

/* Whether the regex has the word before a conversion, and then more than a wildcard. */
static bool follows_label(const char *regex, const struct print_piece *piece)
{
	const char *end = piece->lead + piece->lead_length;
	const char *label = end;
	while (label > piece->lead && !is_word_byte(label[-1]))
		label--;
	while (label > piece->lead && is_word_byte(label[-1]))
		label--;

	size_t length = (size_t)(end - label);
	const char *at = is_word_byte(*label) ? memmem(regex, strlen(regex), label, length) : NULL;
	return at && at[length] && !text_starts_with(at + length, ".* ") &&
	       !text_starts_with(at + length, "[^ ]") && strcmp(at + length, ".*") != 0;
}

/* Whether the regex has a word, such as a function's name, that could be in any conversion. */
static bool has_loose_word(const char *regex, const struct format *format)
{
	for (const char *at = regex; *at; at++) {
		size_t length = 0;
		while (is_word_byte(at[length]))
			length++;
		if (length >= 3 && !isdigit((unsigned char)*at) &&
		    (at == regex || !strchr("=:", at[-1])) &&
		    !memmem(format->text, strlen(format->text), at, length))
			return true;
		at += length ? length - 1 : 0;
	}
	return false;
}

uint64_t pattern_conversions_read(const struct pattern_reader *r)
{
	const char *regex = (const char *)pattern_syntax(r->pattern)->posix.data;
	const struct print_format *print = format_print(r->format);
	uint64_t read = 0;
	if (has_loose_word(regex, r->format))
		return UINT64_MAX;
	for (size_t i = 0; i < print->pieces.count; i++)
		if (follows_label(regex, &print->pieces.items[i]))
			read |= print_piece_bit(i);
	return read;
}

#include "events/decode/number_place.h"

#include <ctype.h>

#include "events/decode/print_format.h"
#include "events/decode/syscall.h"

/* Steps for each byte of a line, after which it is taken not to fit its format. */
#define LIMIT_STEPS 16

static const char *skip_digits(const char *at, const char *end, unsigned base)
{
	if (base == 16 && has_hex_prefix(at, end))
		at += 2;
	while (at < end && digit_value(*at) < base)
		at++;
	return at;
}

static bool ends_with(const char *text, const char *end, const char *suffix)
{
	size_t length = strlen(suffix);
	return (size_t)(end - text) >= length && memcmp(end - length, suffix, length) == 0;
}

static const struct field *argument_named(const struct format *format, const char *text,
					  const char *colon)
{
	const char *name = colon;
	while (name > text && name[-1] != ' ' && name[-1] != '(')
		name--;
	size_t length = (size_t)(colon - name);
	for (size_t i = 0; format && i < format->field_count; i++)
		if (strlen(format->fields[i].name) == length &&
		    memcmp(format->fields[i].name, name, length) == 0)
			return &format->fields[i];
	return NULL;
}

/*
 * "sys_NAME -> 0x1f", or "sys_NAME(a: 1f, b: 7)". Since Linux 6.18 hexadecimal has its 0x, and a
 * call that shows a string may print decimal or, after a 0, octal.
 */
static bool find_in_call(const struct format *format, const char *text, const char *end,
			 const char *at, struct number_place *out)
{
	static const struct field result = { .size = sizeof(int64_t), .is_signed = true };
	while (at > text && isalnum((unsigned char)at[-1]))
		at--;
	if (ends_with(text, at, " -> "))
		out->field = format ? &format->fields[format->field_count - 1] : &result;
	else if (ends_with(text, at, ": "))
		out->field = argument_named(format, text, at - strlen(": "));
	else
		return false;

	out->base = 16;
	size_t length = (size_t)(end - text);
	if (!has_hex_prefix(at, end) &&
	    (memmem(text, length, ": 0x", 4) || memchr(text, '"', length)))
		out->base = at < end && *at == '0' ? 8 : 10;
	out->start = at;
	out->end = skip_digits(at, end, out->base);
	return out->end > at;
}

/* 0 for a conversion that gives text. */
static unsigned base_of(const struct print_piece *piece)
{
	switch (piece->conversion) {
	case 'd':
	case 'i':
	case 'u':
		return 10;
	case 'o':
		return 8;
	case 'p':
		return !piece->extension[0] || strchr("xK", piece->extension[0]) ? 16 : 0;
	case 'x':
	case 'X':
		return 16;
	default:
		return 0;
	}
}

static const char *skip_spaces(const char *at, const char *end, const char *next_lead)
{
	const char *start = at;
	while (at < end && *at == ' ')
		at++;
	size_t kept = strspn(next_lead, " ");
	return (size_t)(at - start) > kept ? at - kept : start;
}

/* Returns the end of the piece's number and its padding, or NULL if there is none at `at`. */
static const char *read_piece(const struct print_piece *piece, const char *at, const char *end,
			      bool may_be_empty, struct number_place *out)
{
	unsigned base = base_of(piece);
	const char *prefix = base == 16 ? "0x" : base == 8 ? "0" : "";
	bool has_prefix =
		*prefix && ends_with(piece->lead, piece->lead + piece->lead_length, prefix);
	if ((piece->width || piece->plus) && !has_prefix)
		at = skip_spaces(at, end, "");
	*out = (struct number_place){ .start = has_prefix ? at - strlen(prefix) : at,
				      .base = base };
	if (out->base == 10 && at < end && (*at == '-' || *at == '+'))
		at++;
	out->end = skip_digits(at, end, out->base);
	if (out->end == at && !may_be_empty)
		return NULL;
	return piece->is_left ? skip_spaces(out->end, end, piece[1].lead) : out->end;
}

/* Lays the pieces over the line. As with the * of a glob, each text takes the least that it can. */
static bool find_by_format(const struct print_format *print, const char *at, const char *end,
			   const char *wanted, struct number_place *out)
{
	const struct print_piece *piece = print->pieces.items;
	const struct print_piece *after_text = NULL;
	const char *text_end = NULL;
	bool follows_number = false, is_found = false;

	for (size_t steps = LIMIT_STEPS * (size_t)(end - at); piece && steps--;) {
		size_t lead = piece->lead_length;
		lead -= !piece->conversion && lead && piece->lead[lead - 1] == '\n';
		bool fits = (size_t)(end - at) >= lead && memcmp(at, piece->lead, lead) == 0;
		at = fits ? at + lead : NULL;

		if (fits && base_of(piece)) {
			struct number_place place;
			at = read_piece(piece, at, end, follows_number && !lead, &place);
			if (at && place.start <= wanted && wanted < place.end) {
				*out = place;
				is_found = true;
			}
		} else if (fits && (piece->conversion || at == end)) {
			if (is_found || at > wanted || !piece->conversion)
				return is_found;
			after_text = piece + 1;
			text_end = at;
		} else {
			at = NULL;
		}

		follows_number = at && base_of(piece);
		piece++;
		if (!at) {
			if (!after_text || text_end == end)
				return false;
			at = ++text_end;
			piece = after_text;
			is_found = false;
		}
	}
	return false;
}

bool number_place_find(const struct format *format, const char *text, const char *end,
		       const char *at, struct number_place *out)
{
	const char *name_end = text;
	while (name_end < end && (isalnum((unsigned char)*name_end) || *name_end == '_'))
		name_end++;
	size_t length = (size_t)(name_end - text);
	if (end - name_end < 2)
		return false;

	if (*name_end != ':')
		return length > 4 && memcmp(text, "sys_", 4) == 0 &&
		       find_in_call(format && syscall_is_event(format) ? format : NULL, text, end,
				    at, out);
	return format && strlen(format->event) == length && !memcmp(text, format->event, length) &&
	       find_by_format(format_print(format), name_end + 2, end, at, out);
}

#include "support/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "support/array.h"

const char *text_skip_space(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static bool read_magnitude(const char *text, uint64_t *value)
{
	if (!isdigit((unsigned char)*text))
		return false;

	char *end;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return errno == 0 && *text_skip_space(end) == '\0';
}

bool text_to_u64(const char *text, uint64_t *value)
{
	return read_magnitude(text_skip_space(text), value);
}

bool text_to_i64(const char *text, int64_t *value)
{
	text = text_skip_space(text);
	bool negative = *text == '-';
	uint64_t magnitude;
	if (!read_magnitude(text + negative, &magnitude) ||
	    magnitude > (uint64_t)INT64_MAX + negative)
		return false;
	*value = (int64_t)(negative ? 0 - magnitude : magnitude);
	return true;
}

bool text_to_bits(const char *text, int64_t *value)
{
	return text_to_i64(text, value) || text_to_u64(text, (uint64_t *)value);
}

bool text_to_size(const char *text, uint64_t *bytes)
{
	static const char units[] = "KMGT";
	if (!isdigit((unsigned char)*text))
		return false;

	char *end;
	double size = strtod(text, &end);
	const char *rest = text_skip_space(end);
	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
	if (unit) {
		size *= (double)(UINT64_C(1024) << 10 * (unit - units));
		rest += strcasecmp(rest + 1, "iB") == 0 ? 2 : 1;
	}
	if ((*rest && strcasecmp(rest, "B") != 0) || size >= 0x1p63)
		return false;
	*bytes = (uint64_t)size;
	return true;
}

bool text_to_bool(const char *text, bool *value)
{
	static const char *const words[][2] = {
		{ "no", "yes" }, { "n", "y" }, { "false", "true" }, { "off", "on" }, { "0", "1" },
	};

	text = text_skip_space(text);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		for (size_t truth = 0; truth < 2; truth++) {
			size_t length = strlen(words[i][truth]);
			if (strncasecmp(text, words[i][truth], length) == 0 &&
			    *text_skip_space(text + length) == '\0') {
				*value = truth;
				return true;
			}
		}
	}
	return false;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);
	size_t suffix_length = strlen(suffix);
	return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

char *text_trim(char *text)
{
	text += text_skip_space(text) - text;
	size_t length = strlen(text);
	while (length && isspace((unsigned char)text[length - 1]))
		text[--length] = '\0';
	return text;
}

bool text_format(char *out, size_t size, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int length = vsnprintf(out, size, format, args);
	va_end(args);
	return length >= 0 && (size_t)length < size;
}

/* Of a character of two to four bytes. */
static uint32_t code_point(const uint8_t *bytes, size_t length)
{
	uint32_t code = bytes[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++)
		code = code << 6 | (bytes[i] & 0x3fU);
	return code;
}

size_t text_utf8_length(const char *text, size_t available)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;

	if (!available || bytes[0] < 0x80)
		return available ? 1 : 0;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
		return 0;

	size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
	if (length > available)
		return 0;

	for (size_t i = 1; i < length; i++)
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
	uint32_t code = code_point(bytes, length);
	bool surrogate = code >= 0xd800 && code <= 0xdfff;
	return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* Unicode's categories Cc, Cf, Zl and Zp: they move the cursor, reorder a line, or are unseen. */
static bool is_control(const uint8_t *character, size_t length)
{
	static const uint32_t ranges[][2] = {
		{ 0x80, 0x9f },	      { 0xad, 0xad },	    { 0x600, 0x605 },
		{ 0x61c, 0x61c },     { 0x6dd, 0x6dd },	    { 0x70f, 0x70f },
		{ 0x890, 0x891 },     { 0x8e2, 0x8e2 },	    { 0x180e, 0x180e },
		{ 0x200b, 0x200f },   { 0x2028, 0x202e },   { 0x2060, 0x206f },
		{ 0xfeff, 0xfeff },   { 0xfff9, 0xfffb },   { 0x110bd, 0x110bd },
		{ 0x110cd, 0x110cd }, { 0x13430, 0x1343f }, { 0x1bca0, 0x1bca3 },
		{ 0x1d173, 0x1d17a }, { 0xe0000, 0xe007f },
	};

	if (length == 1)
		return character[0] < 0x20 || character[0] == 0x7f;
	uint32_t code = code_point(character, length);
	for (size_t i = 0; i < ARRAY_SIZE(ranges) && code >= ranges[i][0]; i++)
		if (code <= ranges[i][1])
			return true;
	return false;
}

void text_add_printable(struct buffer *out, const char *text, size_t length)
{
	for (size_t i = 0; i < length;) {
		const uint8_t *character = (const uint8_t *)text + i;
		size_t size = text_utf8_length(text + i, length - i);
		if (size && !is_control(character, size)) {
			buffer_add(out, character, size);
			i += size;
		} else {
			buffer_printf(out, "\\x%02x", *character);
			i++;
		}
	}
}

#define LONGEST_WORD (sizeof(((struct suggestion *)NULL)->best) - 1)

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t least(size_t a, size_t b)
{
	return a < b ? a : b;
}

/* Letters to add, drop, change or swap with a neighbour. b is at most LONGEST_WORD long. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t b_length = strlen(b);
	size_t rows[3][LONGEST_WORD + 1] = { { 0 } };
	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;

	size_t i = 1;
	for (; a[i - 1]; i++) {
		size_t *row = rows[i % 3];
		const size_t *above = rows[(i - 1) % 3];
		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			row[j] = least(least(above[j], row[j - 1]) + 1,
				       above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				row[j] = least(row[j], rows[(i - 2) % 3][j - 2] + 1);
		}
	}
	return rows[(i - 1) % 3][b_length];
}

void suggestion_offer(struct suggestion *s, const char *candidate)
{
	size_t length = strlen(s->word);
	size_t other = strlen(candidate);
	size_t tolerated = length <= 3 ? 1 : 2 + length / 12;
	if (other > LONGEST_WORD || other > length + tolerated || length > other + tolerated)
		return;

	size_t distance = edit_distance(s->word, candidate);
	if (distance <= tolerated && (!s->best[0] || distance < s->distance)) {
		text_format(s->best, sizeof(s->best), "%s", candidate);
		s->distance = distance;
	}
}

#include "support/xml/xml.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "support/text.h"

#define NO_BREAK_SPACE "\xc2\xa0"

void xml_locate(struct error *err, const struct xml_element *e)
{
	if (e->file)
		error_prefix(err, "%s:%u", e->file, e->line);
}

const struct xml_element *xml_find(const struct xml_element *e, const char *name)
{
	while (e && strcmp(e->name, name) != 0)
		e = e->next;
	return e;
}

size_t xml_count(const struct xml_element *parent, const char *name)
{
	size_t count = 0;
	xml_for_each(child, parent, name)
		count++;
	return count;
}

const char *xml_get(const struct xml_element *e, const char *name)
{
	for (size_t i = 0; e && i < e->attribute_count; i++)
		if (strcmp(e->attributes[i].name, name) == 0)
			return e->attributes[i].value;
	return NULL;
}

/* The length of the white space character at text, which has `available` bytes; or 0. */
static size_t space_length(const char *text, size_t available)
{
	if (available >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0)
		return 2;
	return available && strchr(" \t\r\n", *text) ? 1 : 0;
}

/* The value without the white space around it, which is not terminated. Its length may be 0. */
static const char *find_trimmed(const struct xml_element *e, const char *name, size_t *length)
{
	const char *start = xml_get(e, name);
	*length = start ? strlen(start) : 0;
	for (size_t space; (space = space_length(start, *length)); *length -= space)
		start += space;
	while (*length) {
		if (space_length(start + *length - 1, 1))
			*length -= 1;
		else if (*length >= 2 && space_length(start + *length - 2, 2) == 2)
			*length -= 2;
		else
			break;
	}
	return start;
}

const char *xml_get_trimmed(const struct xml_element *e, const char *name, struct arena *arena)
{
	size_t length;
	const char *start = find_trimmed(e, name, &length);
	if (!length)
		return NULL;
	return start[length] ? arena_copy_part(arena, start, length) : start;
}

/* A value too long for any word or number is cut short, and so stays invalid. */
struct token {
	char text[80];
};

static bool get_token(const struct xml_element *e, const char *name, struct token *token)
{
	size_t length;
	const char *start = find_trimmed(e, name, &length);
	if (length >= sizeof(token->text))
		text_format(token->text, sizeof(token->text), "%.60s...", start);
	else if (length)
		text_format(token->text, sizeof(token->text), "%.*s", (int)length, start);
	return length > 0;
}

int xml_get_bool(const struct xml_element *e, const char *name, bool *value, struct error *err)
{
	struct token token;
	if (get_token(e, name, &token) && !text_to_bool(token.text, value))
		return xml_error(err, e, "%s=\"%s\" must be yes or no", name, token.text);
	return 0;
}

int xml_get_u64(const struct xml_element *e, const char *name, uint64_t max, uint64_t *value,
		struct error *err)
{
	struct token token;
	uint64_t number;
	if (!get_token(e, name, &token))
		return 0;
	if (!text_to_u64(token.text, &number) || number > max)
		return xml_error(err, e, "%s=\"%s\" must be a whole number from 0 to %" PRIu64,
				 name, token.text, max);
	*value = number;
	return 0;
}

int xml_get_word(const struct xml_element *e, const char *name, const char *const *words,
		 unsigned *value, struct error *err)
{
	struct token token;
	if (!get_token(e, name, &token))
		return 0;
	for (unsigned i = 0; words[i]; i++) {
		if (strcasecmp(token.text, words[i]) == 0) {
			*value = i;
			return 0;
		}
	}

	int rc = xml_error(err, e, "%s=\"%s\" must be one of:", name, token.text);
	const char *separator = " ";
	for (unsigned i = 0; words[i]; i++) {
		if (*words[i]) {
			error_append(err, "%s%s", separator, words[i]);
			separator = ", ";
		}
	}
	return rc;
}

bool xml_parse_hex(const char *text, uint64_t *value)
{
	struct token token;
	const char *prefix = strncasecmp(text, "0x", 2) == 0 ? "" : "0x";
	return text_format(token.text, sizeof(token.text), "%s%s", prefix, text) &&
	       text_to_u64(token.text, value);
}

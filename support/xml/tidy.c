#include "support/xml/tidy.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "support/text.h"
#include "support/xml/xml.h"

#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text pasted from a web page */
#define NAME_LIMIT_BYTES 256

struct tidier {
	struct buffer *out;
	const char *name;
	const char *at;
	unsigned line;
	unsigned lines_owed; /* line ends that were read, but not yet written */
	size_t attributes;
	struct error *err;
};

#define refuse(t, at_line, format, ...) \
	error_set((t)->err, EINVAL, "%s:%u: " format, (t)->name, (at_line), ##__VA_ARGS__)

static void skip_to(struct tidier *t, const char *end)
{
	for (; t->at < end; t->at++) {
		t->line += *t->at == '\n';
		t->lines_owed += *t->at == '\n';
	}
}

static void skip_space(struct tidier *t)
{
	for (;;) {
		skip_to(t, t->at + strspn(t->at, " \t\n"));
		if (!text_starts_with(t->at, NO_BREAK_SPACE))
			return;
		t->at += strlen(NO_BREAK_SPACE);
	}
}

static size_t name_length(const char *text)
{
	size_t length = 0;
	while (length < NAME_LIMIT_BYTES && !strchr(" \t\n=/<>\"'", text[length]) &&
	       !text_starts_with(text + length, NO_BREAK_SPACE))
		length++;
	return length;
}

/* Any other ampersand, as in the filter "a && b", stands for itself. */
static bool is_reference(const char *text)
{
	size_t length = text[1] == '#' ? 2 : 1;
	size_t start = length;
	while (length < 32 && isalnum((unsigned char)text[length]))
		length++;
	return length > start && text[length] == ';';
}

static void add_value(struct tidier *t, const char *end)
{
	buffer_add_byte(t->out, '"');
	for (const char *c = t->at; c < end; c++) {
		/* A parser would turn a tab into a space, which changes a regex. */
		if (*c == '"' || *c == '<' || *c == '\t' || (*c == '&' && !is_reference(c)))
			buffer_printf(t->out, "&#%d;", *c);
		else
			buffer_add_byte(t->out, *c == '\n' ? ' ' : (uint8_t)*c);
	}
	buffer_add_byte(t->out, '"');
	skip_to(t, end);
}

static const char *unquoted_end(const char *text)
{
	const char *end = text + strcspn(text, " \t\n>");
	return *end == '>' && end > text && end[-1] == '/' ? end - 1 : end;
}

/* Otherwise the quote before `text` opened the next value, and its own partner is missing. */
static bool may_follow_value(const char *text)
{
	size_t length = name_length(text);
	return length ? text[length] == '=' : *text != '"' && *text != '\'' && *text != '=';
}

static bool is_curly_quote(const char *text)
{
	return text_starts_with(text, "“") || text_starts_with(text, "”") ||
	       text_starts_with(text, "‘") || text_starts_with(text, "„");
}

static int tidy_value(struct tidier *t, const char *attribute, int length, bool after_space)
{
	char quote = *t->at;
	bool quoted = quote == '"' || quote == '\'';
	const char *end = quoted ? strchr(++t->at, quote) : unquoted_end(t->at);
	if (!end || (quoted && !may_follow_value(end + 1)))
		return refuse(t, t->line,
			      "the value of %.*s lacks its closing quote, or holds a quote that "
			      "should be written &%s;",
			      length, attribute, quote == '"' ? "quot" : "apos");
	if (!quoted && is_curly_quote(t->at))
		return refuse(t, t->line, "the value of %.*s is in curly quotes; use \"", length,
			      attribute);
	if (!quoted && after_space && memchr(t->at, '=', (size_t)(end - t->at)))
		return refuse(t, t->line, "the attribute %.*s has no value", length, attribute);
	if (end - t->at > XML_LIMIT_VALUE_BYTES)
		return refuse(t, t->line, "the value of %.*s is longer than the limit of %d bytes",
			      length, attribute, XML_LIMIT_VALUE_BYTES);

	add_value(t, end);
	t->at += quoted;
	return 0;
}

static int tidy_attribute(struct tidier *t)
{
	const char *name = t->at;
	unsigned line = t->line;
	int length = (int)name_length(name);
	if (!length)
		return refuse(t, line, "expected an attribute or the end of the tag, but found %c",
			      *name);

	t->at += length;
	skip_space(t);
	if (*t->at != '=')
		return refuse(t, line,
			      "the attribute %.*s has no value; a value with spaces needs quotes",
			      length, name);
	const char *after_sign = ++t->at;
	skip_space(t);
	buffer_printf(t->out, " %.*s=", length, name);
	return tidy_value(t, name, length, t->at != after_sign);
}

static int tidy_tag(struct tidier *t)
{
	const char *start = t->at;
	unsigned line = t->line;
	size_t opener = start[1] == '/' ? 2 : 1;
	int length = (int)(opener + name_length(start + opener));
	buffer_add(t->out, start, (size_t)length);
	t->at += length;

	for (unsigned count = 1;; count++) {
		skip_space(t);
		if (*t->at == '>' || *t->at == '/')
			break;
		if (*t->at == '\0' || *t->at == '<')
			return refuse(t, line, "the tag %.*s lacks its closing >", length, start);
		if (count > XML_LIMIT_ATTRIBUTES)
			return refuse(t, line, "%.*s> has more attributes than the limit of %d",
				      length, start, XML_LIMIT_ATTRIBUTES);
		if (++t->attributes > XML_LIMIT_ALL_ATTRIBUTES ||
		    t->out->length > XML_LIMIT_BYTES * 2)
			return refuse(t, line,
				      "more attributes than the limit of %d, or of %u bytes",
				      XML_LIMIT_ALL_ATTRIBUTES, XML_LIMIT_BYTES * 2);
		int rc = tidy_attribute(t);
		if (rc < 0)
			return rc;
	}

	bool empty = *t->at == '/';
	t->at += empty;
	skip_space(t);
	if (*t->at != '>')
		return refuse(t, line, "the tag %.*s lacks its closing >", length, start);
	t->at++;
	buffer_add_text(t->out, empty ? "/>" : ">");
	return 0;
}

static int skip_past(struct tidier *t, const char *opener, const char *closer)
{
	const char *end = strstr(t->at + strlen(opener), closer);
	if (!end)
		return refuse(t, t->line, "%s lacks its closing %s", opener, closer);
	skip_to(t, end + strlen(closer));
	return 0;
}

static int copy_cdata(struct tidier *t)
{
	const char *start = t->at;
	int rc = skip_past(t, "<![CDATA[", "]]>");
	buffer_add(t->out, start, (size_t)(t->at - start));
	t->lines_owed = 0;
	return rc;
}

/* An external definition is ignored. One in the document could change what the rest means. */
static int skip_doctype(struct tidier *t)
{
	if (strncasecmp(t->at, "<!DOCTYPE", 9) != 0 || t->at[strcspn(t->at, "[>")] == '[')
		return refuse(t, t->line,
			      "entities and other DOCTYPE declarations are not supported; "
			      "remove them");
	return skip_past(t, "<!", ">");
}

static void copy_text(struct tidier *t)
{
	size_t length = strcspn(t->at, "<");
	buffer_add(t->out, t->at, length);
	skip_to(t, t->at + length);
	t->lines_owed = 0;
}

static int tidy_next(struct tidier *t)
{
	if (*t->at != '<') {
		copy_text(t);
		return 0;
	}
	if (text_starts_with(t->at, "<!--"))
		return skip_past(t, "<!--", "-->");
	if (text_starts_with(t->at, "<![CDATA["))
		return copy_cdata(t);
	if (t->at[1] == '!')
		return skip_doctype(t);
	if (t->at[1] == '?')
		return skip_past(t, "<?", ">");
	return tidy_tag(t);
}

int xml_tidy(struct buffer *out, const char *name, const char *text, struct error *err)
{
	struct tidier t = { .out = out, .name = name, .at = text, .line = 1, .err = err };
	while (*t.at) {
		int rc = tidy_next(&t);
		if (rc < 0)
			return rc;
		for (; t.lines_owed; t.lines_owed--)
			buffer_add_byte(out, '\n');
	}
	return out->failed ? error_no_memory(err) : 0;
}

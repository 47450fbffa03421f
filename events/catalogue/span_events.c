#include "events/catalogue/span_events.h"

#include <string.h>

#include "support/text.h"

/* Takes a name and the spaces after it. False if there is none, or it is too long. */
static bool read_name(const char **at, char name[SPAN_MATCH_NAME_BYTES])
{
	size_t length = strcspn(*at, " =;,");
	bool fits = text_format(name, SPAN_MATCH_NAME_BYTES, "%.*s", (int)length, *at);
	*at += length + strspn(*at + length, " ");
	return length && fits;
}

/* Up to a semicolon outside quotes. */
static size_t filter_length(const char *text)
{
	size_t length = 0;
	for (char quote = 0; text[length] && (quote || text[length] != ';'); length++)
		if (quote ? text[length] == quote : strchr("\"'", text[length]) != NULL)
			quote = (char)(quote ? 0 : text[length]);
	return length;
}

static bool read_part(struct span_event *event, const char **at)
{
	__typeof__(event->aliases[0]) alias;
	if (text_starts_with(*at, "if ") || text_starts_with(*at, "if(")) {
		event->filter = *at + strlen("if") + strspn(*at + strlen("if"), " ");
		event->filter_length = filter_length(event->filter);
		*at = event->filter + event->filter_length;
		return event->filter_length;
	}
	if (!read_name(at, alias.field) || **at != '=')
		return false;
	*at += 1 + strspn(*at + 1, " ");
	if (!read_name(at, alias.other) || event->alias_count == SPAN_EVENT_MAX_ALIASES)
		return false;
	event->aliases[event->alias_count++] = alias;
	return true;
}

int span_event_read(struct span_event *out, const char **list, struct error *err)
{
	*out = (struct span_event){ 0 };
	if (!*list || !*(*list += strspn(*list, "; ")))
		return 0;

	const char *start = *list;
	bool is_right = read_name(list, out->tracepoint);
	while (is_right && **list && **list != ';')
		is_right = read_part(out, list);
	if (!is_right)
		return error_set(err, EINVAL,
				 "\"%.200s\" must have the form group/event [FIELD=OTHER]... "
				 "[if FILTER], with a semicolon before the next event",
				 start);
	char *colon = strchr(out->tracepoint, ':');
	if (colon)
		*colon = '/';
	return 1;
}

const char *span_event_field(const struct span_event *event, const char *field)
{
	for (size_t i = 0; i < event->alias_count; i++)
		if (text_equal(event->aliases[i].field, field))
			return event->aliases[i].other;
	return field;
}

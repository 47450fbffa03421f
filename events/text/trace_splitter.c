#include <string.h>

#include "events/text/trace_line.h"

/* No newline within these first bytes can end an entry: it would be part of the task's name. */
#define SHORTEST_ENTRY_BYTES 16
#define SLICE_BYTES 16384

/* The `trace` file has this between entries where a CPU's records start. */
#define BUFFER_STARTED "##### CPU "

/* What the kernel prints in place of the rest of an entry that its own buffer cannot hold. */
#define TOO_BIG "[LINE TOO BIG]"

/* One pass over the text that is held. */
struct split_pass {
	struct trace_splitter *splitter;
	const char *end;
	const char *entry_start; /* of the event that may still go on; NULL if there is none */
	struct trace_line entry;
};

static bool is_too_long(const struct trace_line *entry)
{
	size_t mark = strlen(TOO_BIG);
	return entry->length > TRACE_ENTRY_MAX_BYTES ||
	       (entry->length >= mark &&
		!memcmp(entry->text + entry->length - mark, TOO_BIG, mark));
}

static void deliver(struct split_pass *p)
{
	struct trace_splitter *s = p->splitter;
	if (!p->entry_start)
		return;
	if (is_too_long(&p->entry))
		s->not_understood++;
	else
		s->entry(s->context, TRACE_LINE_EVENT, &p->entry);
	p->entry_start = NULL;
}

/* Takes a line that starts no entry. */
static void take_other(struct split_pass *p, const char *at, const char *newline)
{
	size_t length = (size_t)(newline - at);
	if (length >= strlen(BUFFER_STARTED) && !memcmp(at, BUFFER_STARTED, strlen(BUFFER_STARTED)))
		deliver(p);
	else if (p->entry_start)
		p->entry.length = (size_t)(newline - p->entry.text);
	else if (length && *at != '#')
		p->splitter->not_understood++;
}

/* Takes one line and returns the start of the next, or NULL if that needs more text. */
static const char *take_line(struct split_pass *p, const char *at, bool no_more_text)
{
	size_t left = (size_t)(p->end - at);
	const char *newline = NULL;
	if (left > SHORTEST_ENTRY_BYTES)
		newline = memchr(at + SHORTEST_ENTRY_BYTES, '\n', left - SHORTEST_ENTRY_BYTES);
	if (!newline && !no_more_text)
		return NULL;

	struct trace_line line;
	enum trace_line_kind kind =
		newline ? trace_line_parse(at, (size_t)(newline - at), &line) : TRACE_LINE_OTHER;
	if (kind == TRACE_LINE_OTHER) {
		newline = memchr(at, '\n', left);
		if (!newline)
			return NULL;
		take_other(p, at, newline);
		return newline + 1;
	}

	deliver(p);
	if (kind == TRACE_LINE_LOST) {
		p->splitter->entry(p->splitter->context, kind, &line);
	} else {
		p->entry_start = at;
		p->entry = line;
	}
	return newline + 1;
}

static void split(struct trace_splitter *s, bool no_more_text)
{
	if (!s->held.length)
		return;

	const char *start = (const char *)s->held.data;
	struct split_pass p = { .splitter = s, .end = start + s->held.length };
	const char *at = start;
	for (const char *next; (next = take_line(&p, at, no_more_text));)
		at = next;
	if (no_more_text)
		deliver(&p);
	buffer_consume(&s->held, (size_t)((p.entry_start ? p.entry_start : at) - start));
}

/* Gives up the unfinished line that is held, and whatever is still to come of it. */
static void abandon_line(struct trace_splitter *s)
{
	split(s, true);
	if (s->held.length || s->held.failed) {
		s->not_understood++;
		s->skipping = true;
	}
	buffer_clear(&s->held);
}

void trace_splitter_feed(struct trace_splitter *s, const char *text, size_t length)
{
	while (length) {
		size_t taken = length < SLICE_BYTES ? length : SLICE_BYTES;
		if (s->skipping) {
			const char *newline = memchr(text, '\n', taken);
			s->skipping = !newline;
			taken = newline ? (size_t)(newline + 1 - text) : taken;
		} else {
			buffer_add(&s->held, text, taken);
			split(s, false);
			if (s->held.length > (size_t)3 * TRACE_ENTRY_MAX_BYTES || s->held.failed)
				abandon_line(s);
		}
		text += taken;
		length -= taken;
	}
}

void trace_splitter_flush(struct trace_splitter *s)
{
	if (s->held.length && s->held.data[s->held.length - 1] == '\n')
		split(s, true);
}

void trace_splitter_finish(struct trace_splitter *s)
{
	abandon_line(s);
	s->skipping = false;
}

void trace_splitter_free(struct trace_splitter *s)
{
	buffer_free(&s->held);
}

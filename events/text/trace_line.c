/*
 * An entry reads "%16s-%-7d (%7d) [%03d] flags %5lu.%06lu: text" (%-5d before Linux 5.10). A task's
 * name has at most 15 bytes and may hold anything, so it is skipped by its width and never read.
 */
#include "events/text/trace_line.h"

#include <string.h>

#include "support/clock.h"

#define NAME_COLUMNS 16
#define MIN_TID_COLUMNS 5
#define MAX_FLAG_COLUMNS 8

struct line_cursor {
	const char *at;
	const char *end;
};

static inline bool take(struct line_cursor *c, const char *word)
{
	size_t length = strlen(word);
	if ((size_t)(c->end - c->at) < length || memcmp(c->at, word, length) != 0)
		return false;
	c->at += length;
	return true;
}

static inline void take_all(struct line_cursor *c, char byte)
{
	while (c->at < c->end && *c->at == byte)
		c->at++;
}

static inline bool at_digit(const struct line_cursor *c)
{
	return c->at < c->end && *c->at >= '0' && *c->at <= '9';
}

/* Reads a number of `fewest` to `most` digits. */
static inline bool take_number(struct line_cursor *c, ptrdiff_t fewest, ptrdiff_t most,
			       uint64_t *value)
{
	const char *start = c->at;
	uint64_t number = 0;
	while (at_digit(c))
		number = number * 10 + (uint64_t)(*c->at++ - '0');
	*value = number;
	return c->at - start >= fewest && c->at - start <= most;
}

static bool take_tid(struct line_cursor *c, struct trace_line *out)
{
	const char *start = c->at;
	uint64_t tid;
	if (!take_number(c, 1, 9, &tid))
		return false;
	out->tid = (int32_t)tid;
	take_all(c, ' ');
	return c->at - start > MIN_TID_COLUMNS;
}

static bool take_optional_tgid(struct line_cursor *c)
{
	uint64_t tgid;
	if (!take(c, "("))
		return true;
	take_all(c, '-');
	take_all(c, ' ');
	return take_number(c, 0, 9, &tgid) && take(c, ") ");
}

static bool take_cpu(struct line_cursor *c, struct trace_line *out)
{
	uint64_t cpu;
	if (!take(c, "[") || !take_number(c, 3, 9, &cpu) || !take(c, "] "))
		return false;
	out->cpu = (uint32_t)cpu;
	return true;
}

/* The first flag is a letter or a dot, so the column cannot be mistaken for the time. */
static void take_optional_flags(struct line_cursor *c)
{
	if (at_digit(c))
		return;
	for (int i = 0; i < MAX_FLAG_COLUMNS && c->at<c->end && * c->at> ' '; i++)
		c->at++;
	take_all(c, ' ');
}

static bool take_time(struct line_cursor *c, struct trace_line *out)
{
	uint64_t seconds, fraction;
	if (!take_number(c, 1, 10, &seconds) || !take(c, "."))
		return false;

	const char *start = c->at;
	if (!take_number(c, 6, 9, &fraction))
		return false;
	ptrdiff_t digits = c->at - start;
	out->time_ns = seconds * NS_PER_S + (digits == 6 ? fraction * NS_PER_US : fraction);
	return (digits == 6 || digits == 9) && take(c, ": ");
}

static enum trace_line_kind parse_lost(struct line_cursor c, struct trace_line *out)
{
	uint64_t cpu;
	if (!take(&c, "CPU:") || !take_number(&c, 1, 9, &cpu) || !take(&c, " [LOST "))
		return TRACE_LINE_OTHER;
	if (at_digit(&c) && !(take_number(&c, 1, 19, &out->lost) && take(&c, " ")))
		return TRACE_LINE_OTHER;
	out->cpu = (uint32_t)cpu;
	return take(&c, "EVENTS]") && c.at == c.end ? TRACE_LINE_LOST : TRACE_LINE_OTHER;
}

enum trace_line_kind trace_line_parse(const char *line, size_t length, struct trace_line *out)
{
	*out = (struct trace_line){ .text = "" };
	if (length <= NAME_COLUMNS)
		return TRACE_LINE_OTHER;
	if (line[0] != ' ' || line[NAME_COLUMNS] != '-')
		return parse_lost((struct line_cursor){ line, line + length }, out);

	struct line_cursor c = { line + NAME_COLUMNS + 1, line + length };
	if (!take_tid(&c, out) || !take_optional_tgid(&c) || !take_cpu(&c, out))
		return TRACE_LINE_OTHER;
	take_optional_flags(&c);
	if (!take_time(&c, out))
		return TRACE_LINE_OTHER;
	out->text = c.at;
	out->length = (size_t)(c.end - c.at);
	return TRACE_LINE_EVENT;
}

static bool is_name_byte(char c)
{
	return (c >= 'a' && c <= 'z') || c == '_' || (c >= '0' && c <= '9') ||
	       (c >= 'A' && c <= 'Z');
}

size_t trace_line_event(const char *text, size_t length, char name[TRACE_EVENT_NAME_BYTES])
{
	struct line_cursor c = { text, text + length };
	bool may_be_syscall = take(&c, "sys_");
	while (c.at < c.end && is_name_byte(*c.at))
		c.at++;

	size_t word = (size_t)(c.at - text);
	const char *infix = NULL;
	if (take(&c, ":"))
		infix = "";
	else if (may_be_syscall && take(&c, "("))
		infix = "enter_";
	else if (may_be_syscall && take(&c, " ->"))
		infix = "exit_";

	name[0] = '\0';
	if (!infix || word + strlen(infix) >= TRACE_EVENT_NAME_BYTES)
		return 0;
	size_t head = may_be_syscall ? strlen("sys_") : 0;
	char *end = mempcpy(name, text, head);
	end = mempcpy(stpcpy(end, infix), text + head, word - head);
	*end = '\0';
	return (size_t)(end - name);
}

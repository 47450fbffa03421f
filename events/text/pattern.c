#include "events/pattern.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "events/pattern_scanner.h"
#include "events/pattern_syntax.h"
#include "events/trace_line.h"
#include "support/clock.h"
#include "support/text.h"

/*
 * glibc keeps every automaton state that it has met, and a regex such as "a.{40}b" meets new ones
 * without end. Compiling it afresh after it has run this long bounds the memory.
 */
#define RENEW_AFTER_NS (20 * NS_PER_MS)
#define QUOTED_BYTES 120

/* The general matcher. regexec() locks its regex_t too, so our lock costs no parallelism. */
struct matcher {
	pthread_mutex_t lock;
	regex_t regex;
	struct buffer text; /* regexec() needs a NUL at the end */
	uint64_t busy_ns;
};

struct pattern {
	struct pattern_syntax syntax;
	const char *posix;
	struct scanner *scanner;
	struct matcher *matcher; /* when there is no scanner */
	char event[TRACE_EVENT_NAME_BYTES];
};

/* In a UTF-8 locale "." would stop at the malformed bytes that a task's name may hold. */
static int compile_bytes(regex_t *regex, const struct pattern *p)
{
	locale_t bytes = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!bytes)
		return REG_ESPACE;
	locale_t before = uselocale(bytes);
	int code = regcomp(regex, p->posix, REG_EXTENDED | (p->syntax.has_group ? 0 : REG_NOSUB));
	uselocale(before);
	freelocale(bytes);
	return code;
}

static int matcher_open(struct pattern *p, struct error *err)
{
	struct matcher *m = calloc(1, sizeof(*m));
	if (!m)
		return error_no_memory(err);

	int code = compile_bytes(&m->regex, p);
	if (code) {
		char reason[128];
		regerror(code, &m->regex, reason, sizeof(reason));
		free(m);
		return error_set(err, EINVAL, "%s", reason);
	}
	pthread_mutex_init(&m->lock, NULL);
	p->matcher = m;
	return 0;
}

static bool matcher_search(const struct pattern *p, const char *text, size_t length,
			   struct pattern_group *group)
{
	struct matcher *m = p->matcher;
	regmatch_t found[2] = { { -1, -1 }, { -1, -1 } };
	regex_t fresh;

	pthread_mutex_lock(&m->lock);
	if (m->busy_ns > RENEW_AFTER_NS && compile_bytes(&fresh, p) == 0) {
		regfree(&m->regex);
		m->regex = fresh;
		m->busy_ns = 0;
	}
	uint64_t start_ns = clock_now_ns();
	buffer_clear(&m->text);
	buffer_add(&m->text, text, length);
	size_t wanted = p->syntax.has_group ? 2 : 0;
	bool matched = regexec(&m->regex, buffer_text(&m->text), wanted, found, 0) == 0;
	m->busy_ns += clock_now_ns() - start_ns;
	pthread_mutex_unlock(&m->lock);

	if (matched && found[1].rm_so >= 0 && found[1].rm_eo >= found[1].rm_so)
		*group = (struct pattern_group){ true, (size_t)found[1].rm_so,
						 (size_t)(found[1].rm_eo - found[1].rm_so) };
	return matched;
}

/* The length of the prefix that the text starts with, or 0. The list ends with NULL. */
static size_t prefix_among(const char *text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text_starts_with(text, *prefixes))
			return strlen(*prefixes);
	return 0;
}

static void find_event(struct pattern *p)
{
	static const char *const starts[] = { "^.*", "^", ".*", "\\b", NULL };
	static const char *const ends[] = { ":",   "\\:", " ",	 "$",		".*", ".+",
					    "\\b", "\\(", "[(]", "[[:space:]]", NULL };

	const char *name = p->posix + prefix_among(p->posix, starts);
	int length = 0;
	while (isalnum((unsigned char)name[length]) || name[length] == '_')
		length++;
	const char *rest = name + length;
	if (!length || p->syntax.has_alternatives || (*rest && !prefix_among(rest, ends)))
		return;

	const char *prefix = "";
	if (text_starts_with(name, "sys_") && !text_starts_with(name, "sys_enter") &&
	    strncmp(name, "sys_exit", (size_t)length) != 0 && *rest != ':') {
		bool is_call = text_starts_with(rest, "\\(") || text_starts_with(rest, "[(]");
		bool is_return = *rest == ' ' || strstr(rest, "->");
		prefix = is_return && !is_call ? "sys_exit_" : "sys_enter_";
		name += strlen("sys_");
		length -= (int)strlen("sys_");
	} else if (text_starts_with(name, "sys_exit\\(")) {
		prefix = "sys_enter_"; /* exit(2), which never returns */
		name = "exit";
		length = (int)strlen(name);
	}
	if (!text_format(p->event, sizeof(p->event), "%s%.*s", prefix, length, name))
		p->event[0] = '\0';
}

int pattern_compile(struct pattern **out, const char *regex, struct error *err)
{
	struct pattern *p = calloc(1, sizeof(*p));
	if (!p)
		return error_no_memory(err);

	int rc = pattern_syntax_read(&p->syntax, regex, err);
	if (rc == 0) {
		p->posix = buffer_text(&p->syntax.posix);
		p->scanner = scanner_make(p->posix);
		rc = p->scanner ? 0 : matcher_open(p, err);
	}
	if (rc < 0) {
		error_prefix(err, "regex \"%.*s%s\"", QUOTED_BYTES, regex,
			     strlen(regex) > QUOTED_BYTES ? "..." : "");
		pattern_free(p);
		return rc;
	}
	find_event(p);
	*out = p;
	return 0;
}

void pattern_free(struct pattern *p)
{
	if (!p)
		return;
	if (p->matcher) {
		pthread_mutex_destroy(&p->matcher->lock);
		regfree(&p->matcher->regex);
		buffer_free(&p->matcher->text);
		free(p->matcher);
	}
	free(p->scanner);
	buffer_free(&p->syntax.posix);
	free(p);
}

bool pattern_search(const struct pattern *p, const char *text, size_t length,
		    struct pattern_group *group)
{
	*group = (struct pattern_group){ 0 };
	length = strnlen(text, length);
	if (p->scanner)
		return scanner_search(p->scanner, text, length, group);
	return matcher_search(p, text, length, group);
}

/* 16 or more for what is not a digit. */
static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	unsigned letter = ((unsigned)c | 0x20) - 'a';
	return letter < 6 ? letter + 10 : 16;
}

static bool read_digits(const char *at, const char *end, unsigned base, uint64_t *value)
{
	*value = 0;
	if (at == end)
		return false;
	for (; at < end; at++) {
		unsigned digit = digit_value(*at);
		if (digit >= base || __builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return true;
}

static bool read_number(const char *at, const char *end, const char *text_end, int64_t *value)
{
	while (at < end && (*at == ' ' || *at == '\t'))
		at++;
	while (at < end && (end[-1] == ' ' || end[-1] == '\t'))
		end--;
	bool negative = at < end && *at == '-';
	if (negative || (at < end && *at == '+'))
		at++;

	bool hex = at < end && text_end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x' &&
		   digit_value(at[2]) < 16;
	/* System calls print small arguments in decimal and others with 0x: [0-9]+ means both. */
	if (hex && end - at <= 2)
		for (end = at + 2; end < text_end && digit_value(*end) < 16;)
			end++;

	uint64_t magnitude;
	if (!read_digits(hex ? at + 2 : at, end, hex ? 16 : 10, &magnitude) ||
	    (negative && magnitude > (uint64_t)INT64_MAX + 1))
		return false;
	*value = (int64_t)(negative ? 0 - magnitude : magnitude);
	return true;
}

enum pattern_result pattern_value(const struct pattern *p, const char *text, size_t length,
				  int64_t *value)
{
	struct pattern_group group;
	if (!pattern_search(p, text, length, &group))
		return PATTERN_NO_MATCH;

	*value = 1;
	const char *at = text + group.offset;
	if (group.found && !read_number(at, at + group.length, text + length, value))
		return PATTERN_BAD_NUMBER;
	return PATTERN_MATCH;
}

const char *pattern_event(const struct pattern *p)
{
	return p->event[0] ? p->event : NULL;
}

bool pattern_is_signed(const struct pattern *p)
{
	return p->syntax.group_takes_minus;
}

bool pattern_has_group(const struct pattern *p)
{
	return p->syntax.has_group;
}

bool pattern_is_direct(const struct pattern *p)
{
	return p->scanner;
}

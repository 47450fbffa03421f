#include "events/text/pattern.h"

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "events/text/pattern_scanner.h"
#include "events/text/pattern_syntax.h"
#include "events/text/trace_line.h"
#include "support/clock.h"
#include "support/text.h"

/*
 * glibc keeps every automaton state that it has met, and a regex such as "a.{40}b" meets new ones
 * without end. Compiling it afresh after it has run this long bounds the memory.
 */
#define RENEW_AFTER_NS (20 * NS_PER_MS)
#define QUOTED_BYTES 120

/* regexec() would stop at a NUL. This is another control character that XML cannot hold. */
#define NUL_STAND_IN 0x01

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
	struct pattern *wider;
	char event[TRACE_EVENT_NAME_BYTES];
};

/* In a UTF-8 locale "." would stop at the malformed bytes that a task's name may hold. */
static int compile_bytes(regex_t *regex, const struct pattern *p)
{
	locale_t bytes = newlocale(LC_ALL_MASK, "C", (locale_t)0);
	if (!bytes)
		return REG_ESPACE;
	locale_t before = uselocale(bytes);
	int code = regcomp(regex, p->posix, REG_EXTENDED | (p->syntax.group_count ? 0 : REG_NOSUB));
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

static struct pattern_group group_at(regmatch_t found)
{
	if (found.rm_so < 0 || found.rm_eo < found.rm_so)
		return (struct pattern_group){ 0 };
	return (struct pattern_group){ true, (size_t)found.rm_so,
				       (size_t)(found.rm_eo - found.rm_so) };
}

static bool matcher_search(const struct pattern *p, const char *text, size_t length,
			   struct pattern_group *group, struct pattern_group *keys)
{
	struct matcher *m = p->matcher;
	const struct pattern_syntax *syntax = &p->syntax;
	regmatch_t found[PATTERN_MAX_GROUPS + 1];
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
	for (size_t i = strnlen(text, length); i < m->text.length; i++)
		if (!m->text.data[i])
			m->text.data[i] = NUL_STAND_IN;
	size_t wanted = syntax->key_groups ? syntax->group_count + 1 : syntax->has_group ? 2 : 0;
	bool matched = regexec(&m->regex, buffer_text(&m->text), wanted, found, 0) == 0;
	m->busy_ns += clock_now_ns() - start_ns;
	pthread_mutex_unlock(&m->lock);

	if (matched && syntax->has_group)
		*group = group_at(found[syntax->group_number]);
	for (unsigned n = 1; matched && keys && syntax->key_groups >> n; n++)
		keys[n] = group_at(found[n]);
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

static int open_search(struct pattern *p, struct error *err)
{
	p->posix = buffer_text(&p->syntax.posix);
	if (p->syntax.posix.failed)
		return error_no_memory(err);
	p->scanner = p->syntax.key_groups ? NULL : scanner_make(p->posix);
	return p->scanner ? 0 : matcher_open(p, err);
}

static int open_wider(struct pattern *p, struct error *err)
{
	const struct pattern_syntax *syntax = &p->syntax;
	size_t start = syntax->group_start;
	if (start >= 2 && memcmp(p->posix + start - 2, "0x", 2) == 0)
		start -= 2;

	p->wider = calloc(1, sizeof(*p->wider));
	if (!p->wider)
		return error_no_memory(err);
	p->wider->syntax = (struct pattern_syntax){ .has_group = true,
						    .key_groups = syntax->key_groups,
						    .group_count = syntax->group_count,
						    .group_number = syntax->group_number };
	buffer_printf(&p->wider->syntax.posix, "%.*s(-?[0-9a-fA-Fx.]+)%s", (int)start, p->posix,
		      p->posix + syntax->group_end);
	return open_search(p->wider, err);
}

int pattern_compile(struct pattern **out, const char *regex, struct error *err)
{
	return pattern_compile_keyed(out, regex, 0, err);
}

int pattern_compile_keyed(struct pattern **out, const char *regex, uint32_t key_groups,
			  struct error *err)
{
	struct pattern *p = calloc(1, sizeof(*p));
	if (!p)
		return error_no_memory(err);

	p->syntax.key_groups = key_groups;
	int rc = pattern_syntax_read(&p->syntax, regex, err);
	if (rc == 0)
		rc = open_search(p, err);
	if (rc == 0 && p->syntax.group_is_digits && !p->syntax.group_follows_wildcard)
		rc = open_wider(p, err);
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
	pattern_free(p->wider);
	free(p->scanner);
	buffer_free(&p->syntax.posix);
	free(p);
}

bool pattern_search(const struct pattern *p, const char *text, size_t length,
		    struct pattern_group *group)
{
	return pattern_search_keyed(p, text, length, group, NULL);
}

bool pattern_search_keyed(const struct pattern *p, const char *text, size_t length,
			  struct pattern_group *group, struct pattern_group *keys)
{
	*group = (struct pattern_group){ 0 };
	if (p->scanner)
		return scanner_search(p->scanner, text, length, group);
	return matcher_search(p, text, length, group, keys);
}

const struct pattern_syntax *pattern_syntax(const struct pattern *p)
{
	return &p->syntax;
}

const struct pattern *pattern_wider(const struct pattern *p)
{
	return p->wider;
}

const char *pattern_event(const struct pattern *p)
{
	return p->event[0] ? p->event : NULL;
}

bool pattern_is_hexadecimal(const struct pattern *p)
{
	return p->syntax.wants_hex_prefix || p->syntax.group_is_hexadecimal;
}

bool pattern_has_group(const struct pattern *p)
{
	return p->syntax.has_group;
}

bool pattern_is_direct(const struct pattern *p)
{
	return p->scanner;
}

/*
 * pattern.h: the `regex` attribute of a counter.
 *
 * The dialect is POSIX extended, on bytes, with \d, \s and \w (also inside brackets), their
 * capitals, \t and \n. A final \s$ also matches at the end of the text. Any thread may use a
 * compiled pattern.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

#define PATTERN_MAX_KEY_GROUP 9

/* Where a group lies in a text. */
struct pattern_group {
	bool found; /* false if there is no such group, or it took no part in the match */
	size_t offset;
	size_t length;
};

struct pattern;
struct pattern_syntax;

/* -EINVAL for a malformed regex, -E2BIG for one that costs too much. The message quotes it. */
int pattern_compile(struct pattern **out, const char *regex, struct error *err);

/*
 * The same, where the groups that have a bit in key_groups are keys. "Group 1" below then means the
 * first group that is neither a key nor inside one.
 */
int pattern_compile_keyed(struct pattern **out, const char *regex, uint32_t key_groups,
			  struct error *err);

/* Accepts NULL. */
void pattern_free(struct pattern *p);

/* Looks for the first match. The text needs no NUL after it; one inside it is a byte like any. */
bool pattern_search(const struct pattern *p, const char *text, size_t length,
		    struct pattern_group *group);

/* The same; at a match it also sets keys[n] for each key n. keys may be NULL if there are none. */
bool pattern_search_keyed(const struct pattern *p, const char *text, size_t length,
			  struct pattern_group *group, struct pattern_group *keys);

const struct pattern_syntax *pattern_syntax(const struct pattern *p);

/* The same regex, with a group 1 that takes any number; NULL unless that is a run of digits. */
const struct pattern *pattern_wider(const struct pattern *p);

/*
 * The event that the regex starts with, or NULL. "sys_NAME ->" gives sys_exit_NAME, any other
 * "sys_NAME" gives sys_enter_NAME, and writes to trace_marker are "tracing_mark_write".
 */
const char *pattern_event(const struct pattern *p);

/* True if group 1 follows 0x, or takes the letters to f but no x. */
bool pattern_is_hexadecimal(const struct pattern *p);

/* True if the regex has a group 1, so that a match gives a value rather than a count. */
bool pattern_has_group(const struct pattern *p);

/* True if the regex is simple enough to be matched without regexec(), which is far slower. */
bool pattern_is_direct(const struct pattern *p);

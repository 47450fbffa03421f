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

enum pattern_result {
	PATTERN_NO_MATCH,
	PATTERN_MATCH,
	PATTERN_BAD_NUMBER, /* group 1 is not a number, or does not fit in 64 bits */
};

/* Where group 1 lies in a text. */
struct pattern_group {
	bool found; /* false if there is no group 1, or it took no part in the match */
	size_t offset;
	size_t length;
};

struct pattern;

/* -EINVAL for a malformed regex, -E2BIG for one that costs too much. The message quotes it. */
int pattern_compile(struct pattern **out, const char *regex, struct error *err);

/* Accepts NULL. */
void pattern_free(struct pattern *p);

/* Looks for the first match. The text needs no NUL after it; one inside it ends it. */
bool pattern_search(const struct pattern *p, const char *text, size_t length,
		    struct pattern_group *group);

/*
 * A match is worth 1, or the number in group 1: decimal or with 0x, from INT64_MIN to UINT64_MAX
 * (carried in int64_t). A group that holds just the 0 of "0x3e8" gives 1000.
 */
enum pattern_result pattern_value(const struct pattern *p, const char *text, size_t length,
				  int64_t *value);

/*
 * The event that the regex starts with, or NULL. "sys_NAME ->" gives sys_exit_NAME, any other
 * "sys_NAME" gives sys_enter_NAME, and writes to trace_marker are "tracing_mark_write".
 */
const char *pattern_event(const struct pattern *p);

/* True if the regex has a minus sign in group 1, so that its values are not all unsigned. */
bool pattern_is_signed(const struct pattern *p);

/* True if the regex has a group 1, so that a match gives a value rather than a count. */
bool pattern_has_group(const struct pattern *p);

/* True if the regex is simple enough to be matched without regexec(), which is far slower. */
bool pattern_is_direct(const struct pattern *p);

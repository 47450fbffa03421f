/*
 * pattern_scanner.h: matches the usual regexes without regexec(), and with the same result. Those
 * are literal pieces joined by ".*", with at most one group, which is a number, and anchors.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "events/text/pattern.h"

struct scanner;

/* Takes what pattern_syntax_read() made. NULL if it has another form. The caller frees it. */
struct scanner *scanner_make(const char *posix);

/* The text holds no NUL. Leaves *group alone unless there is one. */
bool scanner_search(const struct scanner *s, const char *text, size_t length,
		    struct pattern_group *group);

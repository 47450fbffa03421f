/*
 * number_place.h: the digits 100 in a line may be decimal, hexadecimal or octal. The event's print
 * format says which, and where the number starts and ends.
 */
#pragma once

#include "events/decode/format.h"

struct number_place {
	const char *start; /* with its sign or 0x */
	const char *end;
	unsigned base;
	const struct field *field; /* for a system call's argument or result; else NULL */
};

/* 16 or more for what is not a digit. */
static inline unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (unsigned)(c - '0');
	unsigned letter = ((unsigned)c | 0x20) - 'a';
	return letter < 6 ? letter + 10 : 16;
}

static inline bool has_hex_prefix(const char *at, const char *end)
{
	return end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x' && digit_value(at[2]) < 16;
}

/*
 * Finds the number that the kernel printed at `at` in the line from `text` to `end`. False if it
 * printed none there, or if only the format, which may be NULL, could tell.
 */
bool number_place_find(const struct format *format, const char *text, const char *end,
		       const char *at, struct number_place *out);

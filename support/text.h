/* text.h: reading what people typed, and showing what other people wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"

/* The whole text must be one number, in decimal or with 0x. White space around it is allowed. */
bool text_to_u64(const char *text, uint64_t *value);
bool text_to_i64(const char *text, int64_t *value);

/* Either of those, for a value whose 64 bits may be signed or not. */
bool text_to_bits(const char *text, int64_t *value);

/* A number of bytes, or of KiB, MiB, GiB or TiB: 500k, 1.5G, 64MB and 64MiB are all read. */
bool text_to_size(const char *text, uint64_t *bytes);

/* What a regular noun ends in after this count. */
static inline const char *text_plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* yes, y, true, on, 1 or no, n, false, off, 0, in any letter case. */
bool text_to_bool(const char *text, bool *value);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Either may be NULL. */
bool text_equal(const char *a, const char *b);

const char *text_skip_space(const char *text);

/* Cuts the white space off both ends, in place. */
char *text_trim(char *text);

/* snprintf() that says whether everything fitted. */
bool text_format(char *out, size_t size, const char *format, ...) PRINTF_LIKE(3, 4);

/* The length of the well-formed UTF-8 character that starts at text, or 0. */
size_t text_utf8_length(const char *text, size_t available);

/*
 * Appends text with every control or format character, such as a direction override, and every
 * malformed byte spelt \xNN. The result is valid UTF-8 and does nothing to a terminal.
 */
void text_add_printable(struct buffer *out, const char *text, size_t length);

/* Finds what a misspelt word meant: set `word`, offer each candidate, then read `best`. */
struct suggestion {
	const char *word;
	char best[128]; /* empty while nothing is close enough */
	size_t distance;
};

void suggestion_offer(struct suggestion *s, const char *candidate);

/* pattern_syntax.h: turns a user's regex into plain POSIX, and refuses what would cost too much. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

#define PATTERN_MAX_BYTES 1024
#define PATTERN_MAX_REPEAT 255
#define PATTERN_MAX_ITEMS 1024 /* characters and sets, once repeats are written out */
#define PATTERN_MAX_GROUPS 32  /* likewise */
#define PATTERN_MAX_SETS 64    /* likewise, with dots; only where there is a *, + or {n,} */
#define PATTERN_MAX_DEPTH 16
#define PATTERN_MAX_ANCHORS 8

/* What a final \s$ becomes. */
#define PATTERN_SPACE_OR_END "[[:space:]]?$"

struct pattern_syntax {
	struct buffer posix;
	bool has_alternatives; /* there is a | outside every group */
	uint32_t key_groups;   /* bit n: group n is a key */
	unsigned group_count;
	bool has_group; /* one that holds the value */

	/* The rest is about that group: the first that is neither a key nor inside one. */
	unsigned group_number;
	size_t group_start, group_end; /* in posix, brackets included */
	bool group_takes_minus;
	bool group_repeats;	     /* it has a * or a + */
	bool group_is_digits;	     /* just a run of any digits, with -? or 0x at most */
	bool group_is_hexadecimal;   /* it takes the letters to f, but no x */
	bool wants_hex_prefix;	     /* 0x opens it, or stands before it */
	bool group_follows_wildcard; /* what is before it may take a sign or digits */
	bool group_ends_freely;	     /* what is after it spells out no more of a number */
};

/* The caller zeroes *out but for key_groups, and frees out->posix whatever the result. */
int pattern_syntax_read(struct pattern_syntax *out, const char *regex, struct error *err);

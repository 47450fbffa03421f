/* pattern_syntax.h: turns a user's regex into plain POSIX, and refuses what would cost too much. */
#pragma once

#include <stdbool.h>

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
	bool has_group;
	bool group_takes_minus;
};

/* The caller zeroes *out, and frees out->posix whatever the result. */
int pattern_syntax_read(struct pattern_syntax *out, const char *regex, struct error *err);

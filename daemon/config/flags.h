/* flags.h: the table of command-line flags, and how each reads its value. */
#pragma once

#include "daemon/config/options.h"

struct flag {
	char letter;	   /* or 0 */
	const char *name;  /* or NULL */
	const char *value; /* what it takes, as the help shows it; NULL for nothing */
	/* The message of a failure does not name the flag. */
	int (*apply)(struct options *o, const struct flag *flag, const char *text,
		     struct error *err);
	size_t offset;	   /* of the member that a general `apply` sets */
	const char *help;  /* NULL leaves the flag to the man page */
	const char *topic; /* a heading that comes before it in the help */
};

#define FLAG_COUNT_LIMIT 96

extern const struct flag flags[];
extern const size_t flag_count;

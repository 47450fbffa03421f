/* pattern_value.h: what a line of trace text is worth to a regex. */
#pragma once

#include "events/decode/format.h"
#include "events/text/pattern.h"

enum pattern_result {
	PATTERN_NO_MATCH,
	PATTERN_MATCH,
	PATTERN_NEGATIVE_SKIPPED, /* no match, only because the number has a minus sign */
	/* With these the line matches, and has no value. */
	PATTERN_BAD_NUMBER,
	PATTERN_TOO_LARGE,
	PATTERN_SIGN_LEFT_OUT,
	/* With this the value is what the group holds. */
	PATTERN_NUMBER_CUT, /* more digits lie beside the group, or a fraction follows */
	PATTERN_RESULTS
};

/* A regex and the event that it is for. Constant once made, so any thread may use it. */
struct pattern_reader {
	const struct pattern *pattern;
	const struct format *format; /* NULL if it is not known */
	bool is_signed;		     /* values run from INT64_MIN; else up to UINT64_MAX */
};

struct pattern_reader pattern_reader_for(const struct pattern *p, const struct format *format);

/*
 * A match is worth 1, or the number in group 1, in the base that the kernel printed it in. A group
 * such as ([0-9]+) or 0x([0-9a-f]+) stands for the whole number there, however that is spelt.
 * keys is as for pattern_search_keyed().
 */
enum pattern_result pattern_value(const struct pattern_reader *r, const char *text, size_t length,
				  int64_t *value, struct pattern_group *keys);

/* The conversions, as in struct rendering, whose text the regex seems to look at. */
uint64_t pattern_conversions_read(const struct pattern_reader *r);

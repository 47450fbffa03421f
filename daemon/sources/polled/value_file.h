/* value_file.h: the number in a small file, for filesystem_ counters and sensors. */
#pragma once

#include <stdint.h>

#include "events/text/pattern.h"

/* Results in place of 0. From the second on, the cause is worded in err. */
enum {
	VALUE_IS_LARGE = 1, /* beyond INT64_MAX, and so a uint64_t carried in int64_t */
	VALUE_IS_CUT,	    /* the number goes on, as with a fraction */
	VALUE_IS_ABSENT,    /* 0, since a pattern that has a group did not match */
	VALUE_WRAPPED,	    /* these two are for readings.h: the rise of a total that fell */
	VALUE_WAS_RESET,
};

/*
 * Without a pattern the text must be one integer. With one, the value is the integer at group 1,
 * or 1 for a match without that group, or 0 for no match. A NUL must follow the text.
 */
int value_from_text(const char *text, size_t length, const struct pattern *pattern, int64_t *value);

/* Opens the file anew. Never waits for a writer. -EFBIG if the value may lie beyond 64 KiB. */
int value_from_file(const char *path, const struct pattern *pattern, int64_t *value,
		    struct error *err);

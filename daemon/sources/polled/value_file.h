/* value_file.h: the number in a small file, for filesystem_ counters and sensors. */
#pragma once

#include <stdint.h>

#include "events/pattern.h"

/*
 * Without a pattern the text must be one integer. With one, the value is the integer at group 1,
 * or 1 for a match without that group, or 0 for no match. Integers are written as in C.
 */
int value_from_text(const char *text, const struct pattern *pattern, int64_t *value);

/* Opens the file anew, and reads at most its first 4095 bytes. Never waits for a writer. */
int value_from_file(const char *path, const struct pattern *pattern, int64_t *value,
		    struct error *err);

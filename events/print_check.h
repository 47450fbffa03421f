/* print_check.h: libtraceevent trusts a print format, but one from a capture may be damaged. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* How far past a record's end a format that passes may read. */
#define PRINT_CHECK_SLACK_BYTES 2048

struct tep_event;

/* False if printing could divide by zero, read far outside a record, or write without bound. */
bool print_check(const struct tep_event *event);

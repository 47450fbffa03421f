/* tables.h: made at build time from the target's headers, by cmake/name_tables.cmake. */
#pragma once

struct named_number {
	unsigned long number;
	const char *name;
};

/* Each ends with an entry whose name is NULL. */
extern const struct named_number system_call_names[], error_names[], signal_names[];

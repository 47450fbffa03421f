/* kallsyms.h: the lines of /proc/kallsyms, which read "ffffffffc0a01000 t name\t[module]". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The texts point into the line, and no NUL ends them. */
struct kallsyms_function {
	uint64_t address; /* 0 if the kernel hides it */
	bool is_local;
	const char *name;
	size_t name_length;
	const char *module; /* with its brackets; NULL for the kernel's own */
	size_t module_length;
};

/* Reads up to a newline or a NUL. False unless the line names code. */
bool kallsyms_read_function(const char *line, struct kallsyms_function *out);

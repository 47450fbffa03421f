/* target_names.h: what this machine calls system calls, errors, signals, disks and kernel code. */
#pragma once

#include "events/decode/value_names.h"
#include "support/array.h"

struct code_symbol {
	uint64_t address;
	uint32_t
		name; /* an offset in symbol_names; that of "" where data ends the code before it */
};

struct target_names {
	struct name_source source;
	const char *root; /* as in struct machine */
	/* For an earlier boot's values: its /proc/kallsyms. Disks then go by their numbers. */
	const char *earlier_symbols;
	bool knows_calls;
	bool has_read_symbols;
	ARRAY(struct code_symbol) symbols;
	struct buffer symbol_names;
};

/* Reads nothing until a kind is prepared. It must then stay in place. */
void target_names_init(struct target_names *n, const char *root);
void target_names_free(struct target_names *n);

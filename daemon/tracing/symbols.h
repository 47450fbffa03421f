/* symbols.h: finds a function in the kernel, or in a program or library. */
#pragma once

#include <stdint.h>

#include "support/error.h"

#define SYMBOL_NAME_BYTES 256

struct symbol {
	uint64_t value; /* a kernel address, 0 if those are hidden; or an offset in the file */
	char name[SYMBOL_NAME_BYTES];
	char copy[SYMBOL_NAME_BYTES]; /* a copy that the compiler made beside it, or "" */
};

/*
 * Both accept a name without the suffix that the compiler gave it, as in "name.isra.0". -ENOENT if
 * there is no such function, and -EINVAL if the name fits several equally well.
 */
int symbols_find_in_kernel(const char *name, struct symbol *out, struct error *err);

/* fd is an ELF file; path is for messages. */
int symbols_find_in_file(int fd, const char *path, const char *name, struct symbol *out,
			 struct error *err);

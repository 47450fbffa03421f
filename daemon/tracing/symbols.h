/* symbols.h: finds a function in the kernel, or in a program or library. */
#pragma once

#include <stdint.h>

#include "support/error.h"

#define SYMBOL_NAME_BYTES 256

/*
 * Both accept a name without the suffix that the compiler gave it, as in "name.isra.0", unless
 * several such copies exist. -ENOENT if there is no such function.
 */
int symbols_find_in_kernel(const char *name, char found[SYMBOL_NAME_BYTES], uint64_t *address,
			   struct error *err);

/* Gives the function's offset in the ELF file. path is for messages. */
int symbols_find_in_file(int fd, const char *path, const char *name, uint64_t *offset,
			 struct error *err);

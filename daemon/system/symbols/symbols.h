/* symbols.h: finds a function in the kernel, or in a program or library. */
#pragma once

#include <stdint.h>

#include "support/array.h"
#include "support/error.h"
#include "support/map.h"

#define SYMBOL_NAME_BYTES 256

struct kernel_symbol {
	uint64_t value; /* a kernel address, 0 if those are hidden */
	char name[SYMBOL_NAME_BYTES];
	char copy[SYMBOL_NAME_BYTES]; /* a copy that the compiler made beside it, or "" */
};

/*
 * Accepts a name without the suffix that the compiler gave it, as in "name.isra.0". -ENOENT if
 * there is no such function, and -EINVAL if the name fits several equally well.
 */
int symbols_find_in_kernel(const char *name, struct kernel_symbol *out, struct error *err);

/* One stretch of a function's code in a program or library. */
struct code_place {
	uint64_t offset;  /* in the file */
	uint64_t address; /* as linked, without the mark of Thumb code */
	uint64_t size;	  /* 0 if the file does not say */
	bool thumb;
	bool indirect; /* no call arrives here: it only chooses an implementation for the loader */
	char name[SYMBOL_NAME_BYTES]; /* as people write it, cut to fit; only for messages */
};

/* An entry that is not counted, since calls that are counted elsewhere pass it too. */
struct left_out_place {
	struct code_place place;
	uint64_t passes_to; /* the address of the entry that it calls; 0 if entries call it */
};

struct code_places {
	/* Where calls arrive: at least one, in order of offset. Each call passes just one. */
	ARRAY(struct code_place) entries;
	/* Pieces that the compiler moved out of those. They are jumped to, and may return. */
	ARRAY(struct code_place) cold;
	ARRAY(struct left_out_place) left_out;
	struct map slots;    /* of elf_file_slots(), if branches had to be followed */
	struct error missed; /* which calls are likely to pass none of these places; or "" */
	struct error caveat; /* what else the user should know; or "" */
};

/*
 * Finds all the code that a name stands for. Any text is safe as the name. fd is an ELF file; path
 * is for messages. -ENOENT if there is no such function. Call code_places_free() after either.
 */
int symbols_find_places(int fd, const char *path, const char *name, struct code_places *out,
			struct error *err);
void code_places_free(struct code_places *places);

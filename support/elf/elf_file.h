/* elf_file.h: the functions of a program or library. Its content is not trusted. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"
#include "support/map.h"

/* A file of either class. Its headers are handed out in their 64-bit form. All zero is closed. */
struct elf_file {
	const uint8_t *bytes;
	size_t size;
	bool wide;
	Elf64_Ehdr header;
};

/* The strings lie in the file. */
struct elf_function {
	const char *symbol;
	const char *version; /* or "" */
	uint64_t address;
	uint64_t size;
	bool thumb;
	bool local;
	bool indirect;	  /* it only chooses an implementation for the loader */
	bool old_version; /* kept for programs that were linked long ago */
};

typedef void elf_visitor(void *context, const struct elf_function *function);

/* False if it is not an ELF file. fd may be closed afterwards. */
bool elf_file_open(struct elf_file *file, int fd);
void elf_file_close(struct elf_file *file);

/* False unless all of it lies in the file. */
bool elf_file_copy(const struct elf_file *file, uint64_t offset, void *out, size_t size);

/* The string at an offset in a section, or "". */
const char *elf_file_string(const struct elf_file *file, const Elf64_Shdr *section,
			    uint64_t offset);

/* Finds only a section whose content lies in the file. */
bool elf_file_section(const struct elf_file *file, const char *name, Elf64_Shdr *out);

/* False past the last. Its content need not lie in the file. */
bool elf_file_segment(const struct elf_file *file, uint64_t index, Elf64_Phdr *out);

/* Where the code for an address lies in the file; false if there is none. */
bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset);

/* Visits both symbol tables, so a function may come twice. A symbol may end in @VERSION. */
void elf_file_functions(const struct elf_file *file, elf_visitor *visit, void *context);

/* How many variables have the name. If any does, *address is that of one. */
size_t elf_file_variable(const struct elf_file *file, const char *name, uint64_t *address);

/* Maps each slot that the loader fills with one of the file's own functions to its address. */
bool elf_file_slots(const struct elf_file *file, struct map *slots);

/* Whether Go's linker made the file's table of functions, which stripping leaves in. */
bool go_table_find(const struct elf_file *file, Elf64_Shdr *table);
void go_table_functions(const struct elf_file *file, const Elf64_Shdr *table, elf_visitor *visit,
			void *context);

#define ELF_BUILD_ID_TEXT_BYTES (2 * 64 + 1)

/* In hexadecimal; "" if the file has none. */
void elf_file_build_id(const struct elf_file *file, char out[ELF_BUILD_ID_TEXT_BYTES]);

#define DEBUG_ROOT "/usr/lib/debug"

/*
 * Opens the separate debug file of `file`, which is open as fd. Otherwise returns false, and says
 * in `why` which file is missing or of another build, if `file` names one. root is "", or the real
 * path of the copy of a machine's files in which `file` lies.
 */
bool debug_file_open(struct elf_file *debug, const struct elf_file *file, int fd, const char *root,
		     struct error *why);

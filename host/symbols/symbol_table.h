/* symbol_table.h: the functions of the kernel, a file or a JIT, by address. All zero is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"
#include "support/buffer.h"
#include "support/elf/elf_file.h"

struct symbol {
	uint64_t start;
	uint64_t size;	 /* 0 when it lasts until the next */
	uint32_t name;	 /* these two are offsets in `names` */
	uint32_t module; /* in the kernel's table; "" for the kernel itself */
	uint32_t rank;	 /* of symbols at one address, the highest is kept */
};

/* Where a part of a file is linked to lie. */
struct segment {
	uint64_t offset;
	uint64_t size;
	uint64_t address;
};

struct symbol_table {
	ARRAY(struct symbol) symbols;
	ARRAY(struct segment) segments;
	struct buffer names;
};

/* Reads the text of /proc/kallsyms. The table stays empty if its addresses are hidden. */
void symbol_table_read_kallsyms(struct symbol_table *t, const char *text);

/* Reads the text of a /tmp/perf-PID.map. */
void symbol_table_read_jit_map(struct symbol_table *t, const char *text);

/* debug is the file's separate debug file, or closed. */
void symbol_table_read_elf(struct symbol_table *t, const struct elf_file *file,
			   const struct elf_file *debug);

/* NULL if no function is there. */
const struct symbol *symbol_table_at_address(const struct symbol_table *t, uint64_t address);
const struct symbol *symbol_table_at_offset(const struct symbol_table *t, uint64_t file_offset);

static inline const char *symbol_table_text(const struct symbol_table *t, uint32_t offset)
{
	return (const char *)t->names.data + offset;
}

void symbol_table_free(struct symbol_table *t);

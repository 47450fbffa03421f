/* go_table.c: the table of functions that the runtime of Go 1.18 and later keeps for tracebacks. */
#include "support/elf/elf_file.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words that follow the header's first 8 bytes. */
enum {
	WORD_FUNCTION_COUNT = 0,
	WORD_TEXT_ADDRESS = 2,
	WORD_NAMES_OFFSET = 3,
	WORD_FUNCTIONS_OFFSET = 7,
};

/* The next row's start is this one's end. */
struct go_row {
	uint32_t start; /* from the text's address */
	uint32_t details_offset;
	uint32_t end;
};

struct details {
	uint32_t start;
	uint32_t name_offset;
};

bool go_table_find(const struct elf_file *file, Elf64_Shdr *table)
{
	return elf_file_section(file, ".gopclntab", table) ||
	       elf_file_section(file, ".data.rel.ro.gopclntab", table);
}

static uint64_t header_word(const struct elf_file *file, const Elf64_Shdr *table, unsigned index)
{
	uint64_t wide = 0;
	uint32_t narrow = 0;
	size_t size = file->wide ? sizeof(wide) : sizeof(narrow);
	elf_file_copy(file, table->sh_offset + 8 + index * size,
		      file->wide ? (void *)&wide : &narrow, size);
	return wide | narrow;
}

void go_table_functions(const struct elf_file *file, const Elf64_Shdr *table, elf_visitor *visit,
			void *context)
{
	uint32_t magic = 0;
	elf_file_copy(file, table->sh_offset, &magic, sizeof(magic));
	uint64_t count = header_word(file, table, WORD_FUNCTION_COUNT);
	uint64_t text = header_word(file, table, WORD_TEXT_ADDRESS);
	uint64_t names = header_word(file, table, WORD_NAMES_OFFSET);
	uint64_t rows = table->sh_offset + header_word(file, table, WORD_FUNCTIONS_OFFSET);
	/* With no address for the text, a guess could put a probe inside an instruction. */
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || !text)
		return;

	struct go_row row;
	struct details details;
	for (uint64_t i = 0; i < count; i++) {
		if (!elf_file_copy(file, rows + i * offsetof(struct go_row, end), &row,
				   sizeof(row)) ||
		    !elf_file_copy(file, rows + row.details_offset, &details, sizeof(details)) ||
		    details.start != row.start || row.end < row.start)
			return;
		visit(context,
		      &(struct elf_function){
			      .symbol = elf_file_string(file, table, names + details.name_offset),
			      .version = "",
			      .address = text + row.start,
			      .size = row.end - row.start });
	}
}

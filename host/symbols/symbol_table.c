#include "host/symbols/symbol_table.h"

#include <stdlib.h>
#include <string.h>

#include "support/kallsyms.h"
#include "support/text.h"

/* An address further than this from a symbol of unknown size is in code that has no symbol. */
#define LONGEST_FUNCTION_BYTES (256 * 1024)

static uint32_t add_text(struct symbol_table *t, const char *text, size_t length)
{
	size_t offset = t->names.length;
	t->names.failed |= offset + length >= UINT32_MAX;
	buffer_add(&t->names, text, length);
	buffer_add_byte(&t->names, '\0');
	return (uint32_t)offset;
}

/* Of aliases, people know the public one, and the one with fewer underscores in front. */
static void add_symbol(struct symbol_table *t, struct symbol symbol, bool is_local,
		       const char *name, size_t length)
{
	symbol.rank = (is_local ? 1U : 4U) + (name[0] != '_' ? 2U : name[1] != '_');
	/* A system call with no arguments is also its 32-bit twin, which would mislead. */
	if (text_starts_with(name, "__ia32_"))
		symbol.rank = 0;
	symbol.name = add_text(t, name, length);
	if (!t->names.failed && !array_push(&t->symbols, symbol))
		t->names.failed = true;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return (a->name < b->name) - (a->name > b->name);
}

static void sort_symbols(struct symbol_table *t)
{
	/* With symbols missing, addresses would be given to their neighbours. */
	if (t->names.failed)
		t->symbols.count = 0;
	if (t->symbols.count)
		qsort(t->symbols.items, t->symbols.count, sizeof(struct symbol), compare_symbols);
}

static void read_kallsyms_line(struct symbol_table *t, const char *line)
{
	struct kallsyms_function f;
	if (!kallsyms_read_function(line, &f) || !f.address)
		return;
	struct symbol symbol = { .start = f.address };
	if (f.module)
		symbol.module = add_text(t, f.module, f.module_length);
	add_symbol(t, symbol, f.is_local, f.name, f.name_length);
}

void symbol_table_read_kallsyms(struct symbol_table *t, const char *text)
{
	add_text(t, "", 0);
	while (*text) {
		size_t length = strcspn(text, "\n");
		read_kallsyms_line(t, text);
		text += length + (text[length] == '\n');
	}
	sort_symbols(t);
}

/* "START SIZE NAME", in hexadecimal. Code that was written later takes the place of earlier code.
 */
static void read_jit_line(struct symbol_table *t, const char *line, size_t length)
{
	char *size, *name;
	struct symbol symbol = { .start = strtoull(line, &size, 16),
				 .rank = (uint32_t)t->symbols.count };
	symbol.size = strtoull(size, &name, 16);
	name += strspn(name, " \t");
	if (name >= line + length || !symbol.size)
		return;
	symbol.name = add_text(t, name, (size_t)(line + length - name));
	if (!t->names.failed && !array_push(&t->symbols, symbol))
		t->names.failed = true;
}

void symbol_table_read_jit_map(struct symbol_table *t, const char *text)
{
	add_text(t, "", 0);
	for (text += strspn(text, " \t\r\n"); *text; text += strspn(text, " \t\r\n")) {
		size_t length = strcspn(text, "\r\n");
		read_jit_line(t, text, length);
		text += length;
	}
	sort_symbols(t);
}

static void add_function(void *table, const struct elf_function *function)
{
	if (function->size && *function->symbol)
		add_symbol(table,
			   (struct symbol){ .start = function->address, .size = function->size },
			   function->local, function->symbol, strcspn(function->symbol, "@"));
}

void symbol_table_read_elf(struct symbol_table *t, const struct elf_file *file,
			   const struct elf_file *debug)
{
	Elf64_Phdr header;
	Elf64_Shdr section;
	add_text(t, "", 0);
	for (uint64_t i = 0; elf_file_segment(file, i, &header); i++) {
		struct segment segment = { header.p_offset, header.p_filesz, header.p_vaddr };
		if (header.p_type == PT_LOAD && !array_push(&t->segments, segment))
			t->names.failed = true;
	}
	elf_file_functions(file, add_function, t);
	if (debug->bytes)
		elf_file_functions(debug, add_function, t);
	else if (!elf_file_section(file, ".symtab", &section) && go_table_find(file, &section))
		go_table_functions(file, &section, add_function, t);
	sort_symbols(t);
}

const struct symbol *symbol_table_at_address(const struct symbol_table *t, uint64_t address)
{
	size_t low = 0, high = t->symbols.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (t->symbols.items[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return NULL;
	const struct symbol *symbol = &t->symbols.items[low - 1];
	uint64_t size = symbol->size ? symbol->size : (uint64_t)LONGEST_FUNCTION_BYTES;
	return address - symbol->start < size ? symbol : NULL;
}

const struct symbol *symbol_table_at_offset(const struct symbol_table *t, uint64_t file_offset)
{
	for (size_t i = 0; i < t->segments.count; i++) {
		const struct segment *s = &t->segments.items[i];
		if (file_offset >= s->offset && file_offset - s->offset < s->size)
			return symbol_table_at_address(t, s->address + (file_offset - s->offset));
	}
	return NULL;
}

void symbol_table_free(struct symbol_table *t)
{
	free(t->symbols.items);
	free(t->segments.items);
	buffer_free(&t->names);
	*t = (struct symbol_table){ 0 };
}

#include "daemon/system/names/target_names.h"

#include <elf.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/system/names/tables.h"
#include "support/file.h"
#include "support/kallsyms.h"
#include "support/text.h"

/* Inside the kernel, which is where tracepoints take it from. */
#define MINOR_BITS 20

/* An address further into a function than this is in code that has been loaded since. */
#define LONGEST_FUNCTION_BYTES 0x10000

/* No header for programs has these, which never leave the kernel but do show in its events. */
static const struct named_number kernel_errors[] = {
	{ 512, "ERESTARTSYS" }, { 513, "ERESTARTNOINTR" },	  { 514, "ERESTARTNOHAND" },
	{ 515, "ENOIOCTLCMD" }, { 516, "ERESTART_RESTARTBLOCK" }, { 517, "EPROBE_DEFER" },
	{ 524, "ENOTSUPP" },	{ 529, "EIOCBQUEUED" },		  { 0, NULL },
};

static bool find_in(const struct named_number *table, uint64_t value, struct buffer *out)
{
	while (table->name && table->number != value)
		table++;
	if (table->name)
		buffer_add_text(out, table->name);
	return table->name;
}

/* A 64-bit kernel has other numbers for 32-bit programs, and ours are those of our own kind. */
static bool programs_are_like_us(const char *root)
{
	char path[PATH_MAX], start[EI_NIDENT] = "";
	text_format(path, sizeof(path), "%s/bin/sh", root);
	return file_read_line(path, start, sizeof(start)) < 0 || !text_starts_with(start, ELFMAG) ||
	       start[EI_CLASS] == (sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32);
}

static int compare_symbols(const void *a, const void *b)
{
	const struct code_symbol *x = a, *y = b;
	if (x->address != y->address)
		return x->address < y->address ? -1 : 1;
	/* The last of an address is found. That is to be the kernel's first, and not data. */
	return (x->name - 1 < y->name - 1) - (x->name - 1 > y->name - 1);
}

/* With kptr_restrict every address reads 0, and nothing is kept. */
static bool read_symbols(struct target_names *n)
{
	char path[PATH_MAX], line[1024];
	text_format(path, sizeof(path), "%s/proc/kallsyms", n->root);
	FILE *file = n->earlier_symbols
			     ? fmemopen((void *)n->earlier_symbols, strlen(n->earlier_symbols), "r")
			     : fopen(path, "re");
	bool ok = true, in_code = false;

	buffer_add_byte(&n->symbol_names, 0);
	while (file && ok && fgets(line, sizeof(line), file)) {
		struct kallsyms_function f;
		struct code_symbol symbol = { strtoull(line, NULL, 16), 0 };
		bool was_in_code = in_code;
		in_code = kallsyms_read_function(line, &f);
		if (!symbol.address || !(in_code || was_in_code) ||
		    (in_code && (*f.name == '$' || text_starts_with(f.name, "__pfx_"))))
			continue;
		if (in_code) {
			symbol.name = (uint32_t)n->symbol_names.length;
			buffer_add(&n->symbol_names, f.name, f.name_length);
			buffer_add_byte(&n->symbol_names, 0);
		}
		ok = array_push(&n->symbols, symbol);
	}
	/* A part of the table would give wrong names. */
	if (file && ferror(file))
		n->symbols.count = 0;
	if (file)
		fclose(file);
	if (n->symbols.count)
		qsort(n->symbols.items, n->symbols.count, sizeof(*n->symbols.items),
		      compare_symbols);
	return ok && !n->symbol_names.failed;
}

static bool find_code(const struct target_names *n, uint64_t address, struct buffer *out)
{
	size_t low = 0, high = n->symbols.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (n->symbols.items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	const struct code_symbol *s = low ? &n->symbols.items[low - 1] : NULL;
	if (!s || !s->name || address - s->address >= LONGEST_FUNCTION_BYTES)
		return false;
	buffer_add_text(out, (const char *)n->symbol_names.data + s->name);
	if (address > s->address)
		buffer_printf(out, "+0x%" PRIx64, address - s->address);
	return true;
}

/* What is no disk, such as the device of a tmpfs, is spelt as the kernel prints it. */
static bool find_device(const struct target_names *n, uint64_t device, struct buffer *out)
{
	char number[32], path[PATH_MAX], target[PATH_MAX];
	if (!device)
		return false;
	text_format(number, sizeof(number), "%" PRIu64 ":%" PRIu64, device >> MINOR_BITS,
		    device % (1U << MINOR_BITS));
	text_format(path, sizeof(path), "%s/sys/dev/block/%s", n->root, number);
	ssize_t length = n->earlier_symbols ? 0 : readlink(path, target, sizeof(target) - 1);
	target[length < 0 ? 0 : length] = '\0';

	const char *slash = strrchr(target, '/');
	buffer_add_text(out, slash ? slash + 1 : number);
	return true;
}

static bool find(void *context, enum value_kind kind, uint64_t value, struct buffer *out)
{
	const struct target_names *n = context;
	switch (kind) {
	case VALUE_SYSTEM_CALL:
		return n->knows_calls && find_in(system_call_names, value, out);
	case VALUE_ERROR:
		return find_in(error_names, value, out) || find_in(kernel_errors, value, out);
	case VALUE_SIGNAL:
		return find_in(signal_names, value, out);
	case VALUE_DEVICE:
		return find_device(n, value, out);
	case VALUE_CODE:
		return find_code(n, value, out);
	default:
		return false;
	}
}

static bool prepare(void *context, enum value_kind kind)
{
	struct target_names *n = context;
	if (kind == VALUE_SYSTEM_CALL)
		n->knows_calls = programs_are_like_us(n->root);
	if (kind != VALUE_CODE || n->has_read_symbols)
		return true;
	n->has_read_symbols = true;
	return read_symbols(n);
}

void target_names_init(struct target_names *n, const char *root)
{
	*n = (struct target_names){ .source = { n, prepare, find }, .root = root };
}

void target_names_free(struct target_names *n)
{
	free(n->symbols.items);
	buffer_free(&n->symbol_names);
}

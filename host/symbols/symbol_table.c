#include "host/analyses/symbol_table.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/file.h"
#include "support/text.h"

#define DEBUG_FILES "/usr/lib/debug/.build-id/"

/* An address further than this from a symbol of unknown size is in code that has no symbol. */
#define LONGEST_FUNCTION_BYTES (256 * 1024)

struct elf_file {
	int fd;
	Elf *elf;
};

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

/* A line reads "ffffffffc0a01000 t name\t[module]". */
static void read_kallsyms_line(struct symbol_table *t, const char *line, size_t length)
{
	char *type;
	struct symbol symbol = { .start = strtoull(line, &type, 16) };
	if (!symbol.start || type + 3 >= line + length || !strchr("tTwW", type[1]))
		return;

	const char *name = type + 3;
	const char *module = name + strcspn(name, "\t \n");
	size_t name_length = (size_t)(module - name);
	module += strspn(module, "\t ");
	if (*module == '[')
		symbol.module = add_text(t, module, strcspn(module, "\n"));
	if (name_length)
		add_symbol(t, symbol, type[1] == 't', name, name_length);
}

void symbol_table_read_kallsyms(struct symbol_table *t, const char *text)
{
	add_text(t, "", 0);
	while (*text) {
		size_t length = strcspn(text, "\n");
		read_kallsyms_line(t, text, length);
		text += length + (text[length] == '\n');
	}
	sort_symbols(t);
}

static void close_elf(struct elf_file *f)
{
	elf_end(f->elf);
	file_close(&f->fd);
}

/* The path comes from the target, and opening a device or a FIFO could do anything. */
static bool open_elf(struct elf_file *f, const char *path)
{
	struct stat status;
	*f = (struct elf_file){ .fd = -1 };
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
		f->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (f->fd >= 0 && elf_version(EV_CURRENT) != EV_NONE)
		f->elf = elf_begin(f->fd, ELF_C_READ, NULL);
	if (f->elf && elf_kind(f->elf) == ELF_K_ELF)
		return true;
	close_elf(f);
	return false;
}

static void read_build_id(struct build_id *id, Elf *elf, const GElf_Phdr *header)
{
	Elf_Data *data =
		elf_getdata_rawchunk(elf, (int64_t)header->p_offset, (size_t)header->p_filesz,
				     header->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
	GElf_Nhdr note;
	size_t name, content;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &content));) {
		const uint8_t *bytes = data->d_buf;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0 &&
		    note.n_descsz <= sizeof(id->bytes)) {
			id->length = note.n_descsz;
			memcpy(id->bytes, bytes + content, id->length);
		}
	}
}

static void read_segments(struct symbol_table *t, Elf *elf)
{
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		struct segment segment = { header.p_offset, header.p_filesz, header.p_vaddr };
		if (header.p_type == PT_NOTE)
			read_build_id(&t->build_id, elf, &header);
		else if (header.p_type == PT_LOAD && !array_push(&t->segments, segment))
			t->names.failed = true;
	}
}

static void read_section(struct symbol_table *t, Elf *elf, Elf_Scn *section, size_t strings)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Ehdr file;
	GElf_Sym entry;
	if (!data || !gelf_getehdr(elf, &file))
		return;

	/* On 32-bit Arm, bit 0 of a function's address only says that it is Thumb code. */
	uint64_t mask = file.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		int type = GELF_ST_TYPE(entry.st_info);
		const char *name = elf_strptr(elf, strings, entry.st_name);
		if ((type == STT_FUNC || type == STT_GNU_IFUNC) && entry.st_shndx != SHN_UNDEF &&
		    entry.st_size && name && *name)
			add_symbol(t,
				   (struct symbol){ .start = entry.st_value & mask,
						    .size = entry.st_size },
				   GELF_ST_BIND(entry.st_info) == STB_LOCAL, name,
				   strcspn(name, "@"));
	}
}

static void read_symbols(struct symbol_table *t, Elf *elf)
{
	GElf_Shdr header;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) &&
		    (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
			read_section(t, elf, section, header.sh_link);
}

bool symbol_table_read_elf(struct symbol_table *t, const char *root, const char *path)
{
	struct buffer name = { 0 };
	struct elf_file file;

	buffer_printf(&name, "%s%s", root, path);
	bool found = open_elf(&file, buffer_text(&name));
	if (found) {
		add_text(t, "", 0);
		read_segments(t, file.elf);
		read_symbols(t, file.elf);
		close_elf(&file);
	}

	buffer_clear(&name);
	buffer_printf(&name, "%s" DEBUG_FILES, root);
	for (size_t i = 0; i < t->build_id.length; i++)
		buffer_printf(&name, "%02x%s", t->build_id.bytes[i], i ? "" : "/");
	buffer_add_text(&name, ".debug");
	if (t->build_id.length && open_elf(&file, buffer_text(&name))) {
		read_symbols(t, file.elf);
		close_elf(&file);
	}
	buffer_free(&name);
	sort_symbols(t);
	return found;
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

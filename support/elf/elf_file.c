#include "support/elf/elf_file.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/elf/symbol_name.h"

#define VERSION_HIDDEN 0x8000

bool elf_file_copy(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
	if (offset > file->size || size > file->size - offset)
		return false;
	memcpy(out, file->bytes + offset, size);
	return true;
}

static bool read_header(struct elf_file *file)
{
	Elf32_Ehdr narrow;
	if (!elf_file_copy(file, 0, &narrow, sizeof(narrow)) ||
	    memcmp(narrow.e_ident, ELFMAG, SELFMAG) != 0)
		return false;

	file->wide = narrow.e_ident[EI_CLASS] == ELFCLASS64;
	file->header = (Elf64_Ehdr){ .e_type = narrow.e_type,
				     .e_machine = narrow.e_machine,
				     .e_phoff = narrow.e_phoff,
				     .e_shoff = narrow.e_shoff,
				     .e_phnum = narrow.e_phnum,
				     .e_shnum = narrow.e_shnum,
				     .e_shstrndx = narrow.e_shstrndx };
	return !file->wide || elf_file_copy(file, 0, &file->header, sizeof(file->header));
}

bool elf_file_open(struct elf_file *file, int fd)
{
	struct stat status;
	void *bytes = MAP_FAILED;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return false;

	*file = (struct elf_file){ .bytes = bytes, .size = (size_t)status.st_size };
	if (!read_header(file))
		elf_file_close(file);
	return file->bytes;
}

void elf_file_close(struct elf_file *file)
{
	if (file->bytes)
		munmap((void *)file->bytes, file->size);
	*file = (struct elf_file){ 0 };
}

/* A section whose content is not in the file is given as empty. */
static bool read_section(const struct elf_file *file, uint64_t index, Elf64_Shdr *out)
{
	Elf32_Shdr narrow;
	size_t size = file->wide ? sizeof(*out) : sizeof(narrow);
	if (index >= file->header.e_shnum ||
	    !elf_file_copy(file, file->header.e_shoff + index * size,
			   file->wide ? (void *)out : &narrow, size))
		return false;
	if (!file->wide)
		*out = (Elf64_Shdr){ .sh_name = narrow.sh_name,
				     .sh_type = narrow.sh_type,
				     .sh_addr = narrow.sh_addr,
				     .sh_offset = narrow.sh_offset,
				     .sh_size = narrow.sh_size,
				     .sh_link = narrow.sh_link };
	if (out->sh_type == SHT_NOBITS || out->sh_offset > file->size ||
	    out->sh_size > file->size - out->sh_offset)
		out->sh_size = 0;
	return true;
}

static bool read_item(const struct elf_file *file, const Elf64_Shdr *section, uint64_t index,
		      void *out, size_t size)
{
	return index < section->sh_size / size &&
	       elf_file_copy(file, section->sh_offset + index * size, out, size);
}

static bool read_symbol(const struct elf_file *file, const Elf64_Shdr *table, uint64_t index,
			Elf64_Sym *out)
{
	Elf32_Sym narrow;
	if (file->wide)
		return read_item(file, table, index, out, sizeof(*out));
	if (!read_item(file, table, index, &narrow, sizeof(narrow)))
		return false;
	*out = (Elf64_Sym){ .st_name = narrow.st_name,
			    .st_info = narrow.st_info,
			    .st_shndx = narrow.st_shndx,
			    .st_value = narrow.st_value,
			    .st_size = narrow.st_size };
	return true;
}

bool elf_file_segment(const struct elf_file *file, uint64_t index, Elf64_Phdr *out)
{
	Elf32_Phdr narrow;
	size_t size = file->wide ? sizeof(*out) : sizeof(narrow);
	if (index >= file->header.e_phnum ||
	    !elf_file_copy(file, file->header.e_phoff + index * size,
			   file->wide ? (void *)out : &narrow, size))
		return false;
	if (!file->wide)
		*out = (Elf64_Phdr){ .p_type = narrow.p_type,
				     .p_flags = narrow.p_flags,
				     .p_offset = narrow.p_offset,
				     .p_vaddr = narrow.p_vaddr,
				     .p_filesz = narrow.p_filesz };
	return true;
}

const char *elf_file_string(const struct elf_file *file, const Elf64_Shdr *section, uint64_t offset)
{
	if (offset >= section->sh_size)
		return "";
	const char *text = (const char *)file->bytes + section->sh_offset + offset;
	return memchr(text, '\0', (size_t)(section->sh_size - offset)) ? text : "";
}

bool elf_file_section(const struct elf_file *file, const char *name, Elf64_Shdr *out)
{
	Elf64_Shdr names;
	if (!read_section(file, file->header.e_shstrndx, &names))
		return false;
	for (uint64_t i = 0; read_section(file, i, out); i++)
		if (out->sh_size && strcmp(elf_file_string(file, &names, out->sh_name), name) == 0)
			return true;
	return false;
}

bool elf_file_code_offset(const struct elf_file *file, uint64_t address, uint64_t *offset)
{
	Elf64_Phdr segment;
	for (uint64_t i = 0; elf_file_segment(file, i, &segment); i++) {
		*offset = address - segment.p_vaddr + segment.p_offset;
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
		    address - segment.p_vaddr < segment.p_filesz && *offset < file->size)
			return true;
	}
	return false;
}

/* Empty if the file has none of that type. */
static Elf64_Shdr section_of_type(const struct elf_file *file, uint32_t type)
{
	Elf64_Shdr section;
	for (uint64_t i = 0; read_section(file, i, &section); i++)
		if (section.sh_type == type)
			return section;
	return (Elf64_Shdr){ 0 };
}

/* These records are alike in both classes. */
static const char *version_name(const struct elf_file *file, const Elf64_Shdr *definitions,
				const Elf64_Shdr *names, unsigned version)
{
	Elf64_Verdef definition;
	Elf64_Verdaux name;
	for (uint64_t at = 0; version > VER_NDX_GLOBAL && at < definitions->sh_size;
	     at += definition.vd_next) {
		uint64_t offset = definitions->sh_offset + at;
		if (!elf_file_copy(file, offset, &definition, sizeof(definition)))
			break;
		if (definition.vd_ndx == version &&
		    elf_file_copy(file, offset + definition.vd_aux, &name, sizeof(name)))
			return elf_file_string(file, names, name.vda_name);
		if (!definition.vd_next)
			break;
	}
	return "";
}

static bool is_function(const Elf64_Sym *symbol, const char *name)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);
	enum symbol_role role = SYMBOL_WHOLE;
	/* clang gives no type to the pieces that it splits off. */
	if (type == STT_NOTYPE && symbol->st_size)
		symbol_stem(name, strlen(name), false, &role);
	return (type == STT_FUNC || type == STT_GNU_IFUNC || role == SYMBOL_COLD) &&
	       symbol->st_shndx != SHN_UNDEF;
}

static void visit_table(const struct elf_file *file, uint32_t type, elf_visitor *visit,
			void *context)
{
	Elf64_Shdr table = section_of_type(file, type), names;
	Elf64_Shdr versions = section_of_type(file, SHT_GNU_versym);
	Elf64_Shdr definitions = section_of_type(file, SHT_GNU_verdef);
	Elf64_Sym symbol;
	if (!read_section(file, table.sh_link, &names))
		return;

	for (uint64_t i = 0; read_symbol(file, &table, i, &symbol); i++) {
		const char *name = elf_file_string(file, &names, symbol.st_name);
		if (!is_function(&symbol, name))
			continue;
		Elf64_Half version = 0;
		if (type == SHT_DYNSYM)
			read_item(file, &versions, i, &version, sizeof(version));
		bool thumb = file->header.e_machine == EM_ARM && (symbol.st_value & 1);
		struct elf_function function = {
			.symbol = name,
			.version =
				version_name(file, &definitions, &names, version % VERSION_HIDDEN),
			.address = symbol.st_value - thumb,
			.size = symbol.st_size,
			.thumb = thumb,
			.local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL,
			.indirect = ELF64_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
			.old_version = version & VERSION_HIDDEN,
		};
		visit(context, &function);
	}
}

void elf_file_functions(const struct elf_file *file, elf_visitor *visit, void *context)
{
	visit_table(file, SHT_DYNSYM, visit, context);
	visit_table(file, SHT_SYMTAB, visit, context);
}

size_t elf_file_variable(const struct elf_file *file, const char *name, uint64_t *address)
{
	Elf64_Shdr table = section_of_type(file, SHT_SYMTAB), names;
	Elf64_Sym symbol;
	size_t found = 0;
	if (!table.sh_size)
		table = section_of_type(file, SHT_DYNSYM);
	if (!read_section(file, table.sh_link, &names))
		return 0;

	for (uint64_t i = 0; read_symbol(file, &table, i, &symbol); i++) {
		if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
		    strcmp(elf_file_string(file, &names, symbol.st_name), name) != 0)
			continue;
		*address = symbol.st_value;
		found++;
	}
	return found;
}

/* A relocation's optional addend follows the two words that are read here. */
static bool read_relocation(const struct elf_file *file, const Elf64_Shdr *section, uint64_t index,
			    uint64_t *slot, uint64_t *symbol)
{
	size_t words = section->sh_type == SHT_RELA ? 3 : 2;
	Elf64_Rela wide = { 0 };
	Elf32_Rela narrow = { 0 };
	bool ok = file->wide ? read_item(file, section, index, &wide, words * sizeof(uint64_t))
			     : read_item(file, section, index, &narrow, words * sizeof(uint32_t));
	*slot = file->wide ? wide.r_offset : narrow.r_offset;
	*symbol = file->wide ? ELF64_R_SYM(wide.r_info) : ELF32_R_SYM(narrow.r_info);
	return ok;
}

bool elf_file_slots(const struct elf_file *file, struct map *slots)
{
	Elf64_Shdr section, table;
	for (uint64_t s = 0; read_section(file, s, &section); s++) {
		if ((section.sh_type != SHT_RELA && section.sh_type != SHT_REL) ||
		    !read_section(file, section.sh_link, &table) || table.sh_type != SHT_DYNSYM)
			continue;
		uint64_t slot, index;
		Elf64_Sym symbol;
		for (uint64_t i = 0; read_relocation(file, &section, i, &slot, &index); i++)
			if (read_symbol(file, &table, index, &symbol) && is_function(&symbol, "") &&
			    !map_put(slots, slot, symbol.st_value))
				return false;
	}
	return true;
}

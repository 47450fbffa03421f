#include "daemon/tracing/symbols.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "support/text.h"

struct search {
	const char *name;
	struct symbol *best;
	bool exact;
	bool ambiguous; /* another candidate is as good as the best */
};

/* Returns whether the candidate became the best match. */
static bool offer(struct search *s, const char *candidate, uint64_t value)
{
	if (!text_starts_with(candidate, s->name))
		return false;

	/* A .cold piece is jumped to, never called. "@@" marks a library's default version. */
	const char *suffix = candidate + strlen(s->name);
	bool exact = !*suffix || text_starts_with(suffix, "@@");
	struct symbol *best = s->best;
	if ((!exact && (*suffix != '.' || strstr(suffix, ".cold"))) ||
	    (value && value == best->value && exact <= s->exact))
		return false;

	if (best->name[0] && exact <= s->exact) {
		s->ambiguous = s->ambiguous || exact == s->exact;
		text_format(best->copy, sizeof(best->copy), "%s", candidate);
		return false;
	}
	if (value != best->value || !value)
		memcpy(best->copy, best->name, sizeof(best->copy));
	text_format(best->name, sizeof(best->name), "%s", candidate);
	best->value = value;
	s->exact = exact;
	s->ambiguous = false;
	return true;
}

static int verdict(const struct search *s, const char *where, struct error *err)
{
	if (!s->best->name[0])
		return error_set(
			err, ENOENT,
			"%s has no function %s; check the spelling, or it may have been inlined",
			where, s->name);
	if (s->ambiguous && s->exact)
		return error_set(
			err, EINVAL,
			"%s has several functions named %s; probe a caller whose name is unique",
			where, s->name);
	if (s->ambiguous)
		return error_set(err, EINVAL,
				 "%s has several copies of %s; name one, such as %s or %s", where,
				 s->name, s->best->name, s->best->copy);
	return 0;
}

int symbols_find_in_kernel(const char *name, struct symbol *out, struct error *err)
{
	FILE *kallsyms = fopen("/proc/kallsyms", "re");
	if (!kallsyms)
		return error_errno(err, errno, "cannot read /proc/kallsyms");

	/* A line reads: ffffffff81000000 T name<TAB>[module] */
	struct search search = { .name = name, .best = out };
	char line[1024];
	*out = (struct symbol){ 0 };
	while (fgets(line, sizeof(line), kallsyms)) {
		char *type = strchr(line, ' ');
		if (!type || !type[1] || !strchr("tTwW", type[1]) || type[2] != ' ' ||
		    !text_starts_with(type + 3, name))
			continue;
		type[3 + strcspn(type + 3, "\t\n")] = '\0';
		offer(&search, type + 3, strtoull(line, NULL, 16));
	}
	fclose(kallsyms);
	return verdict(&search, "the kernel", err);
}

/* An ELF file of either class. Its headers are handed out in their 64-bit form. */
struct image {
	const uint8_t *bytes;
	size_t size;
	bool wide;
	Elf64_Ehdr header;
};

static bool copy_out(const struct image *image, uint64_t offset, void *out, size_t size)
{
	if (offset > image->size || size > image->size - offset)
		return false;
	memcpy(out, image->bytes + offset, size);
	return true;
}

static bool read_header(struct image *image)
{
	Elf32_Ehdr narrow;
	if (!copy_out(image, 0, &narrow, sizeof(narrow)) ||
	    memcmp(narrow.e_ident, ELFMAG, SELFMAG) != 0)
		return false;

	image->wide = narrow.e_ident[EI_CLASS] == ELFCLASS64;
	image->header = (Elf64_Ehdr){ .e_machine = narrow.e_machine,
				      .e_phoff = narrow.e_phoff,
				      .e_shoff = narrow.e_shoff,
				      .e_phnum = narrow.e_phnum,
				      .e_shnum = narrow.e_shnum };
	return !image->wide || copy_out(image, 0, &image->header, sizeof(image->header));
}

static bool read_section(const struct image *image, uint64_t index, Elf64_Shdr *out)
{
	Elf32_Shdr narrow;
	if (index >= image->header.e_shnum)
		return false;
	if (image->wide)
		return copy_out(image, image->header.e_shoff + index * sizeof(*out), out,
				sizeof(*out));
	if (!copy_out(image, image->header.e_shoff + index * sizeof(narrow), &narrow,
		      sizeof(narrow)))
		return false;
	*out = (Elf64_Shdr){ .sh_type = narrow.sh_type,
			     .sh_addr = narrow.sh_addr,
			     .sh_offset = narrow.sh_offset,
			     .sh_size = narrow.sh_size,
			     .sh_link = narrow.sh_link };
	return true;
}

static bool read_symbol(const struct image *image, const Elf64_Shdr *table, uint64_t index,
			Elf64_Sym *out)
{
	Elf32_Sym narrow;
	size_t size = image->wide ? sizeof(*out) : sizeof(narrow);
	if (index >= table->sh_size / size)
		return false;
	if (image->wide)
		return copy_out(image, table->sh_offset + index * size, out, size);
	if (!copy_out(image, table->sh_offset + index * size, &narrow, size))
		return false;
	*out = (Elf64_Sym){ .st_name = narrow.st_name,
			    .st_info = narrow.st_info,
			    .st_shndx = narrow.st_shndx,
			    .st_value = narrow.st_value };
	return true;
}

/* A library keeps old versions of a function under the same name, and marks them hidden. */
static bool is_old_version(const struct image *image, uint64_t table, uint64_t index)
{
	Elf64_Shdr versions;
	Elf64_Half version;
	for (uint64_t i = 0; read_section(image, i, &versions); i++)
		if (versions.sh_type == SHT_GNU_versym && versions.sh_link == table)
			return copy_out(image, versions.sh_offset + index * sizeof(version),
					&version, sizeof(version)) &&
			       (version & 0x8000);
	return false;
}

/* Sets *indirect if the best match is one that the loader chooses among several. */
static void search_table(const struct image *image, uint64_t index, const Elf64_Shdr *table,
			 struct search *search, bool *indirect)
{
	Elf64_Shdr names;
	Elf64_Sym symbol;
	if (!read_section(image, table->sh_link, &names) || names.sh_offset > image->size ||
	    names.sh_size > image->size - names.sh_offset)
		return;

	for (uint64_t i = 0; read_symbol(image, table, i, &symbol); i++) {
		unsigned type = ELF64_ST_TYPE(symbol.st_info);
		Elf64_Shdr code;
		if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
		    symbol.st_name >= names.sh_size || !read_section(image, symbol.st_shndx, &code))
			continue;

		const char *name = (const char *)image->bytes + names.sh_offset + symbol.st_name;
		if (!memchr(name, '\0', (size_t)(names.sh_size - symbol.st_name)) ||
		    !text_starts_with(name, search->name) || is_old_version(image, index, i))
			continue;
		if (image->header.e_machine == EM_ARM)
			symbol.st_value &= ~UINT64_C(1); /* the mark of Thumb code */
		if (offer(search, name, symbol.st_value - code.sh_addr + code.sh_offset))
			*indirect = type == STT_GNU_IFUNC;
	}
}

int symbols_find_in_file(int fd, const char *path, const char *name, struct symbol *out,
			 struct error *err)
{
	struct stat status;
	void *bytes = MAP_FAILED;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		return error_set(err, EINVAL, "%s is not a program or library", path);

	struct image image = { .bytes = bytes, .size = (size_t)status.st_size };
	struct search search = { .name = name, .best = out };
	*out = (struct symbol){ 0 };
	bool is_elf = read_header(&image);
	bool indirect = false;
	Elf64_Shdr table;
	for (uint64_t i = 0; is_elf && read_section(&image, i, &table); i++)
		if (table.sh_type == SHT_SYMTAB || table.sh_type == SHT_DYNSYM)
			search_table(&image, i, &table, &search, &indirect);
	munmap(bytes, image.size);

	if (!is_elf)
		return error_set(err, EINVAL, "%s is not a program or library", path);
	if (indirect)
		return error_set(
			err, EINVAL,
			"%s in %s only chooses an implementation when a program loads; name "
			"that implementation",
			name, path);
	return verdict(&search, path, err);
}

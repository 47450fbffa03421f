#include "daemon/system/probes/static_notes.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "support/text.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define PROBES_SUGGESTED 8

struct note {
	uint64_t address, base, semaphore;
	char probe[256]; /* PROVIDER:NAME */
	const char *arguments;
};

struct note_reader {
	const struct elf_file *file;
	Elf64_Shdr section;
	uint64_t at;
};

static uint64_t padded(uint32_t size)
{
	return ((uint64_t)size + 3) / 4 * 4;
}

/* Three addresses, and then three strings. */
static bool read_description(const struct elf_file *file, const Elf64_Shdr *part, struct note *note)
{
	size_t size = file->wide ? sizeof(uint64_t) : sizeof(uint32_t);
	uint64_t *words[] = { &note->address, &note->base, &note->semaphore }, at = 0;
	*note = (struct note){ 0 };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++, at += size) {
		uint32_t narrow = 0;
		if (!elf_file_copy(file, part->sh_offset + at,
				   file->wide ? (void *)words[i] : &narrow, size))
			return false;
		*words[i] = file->wide ? *words[i] : narrow;
	}

	const char *provider = elf_file_string(file, part, at);
	const char *name = elf_file_string(file, part, at += strlen(provider) + 1);
	note->arguments = elf_file_string(file, part, at + strlen(name) + 1);
	return *name && text_format(note->probe, sizeof(note->probe), "%s:%s", provider, name);
}

static bool next_note(struct note_reader *r, struct note *note)
{
	Elf32_Nhdr header; /* alike in both classes */
	while (r->at < r->section.sh_size &&
	       elf_file_copy(r->file, r->section.sh_offset + r->at, &header, sizeof(header))) {
		const char *owner = elf_file_string(r->file, &r->section, r->at + sizeof(header));
		uint64_t start = r->at + sizeof(header) + padded(header.n_namesz);
		const Elf64_Shdr part = { .sh_offset = r->section.sh_offset + start,
					  .sh_size = header.n_descsz };
		r->at = start + padded(header.n_descsz);
		if (start + header.n_descsz <= r->section.sh_size && header.n_type == NOTE_TYPE &&
		    text_equal(owner, NOTE_OWNER) && read_description(r->file, &part, note))
			return true;
	}
	return false;
}

/* A breakpoint anywhere but on the probe's own no-op could corrupt the program. */
static int check_instruction(const struct elf_file *file, const struct static_site *site,
			     struct error *err)
{
	uint8_t bytes[4] = { 0 };
	uint32_t word;
	(void)elf_file_copy(file, site->offset, bytes, sizeof(bytes));
	memcpy(&word, bytes, sizeof(word));

	unsigned machine = file->header.e_machine;
	bool is_aligned = site->address % sizeof(word) == 0;
	if (machine == EM_ARM && !(is_aligned && (word == 0xe320f000 || word == 0xe1a00000)))
		return error_set(err, ENOTSUP,
				 "the probe at 0x%" PRIx64
				 " is in Thumb code, which a uprobe would "
				 "corrupt; build it with -marm",
				 site->address);
	if ((machine == EM_AARCH64 && !(is_aligned && word == 0xd503201f)) ||
	    ((machine == EM_X86_64 || machine == EM_386) && bytes[0] != 0x90))
		return error_set(err, EINVAL,
				 "the note of the probe at 0x%" PRIx64 " does not fit the code "
				 "there; link the program again",
				 site->address);
	return 0;
}

/* The kernel takes the first writable mapping of the semaphore's page for the right one. */
static int place_semaphore(struct static_sites *out, const struct elf_file *file, uint64_t address,
			   uint64_t *offset, struct error *err)
{
	uint64_t page_bytes = (uint64_t)getpagesize(), earlier_end = 0;
	Elf64_Phdr s;
	for (uint64_t i = 0; elf_file_segment(file, i, &s); i++) {
		if (s.p_type != PT_LOAD || !(s.p_flags & PF_W))
			continue;
		if (address - s.p_vaddr < s.p_filesz) {
			*offset = address - s.p_vaddr + s.p_offset;
			out->semaphore_is_mapped_twice |=
				*offset / page_bytes * page_bytes < earlier_end;
			return 0;
		}
		earlier_end = s.p_filesz ? s.p_offset + s.p_filesz : earlier_end;
	}
	return error_set(err, ENOTSUP,
			 "the probe's semaphore is not among the file's data, so the kernel cannot "
			 "raise it; define it in the section .probes");
}

/* shift is how far prelinking has moved the file since its notes were written. */
static int add_site(struct static_sites *out, const struct elf_file *file, const struct note *note,
		    uint64_t shift, struct error *err)
{
	struct static_site site = { .address = note->address + shift,
				    .arguments = note->arguments };
	/* The linker has dropped this code, or merged it with a copy. */
	if (!note->address || !elf_file_code_offset(file, site.address, &site.offset))
		return 0;
	for (size_t i = 0; i < out->all.count; i++)
		if (out->all.items[i].offset == site.offset)
			return 0;
	if (out->all.count == STATIC_PROBE_MAX_SITES)
		return error_set(err, E2BIG, "the probe is in more than %d places",
				 STATIC_PROBE_MAX_SITES);

	int rc = check_instruction(file, &site, err);
	if (rc == 0 && note->semaphore)
		rc = place_semaphore(out, file, note->semaphore + shift, &site.semaphore, err);
	return rc < 0 || array_push(&out->all, site) ? rc : error_no_memory(err);
}

static int explain_absence(struct note_reader r, const char *probe, struct error *err)
{
	struct suggestion s = { .word = probe };
	struct error some = { "" };
	struct note note;
	size_t listed = 0;
	while (next_note(&r, &note)) {
		suggestion_offer(&s, note.probe);
		if (listed < PROBES_SUGGESTED && !strstr(some.text, note.probe))
			error_append(&some, "%s%s", listed++ ? ", " : "", note.probe);
	}
	if (!listed)
		return error_set(err, ENOENT, "it has no static probes");
	if (*s.best && !text_equal(s.best, probe))
		return error_set(err, ENOENT, "it has no probe %s; did you mean %s?", probe,
				 s.best);
	return error_set(err, ENOENT, "it has no probe %s; `readelf -n` lists them, such as %s",
			 probe, some.text);
}

int static_sites_find(struct static_sites *out, const struct elf_file *file, const char *probe,
		      struct error *err)
{
	struct note_reader first = { .file = file };
	Elf64_Shdr base;
	*out = (struct static_sites){ 0 };
	if (!elf_file_section(file, ".note.stapsdt", &first.section))
		first.section.sh_size = 0;
	bool has_base = elf_file_section(file, ".stapsdt.base", &base);

	struct note note;
	int rc = 0;
	for (struct note_reader r = first; rc == 0 && next_note(&r, &note);)
		if (strcmp(note.probe, probe) == 0)
			rc = add_site(out, file, &note,
				      has_base && note.base ? base.sh_addr - note.base : 0, err);
	return rc < 0 || out->all.count ? rc : explain_absence(first, probe, err);
}

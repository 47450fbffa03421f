/* debug_file.c: finds the symbols that were stripped from a file, where debuggers look for them. */
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/elf/elf_file.h"
#include "support/file.h"
#include "support/text.h"

/* What tells the debug file of one build from that of another. */
struct identity {
	char build_id[ELF_BUILD_ID_TEXT_BYTES];
	const char *link; /* the debug file's name; or "" */
	uint32_t crc;
};

void elf_file_build_id(const struct elf_file *file, char out[ELF_BUILD_ID_TEXT_BYTES])
{
	Elf64_Shdr section;
	Elf64_Nhdr note;
	uint8_t bytes[ELF_BUILD_ID_TEXT_BYTES / 2];
	*out = '\0';
	if (elf_file_section(file, ".note.gnu.build-id", &section) &&
	    elf_file_copy(file, section.sh_offset, &note, sizeof(note)) &&
	    note.n_descsz <= sizeof(bytes) &&
	    elf_file_copy(file, section.sh_offset + sizeof(note) + sizeof(ELF_NOTE_GNU), bytes,
			  note.n_descsz))
		for (size_t i = 0; i < note.n_descsz; i++)
			text_format(out + 2 * i, 3, "%02x", bytes[i]);
}

static struct identity identity_of(const struct elf_file *file)
{
	struct identity id = { .link = "" };
	Elf64_Shdr section;
	elf_file_build_id(file, id.build_id);
	if (elf_file_section(file, ".gnu_debuglink", &section)) {
		const char *link = elf_file_string(file, &section, 0);
		uint64_t crc_offset = section.sh_offset + (strlen(link) / 4 + 1) * 4;
		if (!strchr(link, '/') && elf_file_copy(file, crc_offset, &id.crc, sizeof(id.crc)))
			id.link = link;
	}
	return id;
}

static uint32_t crc_of(const struct elf_file *file)
{
	uint32_t table[256];
	for (uint32_t i = 0; i < ARRAY_SIZE(table); i++) {
		table[i] = i;
		for (int bit = 0; bit < 8; bit++)
			table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
	}
	uint32_t crc = UINT32_MAX;
	for (size_t i = 0; i < file->size; i++)
		crc = table[(crc ^ file->bytes[i]) & 0xff] ^ crc >> 8;
	return ~crc;
}

/* Symbols of another build would put a probe inside an instruction. */
static bool try_path(struct elf_file *debug, const char *path, const struct identity *wanted,
		     struct error *why)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
		error_format(why, errno, "cannot open its debug file %s", path);
	bool opened = fd >= 0 && elf_file_open(debug, fd);
	file_close(&fd);
	if (!opened)
		return false;

	/* Build ids spare reading all of the file. A link may also lead to the stripped file. */
	Elf64_Shdr symbols;
	struct identity found = identity_of(debug);
	if (elf_file_section(debug, ".symtab", &symbols)) {
		if (*wanted->build_id && *found.build_id
			    ? text_equal(wanted->build_id, found.build_id)
			    : *wanted->link && crc_of(debug) == wanted->crc)
			return true;
		error_format(why, 0, "the debug file %s is of another build", path);
	}
	elf_file_close(debug);
	return false;
}

bool debug_file_open(struct elf_file *debug, const struct elf_file *file, int fd, const char *root,
		     struct error *why)
{
	struct identity id = identity_of(file);
	char path[PATH_MAX], folder[PATH_MAX];
	if (*id.link)
		error_format(why, 0, "its debug file %s is not beside it or under " DEBUG_ROOT,
			     id.link);
	if (*id.build_id &&
	    text_format(path, sizeof(path), "%s" DEBUG_ROOT "/.build-id/%.2s/%s.debug", root,
			id.build_id, id.build_id + 2) &&
	    try_path(debug, path, &id, why))
		return true;

	text_format(path, sizeof(path), "/proc/self/fd/%d", fd);
	char *slash = *id.link && realpath(path, folder) ? strrchr(folder, '/') : NULL;
	if (!slash)
		return false;
	*slash = '\0';
	const char *inside = text_starts_with(folder, root) ? folder + strlen(root) : folder;

	static const char *const around[][2] = { { "", "" },
						 { "", "/.debug" },
						 { DEBUG_ROOT, "" } };
	for (size_t i = 0; i < ARRAY_SIZE(around); i++)
		if (text_format(path, sizeof(path), "%s%s%s%s/%s", root, around[i][0], inside,
				around[i][1], id.link) &&
		    try_path(debug, path, &id, why))
			return true;
	return false;
}

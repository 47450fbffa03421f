#include "daemon/system/machine/build_id.h"

#include <elf.h>
#include <string.h>

#include "support/file.h"

#define NOTES_LIMIT_BYTES 65536

static uint64_t padded(uint32_t length)
{
	return ((uint64_t)length + 3) & ~UINT64_C(3);
}

/* The layout of notes is the same for 32 and 64 bits. */
int build_id_read(const char *path, struct buffer *id, struct error *err)
{
	struct buffer notes = { 0 };
	int rc = file_read(path, NOTES_LIMIT_BYTES, &notes, err);

	Elf32_Nhdr note;
	for (size_t at = 0; rc == 0 && notes.length - at > sizeof(note);) {
		memcpy(&note, notes.data + at, sizeof(note));
		at += sizeof(note);
		uint64_t bytes = padded(note.n_namesz) + padded(note.n_descsz);
		if (bytes > notes.length - at)
			break;
		if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    memcmp(notes.data + at, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			buffer_add(id, notes.data + at + sizeof(ELF_NOTE_GNU), note.n_descsz);
			break;
		}
		at += (size_t)bytes;
	}
	buffer_free(&notes);
	return rc == 0 && id->failed ? error_no_memory(err) : rc;
}

#include "daemon/perf/symbols.h"

#include <dirent.h>
#include <elf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "protocol/attrs.h"
#include "support/file.h"
#include "support/text.h"

#define PIECE_BYTES 65536
#define NOTES_LIMIT_BYTES 65536

/* Lines read "ffffffff81000000 T _text". */
static bool is_code(const char *line)
{
	const char *space = strchr(line, ' ');

	return space && space[1] && strchr("tTwW", space[1]);
}

static bool is_hidden(const char *line)
{
	return line[strspn(line, "0")] == ' ';
}

static int append(struct kallsyms *k, struct buffer *piece)
{
	int rc = piece->failed ? -ENOMEM : file_write_all(k->fd, piece->data, piece->length);

	k->length += piece->length;
	buffer_clear(piece);
	return rc;
}

/* Writes the frame that attrs_write_text() would, a piece at a time. */
static int copy_symbols(struct kallsyms *k, FILE *symbols)
{
	struct buffer piece = { 0 };
	char *line = NULL;
	size_t capacity = 0;
	bool any = false;
	int rc = 0;

	attrs_begin(&piece);
	pack_i32(&piece, ATTRS_KALLSYMS);
	while (rc == 0 && getline(&line, &capacity, symbols) > 0) {
		if (!is_code(line))
			continue;
		/* The kernel hides every address or none. */
		if (!any && is_hidden(line))
			break;
		any = true;
		buffer_add_text(&piece, line);
		if (piece.length >= PIECE_BYTES)
			rc = append(k, &piece);
	}
	buffer_add_byte(&piece, 0);
	if (rc == 0)
		rc = any ? append(k, &piece) : -EPERM;
	buffer_free(&piece);
	free(line);
	return rc;
}

int kallsyms_prepare(struct kallsyms *k, const char *root, struct error *err)
{
	char path[PATH_MAX];

	*k = (struct kallsyms){ .fd = -1 };
	text_format(path, sizeof(path), "%s/proc/kallsyms", root);
	FILE *symbols = fopen(path, "re");
	if (!symbols)
		return error_errno(err, errno, "cannot open %s", path);

	k->fd = memfd_create("kallsyms", MFD_CLOEXEC);
	int rc = k->fd < 0 ? error_result(errno) : copy_symbols(k, symbols);
	(void)fclose(symbols);
	if (rc == 0)
		return 0;
	file_close(&k->fd);
	if (rc == -EPERM)
		return error_set(err, EPERM,
				 "%s hides its addresses; run as root or with CAP_SYSLOG, with "
				 "kernel.kptr_restrict below 2",
				 path);
	return error_errno(err, -rc, "cannot copy %s", path);
}

void kallsyms_send(struct kallsyms *k, const struct source_env *env)
{
	if (k->fd >= 0)
		outbox_describe_file(env->outbox, k->fd, k->length);
	k->fd = -1;
}

static size_t padded(uint32_t length)
{
	return ((size_t)length + 3) & ~(size_t)3;
}

/* A file of ELF notes, whose layout is the same for 32 and 64 bits. module may be NULL. */
static void write_build_id(struct buffer *frame, const char *path, const char *module)
{
	struct buffer notes = { 0 };

	(void)file_read(path, NOTES_LIMIT_BYTES, &notes, NULL);
	for (struct cursor c = cursor_over(notes.data, notes.length);
	     cursor_left(&c) > sizeof(Elf32_Nhdr);) {
		Elf32_Nhdr note;
		memcpy(&note, unpack_raw(&c, sizeof(note)), sizeof(note));
		const uint8_t *name = unpack_raw(&c, padded(note.n_namesz));
		const uint8_t *id = unpack_raw(&c, padded(note.n_descsz));
		if (!c.failed && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) && note.n_descsz <= notes.length &&
		    memcmp(name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0) {
			attrs_write_build_id(frame, module, id, note.n_descsz);
			break;
		}
	}
	buffer_free(&notes);
}

void build_ids_write(struct buffer *frame, const char *root)
{
	char path[PATH_MAX];

	attrs_begin(frame);
	text_format(path, sizeof(path), "%s/sys/kernel/notes", root);
	write_build_id(frame, path, NULL);

	text_format(path, sizeof(path), "%s/sys/module", root);
	DIR *modules = opendir(path);
	if (modules) {
		for (const struct dirent *entry; (entry = readdir(modules));) {
			text_format(path, sizeof(path), "%s/sys/module/%s/notes/.note.gnu.build-id",
				    root, entry->d_name);
			write_build_id(frame, path, entry->d_name);
		}
		closedir(modules);
	}
}

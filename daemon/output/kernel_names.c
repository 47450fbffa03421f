#include "daemon/output/kernel_names.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/system/machine/build_id.h"
#include "protocol/attrs.h"
#include "support/doctor_hint.h"
#include "support/file.h"
#include "support/kallsyms.h"
#include "support/text.h"

#define PIECE_BYTES 65536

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
		struct kallsyms_function function;
		if (!kallsyms_read_function(line, &function))
			continue;
		/* The kernel hides every address or none. */
		if (!any && !function.address)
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
				 "kernel.kptr_restrict below 2" DOCTOR_HINT,
				 path);
	return error_errno(err, -rc, "cannot copy %s", path);
}

void kallsyms_send(struct kallsyms *k, struct outbox *outbox)
{
	if (k->fd >= 0)
		outbox_describe_file(outbox, k->fd, k->length);
	k->fd = -1;
}

/* module may be NULL. */
static void write_build_id(struct buffer *frame, const char *path, const char *module)
{
	struct buffer id = { 0 };
	if (build_id_read(path, &id, NULL) == 0 && id.length)
		attrs_write_build_id(frame, module, id.data, id.length);
	buffer_free(&id);
}

void build_ids_write(struct buffer *frame, const char *root)
{
	char path[PATH_MAX];

	attrs_begin(frame);
	text_format(path, sizeof(path), "%s" KERNEL_NOTES, root);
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

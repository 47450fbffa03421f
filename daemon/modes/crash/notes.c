#include "daemon/modes/crash/notes.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/modes/crash/disk.h"
#include "support/file.h"
#include "support/text.h"

#define HEADING "Gavial's notes, version 1"
#define NAME_BYTES 256
#define NOTES_LIMIT_BYTES (256U << 20)

#define FORMAT_NAME(out, name)                             \
	do {                                               \
		va_list values;                            \
		va_start(values, name);                    \
		vsnprintf(out, sizeof(out), name, values); \
		va_end(values);                            \
	} while (0)

static void put(struct notes *n, const char *name, const char *text)
{
	if (!n->bytes.length)
		buffer_add(&n->bytes, HEADING, sizeof(HEADING));
	buffer_add(&n->bytes, name, strlen(name) + 1);
	size_t place = n->bytes.length;
	buffer_add(&n->bytes, text, strlen(text) + 1);
	if (!n->bytes.failed && !string_map_put(&n->places, name, place))
		n->bytes.failed = true;
}

void notes_put(struct notes *n, const char *text, const char *name, ...)
{
	char whole[NAME_BYTES];
	FORMAT_NAME(whole, name);
	put(n, whole, text);
}

void notes_put_number(struct notes *n, uint64_t number, const char *name, ...)
{
	char whole[NAME_BYTES], text[24];
	FORMAT_NAME(whole, name);
	text_format(text, sizeof(text), "%" PRIu64, number);
	put(n, whole, text);
}

static const char *find(const struct notes *n, const char *name)
{
	const struct string_entry *place = string_map_find(&n->places, name);
	return place ? (const char *)n->bytes.data + place->value : "";
}

const char *notes_text(const struct notes *n, const char *name, ...)
{
	char whole[NAME_BYTES];
	FORMAT_NAME(whole, name);
	return find(n, whole);
}

uint64_t notes_number(const struct notes *n, const char *name, ...)
{
	char whole[NAME_BYTES];
	FORMAT_NAME(whole, name);
	return strtoull(find(n, whole), NULL, 10);
}

int notes_save(const struct notes *n, const char *dir, const char *file, struct error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s", dir, file);
	int rc = n->bytes.failed ? error_no_memory(err)
				 : file_replace(path, n->bytes.data, n->bytes.length, err);
	return rc < 0 ? rc : disk_sync(dir, err);
}

int notes_load(struct notes *n, const char *dir, const char *file, struct error *err)
{
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%s/%s", dir, file);
	*n = (struct notes){ 0 };
	int rc = file_read(path, NOTES_LIMIT_BYTES, &n->bytes, err);
	if (rc < 0)
		return rc;

	const char *all = buffer_text(&n->bytes);
	size_t at = text_equal(all, HEADING) ? sizeof(HEADING) : SIZE_MAX;
	while (at < n->bytes.length) {
		size_t place = at + strlen(all + at) + 1;
		if (place >= n->bytes.length)
			break;
		if (!string_map_put(&n->places, all + at, place))
			return error_no_memory(err);
		at = place + strlen(all + place) + 1;
	}
	if (at != n->bytes.length)
		return error_set(err, EPROTO, "their notes are damaged, or from a newer gatord");
	return 0;
}

void notes_free(struct notes *n)
{
	buffer_free(&n->bytes);
	string_map_free(&n->places);
}

/*
 * The folder holds:
 *   BUILD_ID, BUILD_ID.debug  a program, and its debug file
 *   file-HASH                 a program by its identity on a target, until that boots again; for
 *                             one that has a build id, a link to that
 *   capture-HASH              a link to what one capture's mapping had, or its generated names
 */
#include "host/symbols/symbol_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "support/array.h"
#include "support/clock.h"
#include "support/elf/elf_file.h"
#include "support/file.h"
#include "support/text.h"

#define NAME_BYTES (ELF_BUILD_ID_TEXT_BYTES + sizeof(".debug"))

#define UNWRITABLE "the cache cannot be written; GAVIAL_CACHE names its folder"
#define OTHER_BUILD "the target's file is no longer the one that ran; give that one with --symfs"

static bool path_of(char path[PATH_MAX], const char *name)
{
	static const char *const places[][2] = { { "GAVIAL_CACHE", "" },
						 { "XDG_CACHE_HOME", "/gavial" },
						 { "HOME", "/.cache/gavial" } };
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		const char *folder = getenv(places[i][0]);
		if (folder && *folder)
			return text_format(path, PATH_MAX, "%s%s/symbols/%s", folder, places[i][1],
					   name);
	}
	return false;
}

static int open_entry(const char *name)
{
	char path[PATH_MAX];
	return path_of(path, name) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static bool link_entry(const char *name, const char *to)
{
	char path[PATH_MAX];
	if (!path_of(path, name))
		return false;
	unlink(path);
	return symlink(to, path) == 0 || errno == EEXIST;
}

static void name_by_hash(char name[NAME_BYTES], const char *kind, const uint64_t *key, size_t bytes)
{
	text_format(name, NAME_BYTES, "%s-%016" PRIx64, kind, map_hash(key, bytes));
}

static uint64_t hash_of(const char *text)
{
	return map_hash(text, strlen(text));
}

static void name_in_capture(char name[NAME_BYTES], const struct symbol_cache *c, const char *path,
			    uint64_t inode)
{
	const struct stream_info *info = stream_info(c->stream);
	const uint64_t key[] = { hash_of(info->uname), info->origin_realtime_ns,
				 info->origin_monotonic_raw_ns, hash_of(path), inode };
	name_by_hash(name, "capture", key, sizeof(key));
}

/* A file on its way in. */
struct download {
	char path[PATH_MAX];
	int fd;
	bool is_elf;
	bool has_symbols;
	char build_id[ELF_BUILD_ID_TEXT_BYTES];
};

/* Call download_close() either way. */
static const char *download_open(struct download *d, const struct symbol_cache *c, const char *from,
				 const struct target_file *described)
{
	*d = (struct download){ .fd = -1 };
	if (!path_of(d->path, "partial-XXXXXX"))
		return UNWRITABLE;
	for (char *slash = d->path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(d->path, 0700);
	}
	d->fd = mkostemp(d->path, O_CLOEXEC);
	if (d->fd < 0)
		return UNWRITABLE;
	const char *why = c->source->copy(c->source->context, from, d->fd);
	if (why)
		return why;

	struct elf_file file = { 0 };
	Elf64_Shdr table;
	d->is_elf = elf_file_open(&file, d->fd);
	if (!d->is_elf)
		return NULL;
	elf_file_build_id(&file, d->build_id);
	d->has_symbols = elf_file_section(&file, ".symtab", &table);
	bool is_whole = !described->is_identified || file.size == described->bytes;
	elf_file_close(&file);
	return is_whole ? NULL : "it changed while it was being fetched";
}

static const char *download_keep(struct download *d, const char *name)
{
	char path[PATH_MAX];
	if (!path_of(path, name) || fsync(d->fd) < 0 || rename(d->path, path) < 0)
		return UNWRITABLE;
	file_close(&d->fd);
	return NULL;
}

static void download_close(struct download *d)
{
	if (d->fd >= 0)
		unlink(d->path);
	file_close(&d->fd);
}

static const char *fetch_build(const struct symbol_cache *c, const char *path, const char *build_id,
			       bool is_debug_file, const char *name)
{
	struct target_file described;
	const char *why = c->source->describe(c->source->context, path, true, &described);
	if (why)
		return why;

	struct download d;
	why = download_open(&d, c, path, &described);
	if (!why && (!text_equal(d.build_id, build_id) || (is_debug_file && !d.has_symbols)))
		why = OTHER_BUILD;
	if (!why)
		why = download_keep(&d, name);
	download_close(&d);
	return why;
}

/*
 * An overlay file system keeps its own numbers in an inode's high bits. A board that has no clock
 * starts in the past, and so has files from the future.
 */
static bool is_unchanged(const struct symbol_cache *c, const struct mapping *mapping,
			 const struct target_file *file)
{
	return (!mapping->inode || (uint32_t)mapping->inode == (uint32_t)file->inode) &&
	       (file->changed_ns <= stream_info(c->stream)->origin_realtime_ns ||
		file->changed_ns / NS_PER_S > file->now_s);
}

static const char *store_identified(const struct symbol_cache *c, const char *path,
				    const struct target_file *described, const char *name)
{
	struct download d;
	const char *why = download_open(&d, c, path, described);
	if (!why && !d.is_elf)
		why = "it is not an ELF file";
	if (!why)
		why = download_keep(&d, *d.build_id ? d.build_id : name);
	if (!why && *d.build_id && !link_entry(name, d.build_id))
		why = UNWRITABLE;
	download_close(&d);
	return why;
}

static const char *fetch_unknown_build(const struct symbol_cache *c, const struct mapping *mapping,
				       const char *name)
{
	struct target_file file;
	const char *why = c->source->describe(c->source->context, mapping->path, true, &file);
	if (why)
		return why;
	if (!file.is_identified)
		return "the capture lacks its build id, and the target has no stat(1) to show that "
		       "it is the file that ran; use --symfs";
	if (!is_unchanged(c, mapping, &file))
		return OTHER_BUILD;

	char identity[NAME_BYTES];
	const uint64_t key[] = { hash_of(file.boot), hash_of(mapping->path), file.inode, file.bytes,
				 file.changed_ns };
	name_by_hash(identity, "file", key, sizeof(key));
	int fd = open_entry(identity);
	if (fd < 0)
		why = store_identified(c, mapping->path, &file, identity);
	file_close(&fd);
	return why || link_entry(name, identity) ? why : UNWRITABLE;
}

int symbol_cache_program(const struct symbol_cache *c, const struct mapping *mapping,
			 const char *build_id, const char **why)
{
	char own[NAME_BYTES];
	name_in_capture(own, c, mapping->path, mapping->inode);
	const char *name = *build_id ? build_id : own;
	int fd = open_entry(name);
	if (fd >= 0 || !c->source)
		return fd;

	const char *failure = *build_id ? fetch_build(c, mapping->path, build_id, false, name)
					: fetch_unknown_build(c, mapping, name);
	if (failure)
		*why = failure;
	return failure ? -1 : open_entry(name);
}

int symbol_cache_debug_file(const struct symbol_cache *c, const char *path, const char *link,
			    const char *build_id, uint64_t stripped_bytes)
{
	char name[NAME_BYTES], from[PATH_MAX];
	text_format(name, sizeof(name), "%s.debug", build_id);
	int fd = *build_id ? open_entry(name) : -1;
	if (fd >= 0 || !*build_id || !c->source)
		return fd;

	text_format(from, sizeof(from), DEBUG_ROOT "/.build-id/%.2s/%s.debug", build_id,
		    build_id + 2);
	bool is_there = !fetch_build(c, from, build_id, true, name);

	static const char *const around[][2] = { { "", "/.debug" },
						 { DEBUG_ROOT, "" },
						 { "", "" } };
	int folder_length = (int)(strrchr(path, '/') - path);
	for (size_t i = 0; !is_there && *link && i < ARRAY_SIZE(around); i++)
		is_there = text_format(from, sizeof(from), "%s%.*s%s/%s", around[i][0],
				       folder_length, path, around[i][1], link) &&
			   !text_equal(from, path) && !fetch_build(c, from, build_id, true, name);

	struct target_file there;
	if (!is_there && !c->source->describe(c->source->context, path, true, &there) &&
	    there.is_identified && there.bytes > stripped_bytes)
		is_there = !fetch_build(c, path, build_id, true, name);
	return is_there ? open_entry(name) : -1;
}

/* A file from before the target booted is that of another process with the same id. */
bool symbol_cache_jit_map(const struct symbol_cache *c, const char *path, char out[PATH_MAX])
{
	const struct stream_info *info = stream_info(c->stream);
	char name[NAME_BYTES];
	struct target_file file;
	name_in_capture(name, c, path, 0);
	if (c->source && !c->source->describe(c->source->context, path, false, &file) &&
	    file.is_identified &&
	    file.changed_ns >= info->origin_realtime_ns - info->origin_boottime_ns) {
		struct download d;
		if (!download_open(&d, c, path, &file))
			download_keep(&d, name);
		download_close(&d);
	}
	return path_of(out, name);
}

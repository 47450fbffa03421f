#include "host/symbols/object.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define LIMIT_JIT_MAP_BYTES (256U << 20)

static bool is_this_machine(const struct stream *stream)
{
	struct utsname here;
	char name[sizeof(here) + 3];
	return uname(&here) == 0 &&
	       text_format(name, sizeof(name), " %s %s ", here.nodename, here.release) &&
	       strstr(stream_info(stream)->uname, name);
}

static const char *root_of(const struct object_search *search)
{
	return search->root && !text_equal(search->root, "/") ? search->root : "";
}

static uint64_t time_ns_of(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

bool object_is_generated(const struct mapping *mapping)
{
	static const char *const starts[] = { "//anon",	 "[anon",     "[heap]",
					      "/memfd:", "/dev/zero", "/anon_hugepage" };
	bool found = !*mapping->path;
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		found |= text_starts_with(mapping->path, starts[i]);
	return found;
}

/* An overlay file system keeps its own numbers in an inode's high bits. */
bool object_has_changed(const struct object_search *search, const struct mapping *mapping)
{
	struct stat status;
	if (mapping->build_id.length || search->root || stat(mapping->path, &status) < 0)
		return false;
	return (mapping->inode && (uint32_t)mapping->inode != (uint32_t)status.st_ino) ||
	       time_ns_of(status.st_ctim) >
		       stream_info(search->stream)->origin_realtime_ns + mapping->time_ns;
}

/* The path comes from the target, and opening a device or a FIFO could do anything. */
static int open_regular(const char *path)
{
	struct stat status;
	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return -1;
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

/* Opens the file as that build, or as any if build_id is "". Otherwise says why not. */
static const char *open_build(struct elf_file *file, int fd, const char *build_id)
{
	char found[ELF_BUILD_ID_TEXT_BYTES];
	if (fd < 0 || !elf_file_open(file, fd))
		return "it cannot be read here; --symfs names a copy of the target's files";
	elf_file_build_id(file, found);
	if (!*build_id || text_equal(build_id, found))
		return NULL;
	elf_file_close(file);
	return "the file here is another build; give the right one with --symfs";
}

static bool download(struct object_search *search, enum debuginfod_part part, const char *build_id,
		     struct elf_file *file)
{
	int fd = *build_id && !search->only_fetches
			 ? debuginfod_fetch(&search->debuginfod, part, build_id)
			 : -1;
	bool opened = !open_build(file, fd, build_id);
	file_close(&fd);
	return opened;
}

static bool open_cached_debug_file(const struct object *object, const struct object_search *search,
				   const struct elf_file *file, const char *build_id,
				   struct elf_file *debug)
{
	Elf64_Shdr section;
	const char *link = elf_file_section(file, ".gnu_debuglink", &section)
				   ? elf_file_string(file, &section, 0)
				   : "";
	int fd = symbol_cache_debug_file(&search->cache, object->mapping.path, link, build_id,
					 file->size);
	bool opened = !open_build(debug, fd, build_id);
	file_close(&fd);
	return opened;
}

static void read_symbols(struct object *object, struct object_search *search,
			 const struct elf_file *file, int fd)
{
	struct elf_file debug = { 0 };
	Elf64_Shdr table;
	char build_id[ELF_BUILD_ID_TEXT_BYTES];
	elf_file_build_id(file, build_id);
	if (!debug_file_open(&debug, file, fd, root_of(search), NULL) &&
	    !elf_file_section(file, ".symtab", &table) &&
	    !open_cached_debug_file(object, search, file, build_id, &debug))
		download(search, DEBUGINFOD_SYMBOLS, build_id, &debug);
	if (!search->only_fetches)
		symbol_table_read_elf(&object->table, file, &debug);
	elf_file_close(&debug);
}

/* Opens the file at the mapping's own path, here or under --symfs. Otherwise says why not. */
static const char *open_in_place(struct elf_file *file, int *fd, const struct mapping *mapping,
				 const char *build_id, const struct object_search *search)
{
	char path[PATH_MAX];
	if (!*build_id && !search->root && !is_this_machine(search->stream))
		return "it is on another machine; give a copy of its files with --symfs";
	if (object_has_changed(search, mapping))
		return "the file here is not the one that ran; give that one with --symfs";
	if (text_format(path, sizeof(path), "%s%s", root_of(search), mapping->path))
		*fd = open_regular(path);
	return open_build(file, *fd, build_id);
}

static const char *read_file(struct object *object, struct object_search *search)
{
	const struct mapping *mapping = &object->mapping;
	char build_id[ELF_BUILD_ID_TEXT_BYTES] = "";
	for (size_t i = 0; i < mapping->build_id.length; i++)
		text_format(build_id + 2 * i, 3, "%02x", mapping->build_id.bytes[i]);

	struct elf_file file = { 0 };
	int fd = -1;
	const char *why = open_in_place(&file, &fd, mapping, build_id, search);
	if (why) {
		file_close(&fd);
		fd = symbol_cache_program(&search->cache, mapping, build_id, &why);
	}
	if (why && (!open_build(&file, fd, build_id) ||
		    download(search, DEBUGINFOD_PROGRAM, build_id, &file)))
		why = NULL;
	if (!why)
		read_symbols(object, search, &file, fd);
	elf_file_close(&file);
	file_close(&fd);
	return why;
}

/* A file from before the target booted is that of another process with the same id. */
static bool find_jit_map(char path[PATH_MAX], int32_t pid, const struct object_search *search)
{
	const struct stream_info *info = stream_info(search->stream);
	char name[32];
	struct stat status;
	text_format(name, sizeof(name), "/tmp/perf-%" PRId32 ".map", pid);
	if (!search->root && symbol_cache_jit_map(&search->cache, name, path) &&
	    access(path, F_OK) == 0)
		return true;
	/* Another machine may have this one's name and kernel. */
	if (!search->root && (search->cache.source || !is_this_machine(search->stream)))
		return false;
	return text_format(path, PATH_MAX, "%s%s", root_of(search), name) &&
	       lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       (search->root ||
		time_ns_of(status.st_mtim) >= info->origin_realtime_ns - info->origin_boottime_ns);
}

static void read_jit_map(struct object *object, const struct object_search *search)
{
	char path[PATH_MAX];
	struct buffer text = { 0 };
	if (!find_jit_map(path, object->jit_pid, search) || search->only_fetches)
		return;
	if (file_read(path, LIMIT_JIT_MAP_BYTES, &text, NULL) == 0)
		symbol_table_read_jit_map(&object->table, buffer_text(&text));
	else
		object->why_unused = "its /tmp/perf-PID.map cannot be read, or has over 256 MiB";
	buffer_free(&text);
}

void object_read(struct object *object, struct object_search *search)
{
	object->is_read = true;
	if (object->jit_pid)
		read_jit_map(object, search);
	else if (object->mapping.path[0] == '/')
		object->why_unused = read_file(object, search);
	if (object->table.names.failed)
		object->why_unused = "gavial ran out of memory";
}

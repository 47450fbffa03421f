#include "host/symbols/symbols.h"

#include <stdlib.h>
#include <string.h>

#include "host/symbols/object.h"
#include "host/text/terminal.h"
#include "support/elf/symbol_name.h"
#include "support/string_map.h"
#include "support/text.h"

/* A location is the object's index plus 1, or 0 for none, above this many bits of offset. */
#define OFFSET_BITS 48
#define OFFSET_MASK ((UINT64_C(1) << OFFSET_BITS) - 1)

#define MAX_OBJECTS 32767
#define MAX_REMEMBERED_MAPPINGS 65536
#define RECENT_SYMBOLS 4096
#define MAX_EXPLAINED 5
#define MAX_MANGLED_BYTES 1024

struct symbols {
	struct object_search search;
	struct symbol_table kernel;
	const struct symbol *recent[RECENT_SYMBOLS]; /* of the kernel, by a hash of an address */
	uint64_t recent_addresses[RECENT_SYMBOLS];
	bool kernel_read;
	bool kernel_wanted;
	bool is_full;
	ARRAY(struct object) objects;
	struct string_map object_numbers; /* by what tells objects apart */
	struct map mapping_numbers;	  /* the same by a mapping's address, for speed */
	struct string_map names;	  /* those that lie in no table for good */
	struct map demangled;		  /* a mangled name's address -> index in names */
	struct buffer scratch;
};

int symbols_open(struct symbols **out, const struct stream *stream, const char *root,
		 struct error *err)
{
	char *real_root = root ? realpath(root, NULL) : NULL;
	if (root && !real_root)
		return error_errno(err, errno, "--symfs: cannot use %s", root);
	*out = calloc(1, sizeof(**out));
	if (!*out) {
		free(real_root);
		return error_no_memory(err);
	}
	(*out)->search = (struct object_search){ .stream = stream,
						 .root = real_root,
						 .cache.stream = stream };
	return 0;
}

void symbols_close(struct symbols *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < s->objects.count; i++)
		symbol_table_free(&s->objects.items[i].table);
	free(s->objects.items);
	string_map_free(&s->object_numbers);
	map_free(&s->mapping_numbers);
	string_map_free(&s->names);
	map_free(&s->demangled);
	buffer_free(&s->scratch);
	symbol_table_free(&s->kernel);
	debuginfod_release(&s->search.debuginfod);
	free(s->search.root);
	free(s);
}

void symbols_fetch_from(struct symbols *s, const struct file_source *source)
{
	s->search.cache.source = source;
}

void symbols_fetch_all(struct symbols *s)
{
	s->search.only_fetches = true;
	for (size_t i = 0; i < s->objects.count; i++)
		object_read(&s->objects.items[i], &s->search);
}

struct place symbols_in_kernel(struct symbols *s, uint64_t address)
{
	const char *kallsyms =
		s->kernel_read ? NULL : tasks_kallsyms(stream_tasks(s->search.stream));
	if (kallsyms) {
		symbol_table_read_kallsyms(&s->kernel, kallsyms);
		s->kernel_read = true;
	}
	s->kernel_wanted = true;

	struct place place = { .object = "[kernel]", .offset = address, .in_kernel = true };
	size_t slot = map_scatter(address) % RECENT_SYMBOLS;
	if (!s->recent[slot] || s->recent_addresses[slot] != address)
		s->recent[slot] = symbol_table_at_address(&s->kernel, address);
	s->recent_addresses[slot] = address;
	const struct symbol *symbol = s->recent[slot];
	if (symbol)
		place.symbol = symbol_table_text(&s->kernel, symbol->name);
	if (symbol && symbol->module)
		place.object = symbol_table_text(&s->kernel, symbol->module);
	return place;
}

/* One path may stand for several files: in containers, or before and after a rebuild. */
static uint64_t find_object(struct symbols *s, const struct mapping *mapping, int32_t jit_pid)
{
	const uint64_t key[] = {
		(uintptr_t)mapping->path,
		map_hash(mapping->build_id.bytes, mapping->build_id.length),
		mapping->inode,
		jit_pid ? (uint32_t)jit_pid : object_has_changed(&s->search, mapping),
	};
	const struct string_entry *known =
		string_map_find_bytes(&s->object_numbers, key, sizeof(key));
	if (known) {
		struct mapping *earliest = &s->objects.items[known->value - 1].mapping;
		if (mapping->time_ns < earliest->time_ns)
			earliest->time_ns = mapping->time_ns;
		return known->value;
	}
	if (s->objects.count < MAX_OBJECTS &&
	    array_push(&s->objects, (struct object){ .mapping = *mapping, .jit_pid = jit_pid }) &&
	    string_map_put_bytes(&s->object_numbers, key, sizeof(key), s->objects.count))
		return s->objects.count;
	s->is_full = true;
	return 0;
}

uint64_t symbols_locate(struct symbols *s, int32_t pid, uint64_t address, uint64_t time_ns)
{
	const struct mapping *mapping =
		tasks_mapping(stream_tasks(s->search.stream), pid, address, time_ns);
	if (!mapping)
		return address & OFFSET_MASK;

	const uint64_t *known = map_find(&s->mapping_numbers, (uintptr_t)mapping);
	uint64_t number = known ? *known : 0;
	/* A child has its parent's mappings, but names its generated code itself. */
	if (!known && object_is_generated(mapping))
		return find_object(s, mapping, pid) << OFFSET_BITS | (address & OFFSET_MASK);
	if (!known) {
		number = find_object(s, mapping, 0);
		if (s->mapping_numbers.count == MAX_REMEMBERED_MAPPINGS)
			map_clear(&s->mapping_numbers);
		map_put(&s->mapping_numbers, (uintptr_t)mapping, number);
	}
	return number << OFFSET_BITS | ((address - mapping->start + mapping->offset) & OFFSET_MASK);
}

bool symbols_is_mapped(uint64_t location)
{
	return location > OFFSET_MASK;
}

static const struct string_entry *keep_name(struct symbols *s, const char *name)
{
	const struct string_entry *known = string_map_find(&s->names, name);
	return known ? known : string_map_put(&s->names, name, s->names.entries.count);
}

static const char *demangled(struct symbols *s, const char *name)
{
	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
		return name;
	const uint64_t *known = map_find(&s->demangled, (uintptr_t)name);
	if (known)
		return s->names.entries.items[*known]->key;

	buffer_clear(&s->scratch);
	bool is_read = strlen(name) <= MAX_MANGLED_BYTES &&
		       symbol_demangle(&s->scratch, name, FORM_DECLARED) && !s->scratch.failed;
	const struct string_entry *kept = keep_name(s, is_read ? buffer_text(&s->scratch) : name);
	if (kept)
		map_put(&s->demangled, (uintptr_t)name, kept->value);
	return kept ? kept->key : name;
}

struct place symbols_at_location(struct symbols *s, uint64_t location)
{
	struct place place = { .object = PLACE_UNKNOWN, .offset = location & OFFSET_MASK };
	if (!symbols_is_mapped(location))
		return place;

	struct object *object = &s->objects.items[(location >> OFFSET_BITS) - 1];
	if (!object->is_read)
		object_read(object, &s->search);
	place.object = object->jit_pid ? "[anonymous]" : object->mapping.path;
	const struct symbol *symbol =
		object->jit_pid ? symbol_table_at_address(&object->table, place.offset)
				: symbol_table_at_offset(&object->table, place.offset);
	const char *name = symbol ? symbol_table_text(&object->table, symbol->name) : NULL;
	const struct string_entry *kept = name && object->jit_pid ? keep_name(s, name) : NULL;
	if (kept || (name && !object->jit_pid))
		place.symbol = demangled(s, kept ? kept->key : name);
	return place;
}

void symbols_refresh(struct symbols *s)
{
	for (size_t i = 0; i < s->objects.count; i++) {
		struct object *object = &s->objects.items[i];
		if (object->jit_pid) {
			symbol_table_free(&object->table);
			object->is_read = false;
		}
	}
}

void symbols_explain(const struct symbols *s, FILE *out)
{
	if (s->kernel_wanted && !s->kernel.symbols.count)
		fputs("No symbols for the kernel: the target hides its addresses "
		      "(kernel.kptr_restrict).\n",
		      out);

	size_t unused = 0;
	for (size_t i = 0; i < s->objects.count; i++) {
		const struct object *object = &s->objects.items[i];
		if (!object->why_unused || unused++ >= MAX_EXPLAINED)
			continue;
		fputs("No symbols for ", out);
		terminal_put(out, object->mapping.path);
		fprintf(out, ": %s.\n", object->why_unused);
	}
	if (unused > MAX_EXPLAINED)
		fprintf(out, "No symbols for %zu more file%s.\n", unused - MAX_EXPLAINED,
			text_plural(unused - MAX_EXPLAINED));
	if (s->is_full)
		fprintf(out, "No symbols for any file after the first %zu.\n", s->objects.count);
	if (s->search.debuginfod.lacks_library)
		fputs("DEBUGINFOD_URLS was not used: install libdebuginfod (Debian: "
		      "libdebuginfod1).\n",
		      out);
}

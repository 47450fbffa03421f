#include "host/analyses/symbols.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "host/analyses/symbol_table.h"
#include "host/common/terminal.h"
#include "support/map.h"
#include "support/text.h"

#define MAX_FILES 4096
#define MAX_EXPLAINED 5
#define MAX_MANGLED_BYTES 1024

typedef char *demangler(const char *name, char *out, size_t *size, int *status);

struct object {
	const char *path;
	struct symbol_table table;
	const char *why_unused; /* or NULL */
};

struct symbols {
	const struct stream *stream;
	const char *root;
	struct symbol_table kernel;
	bool kernel_read;
	bool kernel_wanted;
	ARRAY(struct object) objects;
	struct map object_places; /* by path and build id */
	void *cxx_library;
	demangler *demangle;
	ARRAY(char *) demangled;
	struct map demangled_places; /* by the mangled name's address */
};

int symbols_open(struct symbols **out, const struct stream *stream, const char *root,
		 struct error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_no_memory(err);
	**out = (struct symbols){ .stream = stream, .root = root };
	return 0;
}

void symbols_close(struct symbols *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < s->objects.count; i++)
		symbol_table_free(&s->objects.items[i].table);
	for (size_t i = 0; i < s->demangled.count; i++)
		free(s->demangled.items[i]);
	free(s->objects.items);
	free(s->demangled.items);
	map_free(&s->object_places);
	map_free(&s->demangled_places);
	symbol_table_free(&s->kernel);
	if (s->cxx_library)
		dlclose(s->cxx_library);
	free(s);
}

struct place symbols_in_kernel(struct symbols *s, uint64_t address)
{
	const char *kallsyms = s->kernel_read ? NULL : tasks_kallsyms(stream_tasks(s->stream));
	if (kallsyms) {
		symbol_table_read_kallsyms(&s->kernel, kallsyms);
		s->kernel_read = true;
	}
	s->kernel_wanted = true;

	struct place place = { .object = "[kernel]", .offset = address, .in_kernel = true };
	const struct symbol *symbol = symbol_table_at_address(&s->kernel, address);
	if (symbol)
		place.symbol = symbol_table_text(&s->kernel, symbol->name);
	if (symbol && symbol->module)
		place.object = symbol_table_text(&s->kernel, symbol->module);
	return place;
}

static bool is_this_machine(const struct stream *stream)
{
	struct utsname here;
	char name[sizeof(here) + 3];
	return uname(&here) == 0 &&
	       text_format(name, sizeof(name), " %s %s ", here.nodename, here.release) &&
	       strstr(stream_info(stream)->uname, name);
}

/* The wrong file would give names that look right, which is worse than none. */
static const char *read_object(const struct symbols *s, struct symbol_table *table,
			       const struct mapping *mapping)
{
	const struct build_id *ran = &mapping->build_id, *found = &table->build_id;
	if (!ran->length && !s->root && !is_this_machine(s->stream))
		return "it is on another machine; give a copy of its files with --symfs";
	if (!symbol_table_read_elf(table, s->root ? s->root : "", mapping->path))
		return "it cannot be read here; --symfs names a copy of the target's files";
	if (ran->length &&
	    (ran->length != found->length || memcmp(ran->bytes, found->bytes, ran->length) != 0))
		return "the file here is another build; give the right one with --symfs";
	return NULL;
}

static const struct object *object_of(struct symbols *s, const struct mapping *mapping)
{
	uint64_t key = (uintptr_t)mapping->path ^
		       map_hash(mapping->build_id.bytes, mapping->build_id.length);
	const uint64_t *known = map_find(&s->object_places, key);
	if (known)
		return &s->objects.items[*known];
	if (s->objects.count == MAX_FILES ||
	    !array_push(&s->objects, (struct object){ .path = mapping->path }) ||
	    !map_put(&s->object_places, key, s->objects.count - 1))
		return NULL;

	struct object *object = &s->objects.items[s->objects.count - 1];
	bool is_file = mapping->path[0] == '/' && mapping->path[1] != '/';
	object->why_unused = is_file ? read_object(s, &object->table, mapping) : NULL;
	if (object->why_unused)
		symbol_table_free(&object->table);
	return object;
}

/* C++'s own library does this, where it is installed. It is too large to depend on. */
static const char *demangled(struct symbols *s, const char *name)
{
	if (!text_starts_with(name, "_Z") || strlen(name) > MAX_MANGLED_BYTES)
		return name;
	const uint64_t *known = map_find(&s->demangled_places, (uintptr_t)name);
	if (known)
		return s->demangled.items[*known] ? s->demangled.items[*known] : name;

	if (!s->demangled.count && !s->cxx_library) {
		s->cxx_library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
		if (s->cxx_library)
			s->demangle = (demangler *)dlsym(s->cxx_library, "__cxa_demangle");
	}
	int status;
	char *plain = s->demangle ? s->demangle(name, NULL, NULL, &status) : NULL;
	if (!array_push(&s->demangled, plain)) {
		free(plain);
		return name;
	}
	map_put(&s->demangled_places, (uintptr_t)name, s->demangled.count - 1);
	return plain ? plain : name;
}

struct place symbols_in_process(struct symbols *s, int32_t pid, uint64_t address, uint64_t time_ns)
{
	const struct mapping *mapping =
		tasks_mapping(stream_tasks(s->stream), pid, address, time_ns);
	if (!mapping)
		return (struct place){ .object = PLACE_UNKNOWN, .offset = address };

	struct place place = { .object = *mapping->path ? mapping->path : "[anonymous]",
			       .offset = address - mapping->start + mapping->offset };
	const struct object *object = object_of(s, mapping);
	const struct symbol *symbol =
		object ? symbol_table_at_offset(&object->table, place.offset) : NULL;
	if (symbol)
		place.symbol = demangled(s, symbol_table_text(&object->table, symbol->name));
	return place;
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
		terminal_put(out, object->path);
		fprintf(out, ": %s.\n", object->why_unused);
	}
	if (unused > MAX_EXPLAINED)
		fprintf(out, "No symbols for %zu more files.\n", unused - MAX_EXPLAINED);
}

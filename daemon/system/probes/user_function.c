#include "daemon/system/probes/user_function.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/utsname.h>

#include "events/engine/engine.h"
#include "support/file.h"
#include "support/text.h"

int user_binary_open(const char *name, char path[PATH_MAX], struct error *err)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
	const char *folders = strchr(name, '/') ? NULL : getenv("PATH");

	while (folders && *folders) {
		size_t length = strcspn(folders, ":");
		text_format(path, PATH_MAX, "%.*s/%s", (int)length, folders, name);
		int fd = length ? open(path, flags) : -1;
		if (fd >= 0)
			return fd;
		folders += length + (folders[length] == ':');
	}
	text_format(path, PATH_MAX, "%s", name);
	int fd = open(name, flags);
	return fd >= 0 ? fd : error_errno(err, errno, "cannot open %s", name);
}

/* arm64 kernels run 32-bit programs, but cannot probe them. To those they are an "armv8l". */
static bool kernel_can_probe(unsigned machine)
{
	struct utsname kernel;
	bool is_x86 = machine == EM_X86_64 || machine == EM_386;
	uname(&kernel);
	if (text_starts_with(kernel.machine, "aarch64") ||
	    text_starts_with(kernel.machine, "armv8"))
		return machine == EM_AARCH64;
	if (text_starts_with(kernel.machine, "arm"))
		return machine == EM_ARM;
	return strstr(kernel.machine, "86") ? is_x86
					    : !is_x86 && machine != EM_ARM && machine != EM_AARCH64;
}

int user_binary_check(unsigned machine, const char *path, struct error *err)
{
	if (kernel_can_probe(machine))
		return 0;
	return error_set(err, ENOTSUP,
			 "this kernel cannot probe the instruction set of %s; build it for the "
			 "kernel's own",
			 path);
}

static int check_instruction_set(const struct user_function *f, const char *path, struct error *err)
{
	for (size_t i = 0; i < f->places.entries.count; i++)
		if (f->places.entries.items[i].thumb)
			return error_set(err, ENOTSUP,
					 "%s is Thumb code, which a probe would corrupt; build it "
					 "with -marm for a 32-bit kernel, or for arm64",
					 f->places.entries.items[i].name);
	return user_binary_check(f->image.machine, path, err);
}

/* The address that the loader gave this process for a library's function, as linked; or 0. */
static uint64_t address_in_use(int fd, const char *name)
{
#ifdef GAVIAL_STATIC
	(void)fd;
	(void)name;
	return 0;
#else
	char path[32], symbol[SYMBOL_NAME_BYTES];
	text_format(path, sizeof(path), "/proc/self/fd/%d", fd);
	text_format(symbol, sizeof(symbol), "%.*s", (int)strcspn(name, "@"), name);

	/* The loader would remember this path, and give the same library for the next file. */
	char *real_path = realpath(path, NULL);
	void *library = real_path ? dlopen(real_path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	free(real_path);
	if (!library)
		return 0;

	struct link_map *map;
	void *code = dlsym(library, symbol);
	bool found = code && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0;
	uint64_t address = found ? (uintptr_t)code - map->l_addr : 0;
	dlclose(library);
	return address;
#endif
}

/*
 * The loader picks memcpy and its like by the CPU, so it picks the same for every process. The
 * choice is known only for the libraries that gatord has loaded itself.
 */
static int resolve_indirect(struct user_function *f, const char *path, struct error *err)
{
	struct code_places *places = &f->places;
	for (size_t i = 0; i < places->entries.count; i++) {
		struct code_place *place = &places->entries.items[i];
		if (!place->indirect)
			continue;

		place->address = address_in_use(f->fd, place->name);
		place->size = 0;
		if (!place->address ||
		    !elf_file_code_offset(&f->image.file, place->address, &place->offset))
			return error_set(err, EINVAL,
					 "%s in %s only chooses an implementation when a program "
					 "loads; name that implementation",
					 place->name, path);
		error_format(&places->caveat, 0,
			     "%s is probed in the code that the loader chose for this CPU; other "
			     "names for that code count too, as memmove does for memcpy",
			     place->name);
	}
	return 0;
}

int user_function_open(struct user_function *f, const struct counter *counter, struct error *err)
{
	const char *name = counter_function_name(counter->function);
	char path[PATH_MAX];
	text_format(path, sizeof(path), "%.*s", (int)(name - counter->function) - 1,
		    counter->function);

	*f = (struct user_function){ 0 };
	f->fd = user_binary_open(path, f->path, err);
	int rc = f->fd < 0 ? f->fd : symbols_find_places(f->fd, path, name, &f->places, err);
	if (rc == 0)
		rc = code_image_open(&f->image, f->fd, err);
	if (rc == 0)
		rc = check_instruction_set(f, path, err);
	if (rc == 0)
		rc = resolve_indirect(f, path, err);
	if (rc < 0)
		return rc;

	enum sites_purpose purpose = SITES_TO_COUNT;
	if (counter->measure == MEASURE_TIME)
		purpose = counter->return_probes ? SITES_FOR_RETURN_PROBES : SITES_TO_TIME;
	return sites_find(&f->sites, &f->image, &f->places, purpose, err);
}

void user_function_close(struct user_function *f)
{
	free(f->sites.all.items);
	code_image_close(&f->image);
	code_places_free(&f->places);
	file_close(&f->fd);
}

/* Go keeps the goroutine in a register, and the top of its stack in that structure's second word.
 */
#define GO_FIELDS(reg) " " PROBE_GOROUTINE_FIELD "=" reg " " PROBE_STACK_TOP_FIELD "=+8(" reg ")"

void user_function_fields(const struct user_function *f, unsigned roles, char *out, size_t size)
{
	bool is_arm64 = f->image.machine == EM_AARCH64;
	const char *caller = "", *goroutine = "", *flags = "";
	bool loops = (f->sites.roles & PROBE_LOOP) && f->image.go_version == NOT_GO;
	if (loops && !is_arm64 && !f->sites.entry_moved)
		flags = " " PROBE_FLAGS_FIELD "=%flags:x8";
	if (loops || (f->sites.roles & PROBE_SHARED_RETURN))
		caller = is_arm64 ? " " PROBE_CALLER_FIELD "=%x30:x32"
				  : " " PROBE_CALLER_FIELD "=+0($stack):x32";
	if (f->sites.in_goroutines)
		goroutine = is_arm64 ? GO_FIELDS("%x28") : GO_FIELDS("%r14");
	text_format(out, size, " " PROBE_ROLE_FIELD "=\\%u:u8 " PROBE_STACK_FIELD "=$stack%s%s%s",
		    roles, caller, flags, goroutine);
}

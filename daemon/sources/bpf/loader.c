/*
 * Left to itself, libbpf would read all of the kernel's types, twice over, to fit a program to
 * them: three times the daemon's memory. So it is asked for an installer instead, which is a BPF
 * program that makes the maps and has the kernel do the fitting.
 */
#include "daemon/sources/bpf/loader.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <bpf/skel_internal.h>

#include "support/doctor_hint.h"
#include "support/file.h"
#include "support/text.h"

/* An object's maps: those that a request can name, and the compiler's own for variables. */
#define MAX_MAPS (LOADER_MAX_MAPS + 4)

#define LOG_BYTES (1024 * 1024)

/* The installer leaves here a descriptor for each map, and after them one for each program. */
struct installed {
	struct bpf_loader_ctx context;
	struct bpf_map_desc maps[MAX_MAPS];
	struct bpf_prog_desc room_for_programs[LOADER_MAX_PROGRAMS];
};

static size_t place_of_program(const struct loader_request *request, const char *name)
{
	size_t i = 0;
	while (i < LOADER_MAX_PROGRAMS && !text_equal(request->programs[i], name))
		i++;
	return i;
}

static size_t place_of_map(const struct loader_request *request, const char *name)
{
	size_t i = 0;
	while (i < LOADER_MAX_MAPS && !text_equal(request->maps[i].name, name))
		i++;
	return i;
}

static int configure_map(struct bpf_map *map, const struct loader_request *request)
{
	if (text_equal(strchr(bpf_map__name(map), '.'), ".rodata"))
		return bpf_map__set_initial_value(map, request->constants,
						  request->constants_bytes);

	size_t i = place_of_map(request, bpf_map__name(map));
	int rc = 0;
	if (i < LOADER_MAX_MAPS && request->maps[i].entries)
		rc = bpf_map__set_max_entries(map, request->maps[i].entries);
	if (rc == 0 && i < LOADER_MAX_MAPS && request->maps[i].value_bytes)
		rc = bpf_map__set_value_size(map, request->maps[i].value_bytes);
	return rc;
}

static int make_installer(struct bpf_object *object, const struct loader_request *request,
			  struct gen_loader_opts *installer)
{
	struct bpf_program *program;
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program,
					  place_of_program(request, bpf_program__name(program)) <
						  LOADER_MAX_PROGRAMS);

	size_t map_count = 0;
	struct bpf_map *map;
	bpf_object__for_each_map(map, object) {
		int rc = ++map_count > MAX_MAPS ? -E2BIG : configure_map(map, request);
		if (rc < 0)
			return rc;
	}

	int rc = bpf_object__gen_loader(object, installer);
	return rc < 0 ? rc : bpf_object__load(object);
}

/* As bpf_load_and_run(), which spoils the addresses of a 32-bit program. */
static int run_installer(const struct gen_loader_opts *installer, struct installed *installed)
{
	uint32_t key = 0;
	int data_fd =
		bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, sizeof(key), installer->data_sz, 1, NULL);
	if (data_fd < 0)
		return data_fd;

	LIBBPF_OPTS(bpf_prog_load_opts, load, .prog_flags = BPF_F_SLEEPABLE, .fd_array = &data_fd);
	int fd = bpf_map_update_elem(data_fd, &key, installer->data, BPF_ANY);
	if (fd == 0)
		fd = bpf_prog_load(BPF_PROG_TYPE_SYSCALL, NULL, "Dual MIT/GPL",
				   (const void *)installer->insns,
				   installer->insns_sz / sizeof(struct bpf_insn), &load);
	close(data_fd);
	if (fd < 0)
		return fd;

	installed->context.sz = sizeof(*installed);
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = installed, .ctx_size_in = sizeof(*installed));
	int rc = bpf_prog_test_run_opts(fd, &run);
	close(fd);
	return rc < 0 ? rc : (int)run.retval;
}

/* Tries again with the kernel's log on. Its last line has statistics, and the one before the
 * reason. */
static int explain_refusal(const struct gen_loader_opts *installer, int rc, struct error *err)
{
	char *log = calloc(1, LOG_BYTES);
	if (!log)
		return error_no_memory(err);

	struct installed installed = {
		.context = { .log_level = 1, .log_size = LOG_BYTES, .log_buf = (uintptr_t)log }
	};
	run_installer(installer, &installed);
	char *end = strstr(log, "\nprocessed ");
	if (end)
		*end = '\0';
	const char *line = strrchr(log, '\n');
	rc = error_errno(err, -rc, "the kernel refuses a BPF program%s%s", end ? ": " : "",
			 !end	? ""
			 : line ? line + 1
				: log);
	free(log);
	return rc;
}

static void take_descriptors(struct loaded_object *out, const struct bpf_object *object,
			     const struct loader_request *request,
			     const struct installed *installed)
{
	const struct bpf_map_desc *next_map = installed->maps;
	struct bpf_map *map;
	bpf_object__for_each_map(map, object) {
		size_t i = place_of_map(request, bpf_map__name(map));
		int fd = next_map++->map_fd;
		if (i == LOADER_MAX_MAPS) {
			close(fd);
			continue;
		}
		out->maps[i].fd = fd;
		if (bpf_map__map_flags(map) & BPF_F_MMAPABLE)
			out->maps[i].bytes = (size_t)bpf_map__max_entries(map) *
					     ((bpf_map__value_size(map) + 7) & ~7U);
		out->map_count++;
	}

	const struct bpf_prog_desc *next_program = (const void *)next_map;
	struct bpf_program *program;
	bpf_object__for_each_program(program, object) {
		if (!bpf_program__autoload(program))
			continue;
		out->programs[place_of_program(request, bpf_program__name(program))] =
			(struct loaded_program){ .fd = next_program++->prog_fd, .link_fd = -1 };
		out->program_count++;
	}
}

static int install(struct loaded_object *out, struct bpf_object *object,
		   const struct loader_request *request, struct error *err)
{
	LIBBPF_OPTS(gen_loader_opts, installer);
	int rc = make_installer(object, request, &installer);
	if (rc < 0)
		return error_errno(err, -rc, "cannot prepare a BPF program");

	struct installed installed = { 0 };
	rc = run_installer(&installer, &installed);
	if (rc == -EINVAL || rc == -EACCES)
		return explain_refusal(&installer, rc, err);
	if (rc < 0)
		return error_errno(err, -rc, "cannot load a BPF program");
	take_descriptors(out, object, request, &installed);
	return 0;
}

/* All zero if the kernel will not say. */
static struct bpf_prog_info describe(const struct loaded_program *program)
{
	struct bpf_prog_info info;
	uint32_t size = sizeof(info);
	memset(&info, 0, size);
	bpf_obj_get_info_by_fd(program->fd, &info, &size);
	return info;
}

static int make_usable(struct loaded_object *l, struct error *err)
{
	/* Interpreted, a program would gain little. */
	for (size_t i = 0; i < l->program_count; i++)
		if (!describe(&l->programs[i]).jited_prog_len)
			return error_set(err, ENOTSUP,
					 "this kernel does not compile the BPF program; it needs "
					 "CONFIG_BPF_JIT, and `sysctl "
					 "net.core.bpf_jit_enable=1`" DOCTOR_HINT);

	for (struct loaded_map *map = l->maps; map < l->maps + l->map_count; map++) {
		if (!map->bytes)
			continue;
		void *memory =
			mmap(NULL, map->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map->fd, 0);
		if (memory == MAP_FAILED)
			return error_errno(err, errno, "cannot map a BPF map");
		map->memory = memory;
	}
	return 0;
}

/* Under linux32, an arm64 kernel calls itself armv8l. */
static bool kernel_has_64_bits(void)
{
	struct utsname system;
	return sizeof(long) == 8 ||
	       (uname(&system) == 0 &&
		(strstr(system.machine, "64") || text_starts_with(system.machine, "armv8")));
}

int loader_load(struct loaded_object *out, const struct loader_request *request, struct error *err)
{
	*out = (struct loaded_object){ 0 };
	if (access(LOADER_KERNEL_TYPES, F_OK) < 0)
		return error_set(err, ENOTSUP,
				 "BPF needs a kernel with CONFIG_DEBUG_INFO_BTF" DOCTOR_HINT);
	if (!kernel_has_64_bits())
		return error_set(err, ENOTSUP, "this kernel has 32 bits; the BPF programs need 64");

	libbpf_set_print(NULL);
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "gavial");
	struct bpf_object *object =
		bpf_object__open_mem(request->object, request->object_bytes, &options);
	if (!object)
		return error_errno(err, errno, "cannot read a BPF program");

	int rc = install(out, object, request, err);
	bpf_object__close(object);
	if (rc == 0)
		rc = make_usable(out, err);
	if (rc < 0)
		loader_close(out);
	return rc;
}

int loader_attach_to(struct loaded_program *program, const char *raw_tracepoint, struct error *err)
{
	int fd = bpf_raw_tracepoint_open(raw_tracepoint, program->fd);
	if (fd < 0)
		return error_errno(err, -fd, "cannot attach a BPF program");
	program->link_fd = fd;
	return 0;
}

uint64_t loader_skipped(const struct loaded_program *program)
{
	return describe(program).recursion_misses;
}

bool loader_copy(const struct loaded_map *map, uint32_t index, void *value)
{
	return bpf_map_lookup_elem(map->fd, &index, value) == 0;
}

int loader_store_fd(const struct loaded_map *map, uint32_t index, int fd, struct error *err)
{
	int rc = fd < 0 ? bpf_map_delete_elem(map->fd, &index)
			: bpf_map_update_elem(map->fd, &index, &fd, BPF_ANY);
	return rc < 0 ? error_errno(err, -rc, "cannot write to a BPF map") : 0;
}

void loader_close(struct loaded_object *loaded)
{
	for (size_t i = 0; i < loaded->program_count; i++) {
		file_close(&loaded->programs[i].link_fd);
		file_close(&loaded->programs[i].fd);
	}
	for (struct loaded_map *map = loaded->maps; map < loaded->maps + loaded->map_count; map++) {
		if (map->memory)
			munmap(map->memory, map->bytes);
		close(map->fd);
	}
	*loaded = (struct loaded_object){ 0 };
}

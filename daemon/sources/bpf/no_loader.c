/* Takes the place of loader.c in a build without GAVIAL_BPF. */
#include "daemon/sources/bpf/loader.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int loader_load(struct loaded_object *out, const struct loader_request *request, struct error *err)
{
	*out = (struct loaded_object){ 0 };
	return error_set(err, ENOTSUP,
			 "this gatord was built without BPF; build it with clang and libbpf");
}

int loader_attach_to(struct loaded_program *program, const char *raw_tracepoint, struct error *err)
{
	return -ENOTSUP;
}

uint64_t loader_skipped(const struct loaded_program *program)
{
	return 0;
}

bool loader_copy(const struct loaded_map *map, uint32_t index, void *value)
{
	return false;
}

int loader_store_fd(const struct loaded_map *map, uint32_t index, int fd, struct error *err)
{
	return -ENOTSUP;
}

void loader_close(struct loaded_object *loaded)
{
}

/*
 * loader.h: puts the programs of one NAME.bpf.c into the kernel. Only descriptors hold them there,
 * so they go with the process.
 *
 * It takes a 64-bit Linux 5.17 with BTF and a BPF compiler. A failure is no fault: it gives the
 * reason for which the caller turns to a ring.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

#define LOADER_KERNEL_TYPES "/sys/kernel/btf/vmlinux"

#define LOADER_MAX_PROGRAMS 4
#define LOADER_MAX_MAPS 4

/* Declares NAME_bpf and NAME_bpf_bytes, which the build makes of NAME.bpf.c. */
#define LOADER_OBJECT(name)             \
	extern const char name##_bpf[]; \
	extern const unsigned name##_bpf_bytes

/* Each list ends at its first entry without a name. */
struct loader_request {
	const char *object;
	size_t object_bytes;
	const char *programs[LOADER_MAX_PROGRAMS]; /* the others are left out */

	/* The value of the file's one `const volatile` variable, if it has one. */
	const void *constants;
	size_t constants_bytes;

	struct loader_map {
		const char *name;
		uint32_t entries;     /* 0 for as declared */
		uint32_t value_bytes; /* the same; else declare value_size, and no type */
	} maps[LOADER_MAX_MAPS];
};

/* In the order of the request. */
struct loaded_object {
	size_t program_count;
	struct loaded_program {
		int fd;
		int link_fd;
	} programs[LOADER_MAX_PROGRAMS];

	size_t map_count;
	struct loaded_map {
		int fd;
		void *memory; /* of an array with BPF_F_MMAPABLE: its values, each padded to 8 bytes
			       */
		size_t bytes;
	} maps[LOADER_MAX_MAPS];
};

/* After a failure there is nothing to close. */
int loader_load(struct loaded_object *out, const struct loader_request *request, struct error *err);

/* Attaches a program of the section "raw_tp". It runs from then on. */
int loader_attach_to(struct loaded_program *program, const char *raw_tracepoint, struct error *err);

/* The same for one of a section "tp_btf/TRACEPOINT". */
static inline int loader_attach(struct loaded_program *program, struct error *err)
{
	return loader_attach_to(program, NULL, err);
}

/* The hits so far for which the kernel did not run it, because it was already running on the CPU.
 */
uint64_t loader_skipped(const struct loaded_program *program);

/* Copies one value out of a map. False if the kernel had no memory for that. */
bool loader_copy(const struct loaded_map *map, uint32_t index, void *value);

/* Puts a descriptor into a map of them, such as one of perf events. -1 empties the place. */
int loader_store_fd(const struct loaded_map *map, uint32_t index, int fd, struct error *err);

/* Also for one that is all zero. */
void loader_close(struct loaded_object *loaded);

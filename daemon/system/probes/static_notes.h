/* static_notes.h: a program's static probes, as <sys/sdt.h> lists them in .note.stapsdt. */
#pragma once

#include "support/array.h"
#include "support/elf/elf_file.h"

#define STATIC_PROBE_MAX_SITES 4096

/* One place at which the probe fires. */
struct static_site {
	uint64_t address;      /* as linked */
	uint64_t offset;       /* these two in the file */
	uint64_t semaphore;    /* 0 for none */
	const char *arguments; /* in the file, in the assembler's syntax */
};

struct static_sites {
	ARRAY(struct static_site) all;
	bool semaphore_is_mapped_twice; /* in two writable segments */
};

/* probe is PROVIDER:NAME. Free out->all.items whatever the result. Messages do not name the file.
 */
int static_sites_find(struct static_sites *out, const struct elf_file *file, const char *probe,
		      struct error *err);

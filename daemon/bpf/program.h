/*
 * program.h: a summing program on one raw tracepoint, with its tallies. Only descriptors hold it in
 * the kernel, so it goes with the process.
 */
#pragma once

#include "daemon/bpf/recipe.h"
#include "daemon/bpf/tally.h"

struct program {
	struct tally_shape shape;
	uint8_t *tallies;
	size_t mapped_bytes;
	int fd;
	int link_fd;
};

/* The tallies start switched off. After a failure there is nothing to detach. */
int program_attach(struct program *p, const struct recipe *recipe, const struct tally_shape *shape,
		   unsigned cpu_count, struct error *err);
void program_detach(struct program *p);

static inline struct tally *program_tally(const struct program *p, unsigned cpu)
{
	return (struct tally *)(void *)(p->tallies + cpu * tally_bytes(&p->shape));
}

/* The hits so far for which the kernel did not run it. */
uint64_t program_skipped(const struct program *p);

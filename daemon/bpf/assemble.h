/* assemble.h: writes the BPF program that adds each hit of a raw tracepoint to its CPU's tally. */
#pragma once

#include <linux/bpf.h>

#include "daemon/bpf/recipe.h"
#include "daemon/bpf/tally.h"

#define CODE_MAX_LENGTH (64 + 16 * EVENT_MAX_SUMS)

struct code {
	struct bpf_insn instructions[CODE_MAX_LENGTH];
	size_t length;
};

/* map_fd is an array of tallies, by CPU. */
void assemble(struct code *c, const struct recipe *recipe, const struct tally_shape *shape,
	      int map_fd);

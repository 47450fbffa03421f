/* program.h: a summing program on one raw tracepoint, with its bin rings. */
#pragma once

#include "daemon/sources/bpf/bin_reader.h"
#include "daemon/sources/bpf/doorbell.h"
#include "daemon/sources/bpf/loader.h"
#include "daemon/sources/bpf/summable.h"

struct program {
	const struct summable *events; /* by the index that their tallies have */
	struct bin_ring_shape shape;
	struct loaded_object loaded;
	struct doorbell doorbell;
	struct bin_reader *readers; /* by CPU */
	unsigned reader_count;
};

/*
 * Borrows the events, which have one raw tracepoint. ring_bytes is the most for each CPU. The bin
 * rings start switched off. After a failure there is nothing to detach.
 */
int program_attach(struct program *p, const struct source_env *env, const struct summable *events,
		   size_t event_count, size_t ring_bytes, struct error *err);
void program_detach(struct program *p);

/* Polls readable when a bin ring is a quarter full, until the doorbell is answered. */
int program_wake_fd(const struct program *p);

/* The times so far that the kernel did not run it. */
uint64_t program_skipped(const struct program *p);

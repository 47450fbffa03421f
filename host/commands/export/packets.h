/* packets.h: the packets of a Perfetto trace. Times are on the target's CLOCK_BOOTTIME. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "support/buffer.h"
#include "support/wide.h"

/* Set `out` and leave the rest zero. At the end check packet.failed, and free that buffer. */
struct packets {
	FILE *out;
	struct buffer packet;
	uint64_t last_track;
};

/* uname is the kernel's name, the host's name and the release, with spaces between them. */
void packets_system(struct packets *p, const char *uname);

/* These return the new track. parent is 0 for none. */
uint64_t packets_track(struct packets *p, uint64_t parent, const char *name);
uint64_t packets_counter_track(struct packets *p, uint64_t parent, const char *name,
			       const char *units);

/* So do these. Names may be NULL. */
uint64_t packets_process(struct packets *p, int32_t pid, const char *name);
uint64_t packets_thread(struct packets *p, int32_t pid, int32_t tid, const char *name);

void packets_counter(struct packets *p, uint64_t track, uint64_t time_ns, struct wide value,
		     double multiplier);

/* Members that are 0 or NULL are left out. */
struct mark {
	const char *name;
	const char *category;
	int32_t tid;
	uint64_t duration_ns; /* for an instant that stands for a slice */
	uint64_t starts_flow;
	uint64_t ends_flow;
};

void packets_instant(struct packets *p, uint64_t track, uint64_t time_ns, const struct mark *mark);

/* The slices of one track must not overlap. */
void packets_slice(struct packets *p, uint64_t track, uint64_t from_ns, uint64_t to_ns,
		   const struct mark *mark);

struct switched_thread {
	int32_t tid;
	const char *name;
};

void packets_switch(struct packets *p, uint64_t time_ns, uint32_t cpu,
		    struct switched_thread previous, int64_t previous_state,
		    struct switched_thread next);

/*
 * Samples have a sequence of their own, in which stacks, frames and mappings are known by ids that
 * count from 1. Beginning it again forgets them.
 */
void packets_begin_samples(struct packets *p, uint64_t period_ns);
void packets_mapping(struct packets *p, uint64_t id, const char *path);
void packets_frame(struct packets *p, uint64_t id, uint64_t mapping, const char *function);

/* The outermost frame comes first. */
void packets_stack(struct packets *p, uint64_t id, const uint64_t *frames, size_t count);

struct traced_sample {
	uint32_t cpu;
	int32_t pid;
	int32_t tid;
	uint64_t stack;
	bool in_kernel;
};

void packets_sample(struct packets *p, uint64_t time_ns, const struct traced_sample *sample);

/* narrowing.h: the part of a capture that the user asks about. All zero is the whole of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/buffer.h"
#include "support/error.h"

#define NARROWING_LIMIT_CPUS 8192
#define NARROWING_LIMIT_ITEMS 64

/* to_ns is not included. */
struct time_range {
	uint64_t from_ns;
	uint64_t to_ns;
};

/* Something is inside if it meets every kind of condition, and any one condition of each kind. */
struct narrowing {
	uint64_t from_ns;
	uint64_t to_ns; /* 0 for the capture's end */
	bool has_cpus;
	uint8_t cpus[NARROWING_LIMIT_CPUS / 8];
	int32_t pids[NARROWING_LIMIT_ITEMS]; /* of processes, or of single threads */
	size_t pid_count;
	const char *comms[NARROWING_LIMIT_ITEMS]; /* globs, for a thread's name or its process's */
	size_t comm_count;
	const char *phase; /* or NULL */
	/* When that phase was open: in order, none touching another. Borrowed from whoever read it.
	 */
	const struct time_range *phase_ranges;
	size_t phase_range_count;
};

/* Each takes the argument of its flag. They keep pointers into it. */
int narrowing_add_cpus(struct narrowing *n, const char *list, struct error *err);
int narrowing_add_pids(struct narrowing *n, const char *list, struct error *err);
int narrowing_add_comm(struct narrowing *n, const char *glob, struct error *err);

static inline bool narrowing_limits_time(const struct narrowing *n)
{
	return n->from_ns || n->to_ns || n->phase;
}

static inline bool narrowing_limits_threads(const struct narrowing *n)
{
	return n->pid_count || n->comm_count;
}

static inline bool narrowing_limits_anything(const struct narrowing *n)
{
	return narrowing_limits_time(n) || narrowing_limits_threads(n) || n->has_cpus;
}

static inline bool narrowing_has_cpu(const struct narrowing *n, uint32_t cpu)
{
	return !n->has_cpus || (cpu < NARROWING_LIMIT_CPUS && n->cpus[cpu / 8] >> cpu % 8 & 1);
}

/* The names are those of the moment in question, and may be NULL. */
bool narrowing_has_thread(const struct narrowing *n, int32_t pid, int32_t tid,
			  const char *process_name, const char *thread_name);

bool narrowing_has_time(const struct narrowing *n, uint64_t time_ns);

/* Cuts the first part that is inside off *rest, and puts it in *part. False if there is none. */
bool narrowing_next_part(const struct narrowing *n, struct time_range *rest,
			 struct time_range *part);

/* How much of a range is inside. */
uint64_t narrowing_overlap_ns(const struct narrowing *n, struct time_range range);

/* Words for a label, such as "from 1 s to 2 s, CPU 0-3, pid 812"; nothing for the whole. */
void narrowing_describe(const struct narrowing *n, struct buffer *out);

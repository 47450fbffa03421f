/*
 * switch_feed.h: every CPU's context switches, from a collector that is cheaper than perf. The perf
 * source merges them with its own records. Calls for different CPUs may overlap.
 */
#pragma once

#include "daemon/sources/source.h"
#include "protocol/switches.h"

/* Borrowed until close. */
struct switch_feed_config {
	const struct source_env *env;
	const struct format *format;
	bool has_wide_state;
	size_t ring_bytes;
	size_t counter_count; /* the most that any CPU's switches carry */
};

struct switch_feed;

struct switch_feed_ops {
	int (*turn)(struct switch_feed *f, bool on, struct error *err);
	/* Has the CPU's switches read this perf descriptor; -1 for none. NULL if it cannot. */
	int (*set_counter)(struct switch_feed *f, unsigned cpu, size_t index, int fd,
			   struct error *err);
	/* Polls readable when the CPU's ring should be drained soon; or -1. */
	int (*wake_fd)(struct switch_feed *f, unsigned cpu);
	/* Once a round. Returns the switches that went missing on no known CPU. May be NULL. */
	uint64_t (*tend)(struct switch_feed *f);

	/* Starts a pass, which reaches at least the switches that have happened by now. */
	void (*begin)(struct switch_feed *f, unsigned cpu);
	/*
	 * False at the end of the pass. Fills in all but the number, and adds to *lost the switches
	 * that were lost just before this one. A count that could not be read is 0.
	 */
	bool (*next)(struct switch_feed *f, unsigned cpu, struct cpu_switch *out, uint64_t *lost);
	/* After the last pass: the switches lost with no later one to say so. */
	uint64_t (*final_loss)(struct switch_feed *f, unsigned cpu);
	void (*close)(struct switch_feed *f);
};

/* The first member of each feed's own struct. */
struct switch_feed {
	const struct switch_feed_ops *ops;
	const char *name;
	bool lacks_pids;
};

/* A feed starts turned off. A failure is no fault: perf's own records serve then. */
int bpf_switches_open(struct switch_feed **out, const struct switch_feed_config *config,
		      struct error *err);
int ftrace_switches_open(struct switch_feed **out, const struct switch_feed_config *config,
			 struct error *err);

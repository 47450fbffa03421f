/* settings.h: how one capture is to be made: the command line merged over the session XML. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "support/clock.h"

/* Files, and for a history all other running totals, are read just after each multiple of this. */
#define READING_PERIOD_NS (100 * NS_PER_MS)

enum collector_choice {
	COLLECTOR_AUTO,
	COLLECTOR_PERF,
	COLLECTOR_FTRACE,
};

enum inherit_mode {
	INHERIT_YES, /* `poll` and `experimental` mean this too */
	INHERIT_NO,  /* the first thread only */
};

/* What is watched, and what ends the capture. */
struct target_settings {
	bool system_wide;
	char *const *argv; /* a command to run, or NULL */
	bool is_relayed;   /* it is the host's, which gets its output; its end ends the capture */
	bool is_apart; /* a host's command: its signals to its own group must not reach the daemon
			*/
	const char *working_dir;
	const char *user;
	const pid_t *pids;
	size_t pid_count;
	bool pids_await_exec; /* they are held before exec(); count from there */
	const char *wait_process;
	enum inherit_mode inherit;
	bool stop_on_exit;
};

/* Strings and arrays are borrowed. */
struct settings {
	unsigned protocol;  /* WIRE_PROTOCOL or WIRE_PROTOCOL_PUBLISHED */
	unsigned announced; /* what to call it; 0 for its own number */
	bool extended;	    /* extension frames are wanted: gavial is the host, or it is a folder */
	bool compact_perf;  /* the host takes Compact perf frames */
	bool forward_raw;
	enum collector_choice collector;
	bool sums_at_risk; /* --collector bpf, which is otherwise COLLECTOR_AUTO */
	bool sums_only;	   /* with that: fail where BPF would give way to a ring */
	bool efficient_ftrace;
	uint64_t resolution_ns;
	bool bin_levels; /* the user chose the resolution, so it holds for levels too */
	bool scheduler_trace;
	unsigned sample_rate_hz;
	bool call_stacks;
	bool exclude_kernel;
	bool off_cpu;
	bool kernel_annotations;
	unsigned mmap_pages;	 /* pages in each kernel ring; 0 lets the daemon choose */
	uint64_t duration_ns;	 /* 0 is unlimited */
	uint64_t live_rate_ns;	 /* 0 is not live */
	uint64_t one_shot_bytes; /* the capture ends after this much data; 0 is continuous */
	struct target_settings target;
};

static inline unsigned protocol_number(unsigned protocol, unsigned announced)
{
	return announced ? announced : protocol;
}

/* source_set.h: chooses and opens the sources of one capture. */
#pragma once

#include "daemon/sources/source.h"
#include "support/array.h"

/* Set `env`, and zero the rest. */
struct source_set {
	struct source_env *env;
	ARRAY(struct source *) list;
	int claims_fd; /* above 0 while it holds the claim to our rings' memory */
	bool has_ftrace;
	bool through_perf;
	bool machine_through_perf; /* for channels of the whole machine */
	bool uses_rings;
	bool uses_bpf;
	struct source *threads; /* in the list: the one that follows threads; or NULL */
	struct source_env threads_env;
	struct source_env machine_env;
};

/* Sets has_ftrace and the two choices of perf, which the engine needs before it takes counters. */
int source_set_choose_collector(struct source_set *set, struct error *err);

/* Once the engine has its counters: opens the table's sources, then those of each channel. */
int source_set_open(struct source_set *set, struct error *err);

/* Before the origin: switches `threads` on, and tells the engine of the threads that exist. */
int source_set_follow_threads(struct source_set *set, struct error *err);

void source_set_close(struct source_set *set);

/* The text of FACT_COLLECTOR. */
const char *source_set_collector(const struct source_set *set);

/* short_capture.h: records a load that gatord makes itself, and compares each CPU's totals. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/modes/common/daemon.h"
#include "daemon/system/tracefs/tracing.h"

/* Each call of the load passes both, as a counter's `function` names them. */
#define LOAD_KERNEL_FUNCTION "shmem_file_llseek"
#define LOAD_STATIC_PROBE "usdt:/proc/self/exe:gatord:doctor"

struct short_plan {
	enum collector_choice collector; /* COLLECTOR_AUTO stands for BPF, and nothing else */
	bool system_wide;		 /* else only the load's thread is followed */
	const char *function;		 /* NULL for a tracepoint, of which a field is summed too */
};

struct short_result {
	unsigned cpus;
	uint64_t made; /* calls */
	uint64_t seen;
	bool is_exact;
	struct error notice; /* the first that made the capture incomplete, with its cure; or "" */
};

/* Fails if the capture cannot be made. BPF cannot tell the load from others in a whole machine. */
int short_capture_run(const struct daemon *d, struct tracing *tracing,
		      const struct short_plan *plan, struct short_result *out, struct error *err);

#include "daemon/sources/perf/counters.h"

#include <linux/perf_event.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

struct named {
	const char *name;
	struct perf_counter counter;
};

#define SOFTWARE(id, only_in_kernel)                                   \
	{                                                              \
#id,                                                   \
		{                                                      \
			.kind = PERF_COUNTER_SOFTWARE, .number = (id), \
			.in_kernel = (only_in_kernel)                  \
		}                                                      \
	}

#define HITS(suffix, event)                                                                 \
	{                                                                                   \
		(suffix),                                                                   \
		{                                                                           \
			.kind = PERF_COUNTER_HITS, .tracepoint = (event), .in_kernel = true \
		}                                                                           \
	}

static const struct named machine_counters[] = {
	{ "Linux_cpu_wait_contention", { .kind = PERF_COUNTER_DERIVED } },
	{ "Linux_cpu_wait_io", { .kind = PERF_COUNTER_DERIVED } },
	SOFTWARE(PERF_COUNT_SW_CPU_CLOCK, false),
	SOFTWARE(PERF_COUNT_SW_TASK_CLOCK, false),
	SOFTWARE(PERF_COUNT_SW_CONTEXT_SWITCHES, true),
	SOFTWARE(PERF_COUNT_SW_CPU_MIGRATIONS, true),
	SOFTWARE(PERF_COUNT_SW_PAGE_FAULTS, false),
	SOFTWARE(PERF_COUNT_SW_PAGE_FAULTS_MAJ, false),
	SOFTWARE(PERF_COUNT_SW_PAGE_FAULTS_MIN, false),
	SOFTWARE(PERF_COUNT_SW_ALIGNMENT_FAULTS, false),
	SOFTWARE(PERF_COUNT_SW_EMULATION_FAULTS, false),
};

/* These follow a cluster's id. */
static const struct named cluster_counters[] = {
	{ "_user", { .kind = PERF_COUNTER_DERIVED } },
	{ "_system", { .kind = PERF_COUNTER_DERIVED } },
	{ "_ccnt", { .kind = PERF_COUNTER_CYCLES } },
	{ "_freq", { .kind = PERF_COUNTER_FREQUENCY, .tracepoint = "power/cpu_frequency" } },
	HITS("_switch", "sched/sched_switch"),
	HITS("_irq", "irq/irq_handler_exit"),
	HITS("_softirq", "irq/softirq_exit"),
};

static struct perf_counter look_up(const struct named *table, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(table[i].name, name) == 0)
			return table[i].counter;
	return (struct perf_counter){ .kind = PERF_COUNTER_NONE };
}

static struct perf_counter of_cluster(const char *id, const char *cluster_id)
{
	if (!cluster_id || !text_starts_with(id, cluster_id))
		return (struct perf_counter){ .kind = PERF_COUNTER_NONE };

	const char *suffix = id + strlen(cluster_id);
	uint64_t slot;
	if (text_starts_with(suffix, "_cnt") && text_to_u64(suffix + strlen("_cnt"), &slot) &&
	    slot <= UINT16_MAX)
		return (struct perf_counter){ .kind = PERF_COUNTER_SLOT, .number = (unsigned)slot };
	return look_up(cluster_counters, ARRAY_SIZE(cluster_counters), suffix);
}

struct perf_counter perf_counter_named(const struct machine *machine, const char *id)
{
	for (unsigned i = 0; i < machine->cluster_count; i++) {
		struct perf_counter counter = of_cluster(id, machine->clusters[i].id);
		if (counter.kind == PERF_COUNTER_NONE)
			counter = of_cluster(id, machine_alias(machine, i));
		counter.cluster = i;
		if (counter.kind != PERF_COUNTER_NONE)
			return counter;
	}
	return look_up(machine_counters, ARRAY_SIZE(machine_counters), id);
}

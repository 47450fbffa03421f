/* machine.h: the CPUs and kernel that the daemon runs on, read once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "support/error.h"

#define MACHINE_UNKNOWN_CPUID 0xfffff
#define PMU_DEVICES "/sys/bus/event_source/devices"

/* CPUs of one kind. */
struct cluster {
	char id[48];	    /* Perf_Hardware, ARMv8_Cortex_A53, Other */
	char core_name[48]; /* Cortex-A53; empty for a CPU without an Arm id */
	uint32_t cpuid;
	const char *former_id; /* what Gavial 0.1 called it, if that differs; or NULL */
};

/* The kernel's, which need not be this program's. */
enum kernel_architecture {
	KERNEL_OTHER,
	KERNEL_ARM,
	KERNEL_ARM64,
};

struct machine_cpu {
	bool present; /* false for a hole in the numbers */
	unsigned cluster;
	uint32_t midr; /* 0 if not known */
};

struct machine {
	const char *root; /* "" but in tests, where it holds a made-up sys/ and proc/ */
	char name[128];
	unsigned cpu_count; /* the highest CPU number plus one; offline CPUs count */
	struct machine_cpu *cpus;
	unsigned cluster_count;
	struct cluster *clusters;
	uint32_t cpuid;	    /* for captured XML */
	unsigned kernel[3]; /* major, minor, patch */
	bool preempt_rt;
	bool preempts; /* it may preempt its own code */
	enum kernel_architecture architecture;
	int perf_paranoid; /* INT_MAX if the kernel has no perf */
	bool is_root;
};

int machine_read(struct machine *m, const char *root, struct error *err);
void machine_free(struct machine *m);

/*
 * The former id, if a user's definitions under it mean this cluster; or NULL. Where several
 * clusters have had one id, it is left to the one that has it still, or else to the first.
 */
const char *machine_alias(const struct machine *m, unsigned cluster);

bool machine_kernel_at_least(const struct machine *m, unsigned major, unsigned minor);

/* Fills online[0] to online[cpu_count - 1] with the present state. */
int machine_read_online(const struct machine *m, bool *online, struct error *err);

/* Calls visit for each number of a list such as "0-3,8". False if the list is malformed. */
bool machine_parse_cpu_list(const char *list, void (*visit)(void *argument, unsigned cpu),
			    void *argument);

/* The rate of the timer behind the clock (TSC, or Arm's system counter); 0 if not known. */
uint64_t machine_timer_hz(void);

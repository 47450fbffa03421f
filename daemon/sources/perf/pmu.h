/* pmu.h: the CPUs' performance monitoring units, as sysfs describes them. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/system/machine/machine.h"
#include "support/array.h"

/*
 * The CPUs of one cluster that share a PMU. Every cluster has at least one of these, whether or not
 * it can be opened; a hybrid x86 processor is one cluster with two.
 */
struct pmu {
	unsigned cluster;
	char device[64]; /* its folder in PMU_DEVICES; empty when the kernel picks the PMU */
	uint32_t type;
	bool is_arm;   /* events are Arm's numbers, not perf's generic ones */
	bool is_armv6; /* its numbers are older than the architecture's common events */
	uint64_t cycles_event;
	bool *cpus;
};

struct pmus {
	ARRAY(struct pmu) list;
};

int pmus_read(struct pmus *pmus, const struct machine *machine, struct error *err);
void pmus_free(struct pmus *pmus);

/* Outside Arm, numbers above perf's generic events are the processor's raw codes. */
struct perf_event_attr pmu_attr(const struct pmu *pmu, uint64_t event);

struct pmu_event {
	uint64_t number;
	const char *title;
	const char *name;
	const char *description;
};

/* Calls visit for each event that the PMU is said to have, in order of number. */
void pmu_list_events(const struct pmu *pmu, const struct machine *machine,
		     void (*visit)(void *argument, const struct pmu_event *event), void *argument);

/* A PMU opens almost any number, and counts nothing for one that it lacks. */
enum pmu_support {
	PMU_HAS_EVENT,
	PMU_LACKS_EVENT,
	PMU_DOES_NOT_SAY,
};

enum pmu_support pmu_supports(const struct pmu *pmu, const struct machine *machine, uint64_t event);

/* resolve.h: from the text of a `pmu` attribute to what perf is asked for, by way of sysfs. */
#pragma once

#include "daemon/system/machine/machine.h"
#include "support/arena.h"
#include "support/array.h"

/* config, config1 and so on. */
#define PMU_CONFIG_WORDS 5

/* The event on one PMU. */
struct pmu_part {
	uint32_t type;
	uint64_t config[PMU_CONFIG_WORDS];
	bool *cpus;	/* where it is opened */
	bool is_shared; /* it belongs to no one CPU, and its driver moves it when a CPU goes */
};

/* Its count is the sum of its parts': one for each kind of core, or each instance of a PMU. */
struct pmu_choice {
	ARRAY(struct pmu_part) parts;
	bool is_generic;
	bool is_on_cores; /* it takes a counter of the CPUs' own PMU */
	bool user;	  /* the modes that count */
	bool kernel;
	char scale[64]; /* as sysfs has them; "" for none */
	char unit[64];
	struct arena arena;
};

/* Opens no event. Call pmu_choice_free() whatever the result. */
int pmu_resolve(struct pmu_choice *choice, const struct machine *machine, const char *text,
		struct error *err);
void pmu_choice_free(struct pmu_choice *choice);

/* Calls visit for each event that a PMU has a name for, in the order of the alphabet. */
void pmu_list_named(const struct machine *machine,
		    void (*visit)(void *argument, const char *device, const char *event),
		    void *argument);

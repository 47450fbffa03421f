#include "daemon/sources/perf/pmu.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/sources/perf/access.h"
#include "support/file.h"
#include "support/text.h"

#define GENERIC_CLUSTER "Perf_Hardware"
#define ARMV8_CYCLES 0x11
#define ARMV7_CYCLES 0xff /* the kernel's number for the cycle counter, in Armv6 too */

/* Where a generic event names its PMU, from Linux 5.13. */
#define GENERIC_TYPE_SHIFT 32

/* Selects the CPUs of a cluster that no earlier PMU has. */
struct claim {
	const struct machine *machine;
	const struct pmus *pmus;
	struct pmu *pmu;
	bool any;
};

static void claim_cpu(void *argument, unsigned cpu)
{
	struct claim *claim = argument;
	const struct machine *machine = claim->machine;

	if (cpu >= machine->cpu_count || !machine->cpus[cpu].present ||
	    machine->cpus[cpu].cluster != claim->pmu->cluster)
		return;
	for (size_t i = 0; i < claim->pmus->list.count; i++)
		if (claim->pmus->list.items[i].cpus[cpu])
			return;
	claim->pmu->cpus[cpu] = claim->any = true;
}

/* cpu_list is NULL for all. Adds nothing if no CPU is left for the PMU. */
static bool add_pmu(struct pmus *pmus, const struct machine *machine, struct pmu pmu,
		    const char *cpu_list)
{
	const char *id = machine->clusters[pmu.cluster].id;
	struct claim claim = { .machine = machine, .pmus = pmus, .pmu = &pmu };

	pmu.is_arm = strcmp(id, GENERIC_CLUSTER) != 0;
	pmu.is_armv6 = text_starts_with(id, "ARMv6");
	if (pmu.is_armv6 || text_starts_with(id, "ARMv7"))
		pmu.cycles_event = ARMV7_CYCLES;
	else if (pmu.is_arm)
		pmu.cycles_event = ARMV8_CYCLES;
	pmu.cpus = calloc(machine->cpu_count, sizeof(*pmu.cpus));
	if (!pmu.cpus)
		return false;
	if (cpu_list)
		(void)machine_parse_cpu_list(cpu_list, claim_cpu, &claim);
	for (unsigned cpu = 0; !cpu_list && cpu < machine->cpu_count; cpu++)
		claim_cpu(&claim, cpu);
	if (claim.any && array_push(&pmus->list, pmu))
		return true;
	free(pmu.cpus);
	return !claim.any;
}

/* Only a CPU's own PMU has a `cpus` file; shared ones have `cpumask`. */
static bool add_device(struct pmus *pmus, const struct machine *machine, const char *device)
{
	struct pmu pmu = { 0 };
	char path[PATH_MAX];
	char cpu_list[4096];
	int64_t type;

	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s/cpus", machine->root, device);
	if (file_read_line(path, cpu_list, sizeof(cpu_list)) < 0)
		return true;
	text_format(path, sizeof(path), "%s" PMU_DEVICES "/%s/type", machine->root, device);
	if (file_read_i64(path, &type) < 0 ||
	    !text_format(pmu.device, sizeof(pmu.device), "%s", device))
		return true;

	bool ok = true;
	pmu.type = (uint32_t)type;
	for (pmu.cluster = 0; pmu.cluster < machine->cluster_count && ok; pmu.cluster++)
		ok = add_pmu(pmus, machine, pmu, cpu_list);
	return ok;
}

int pmus_read(struct pmus *pmus, const struct machine *machine, struct error *err)
{
	char path[PATH_MAX];
	bool ok = true;

	*pmus = (struct pmus){ 0 };
	text_format(path, sizeof(path), "%s" PMU_DEVICES, machine->root);
	DIR *devices = opendir(path);
	if (devices) {
		for (const struct dirent *entry; ok && (entry = readdir(devices));)
			ok = add_device(pmus, machine, entry->d_name);
		closedir(devices);
	}
	for (unsigned i = 0; i < machine->cluster_count && ok; i++)
		ok = add_pmu(pmus, machine, (struct pmu){ .cluster = i, .type = PERF_TYPE_RAW },
			     NULL);
	if (ok)
		return 0;
	pmus_free(pmus);
	return error_no_memory(err);
}

void pmus_free(struct pmus *pmus)
{
	for (size_t i = 0; i < pmus->list.count; i++)
		free(pmus->list.items[i].cpus);
	free(pmus->list.items);
	*pmus = (struct pmus){ 0 };
}

struct perf_event_attr pmu_attr(const struct pmu *pmu, uint64_t event)
{
	if (pmu->is_arm || event >= PERF_COUNT_HW_MAX)
		return perf_attr(pmu->type, event);
	if (pmu->type != PERF_TYPE_RAW)
		event |= (uint64_t)pmu->type << GENERIC_TYPE_SHIFT;
	return perf_attr(PERF_TYPE_HARDWARE, event);
}

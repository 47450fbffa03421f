/* provider.c: tells the inventory which of perf's counters open on this machine. */
#include "daemon/sources/provider.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/counters.h"
#include "daemon/sources/perf/frequency.h"
#include "daemon/sources/perf/pmu.h"
#include "daemon/sources/perf/slots.h"
#include "support/doctor_hint.h"
#include "support/file.h"
#include "support/text.h"

/* What the events XML says of a PMU that cannot be asked. */
#define USUAL_SLOTS 6
#define MAX_SLOTS 32

/* Events that no PMU has a dedicated counter for. */
#define ARM_ORDINARY_EVENT 0x04
#define GENERIC_ORDINARY_EVENT PERF_COUNT_HW_BRANCH_MISSES

struct cluster_offer {
	const struct pmu *pmu;
	bool opens;
	unsigned slots;
};

struct perf_offer {
	const struct machine *machine;
	enum perf_access access;
	struct pmus pmus;
	struct cluster_offer *clusters;
};

/* Opens it for ourselves, as a member or as a leader that will never run. */
static int try_event(const struct perf_offer *offer, const struct pmu *pmu, uint64_t event,
		     int group_fd)
{
	struct perf_event_attr attr = pmu_attr(pmu, event);
	int cpu = 0;

	while (!pmu->cpus[cpu])
		cpu++;
	attr.exclude_kernel = offer->access < PERF_ACCESS_KERNEL;
	/* Arm's driver reserves no counter for a disabled event, unless exec() would enable it. */
	attr.disabled = group_fd < 0;
	attr.enable_on_exec = group_fd < 0;
	return perf_open(&attr, 0, cpu, group_fd);
}

static bool watchdog_has_a_counter(void)
{
	int64_t on = 0;
	return file_read_i64("/proc/sys/kernel/nmi_watchdog", &on) == 0 && on;
}

/* The kernel refuses a member that would make a group too large for the PMU. */
static struct cluster_offer probe(const struct perf_offer *offer, const struct pmu *pmu)
{
	struct cluster_offer result = { .pmu = pmu };
	uint64_t event = pmu->is_arm ? ARM_ORDINARY_EVENT : GENERIC_ORDINARY_EVENT;
	int members[MAX_SLOTS];

	int leader = try_event(offer, pmu, pmu->cycles_event, -1);
	if (leader < 0)
		return result;
	result.opens = true;
	while (result.slots < MAX_SLOTS &&
	       (members[result.slots] = try_event(offer, pmu, event, leader)) >= 0)
		result.slots++;
	for (unsigned i = 0; i < result.slots; i++)
		close(members[i]);
	close(leader);
	if (result.slots && watchdog_has_a_counter())
		result.slots--;
	return result;
}

static void close_offer(void *state)
{
	struct perf_offer *offer = state;

	if (!offer)
		return;
	pmus_free(&offer->pmus);
	free(offer->clusters);
	free(offer);
}

static int open_offer(void **state, const struct provider_env *env, struct error *err)
{
	struct perf_offer *offer = calloc(1, sizeof(*offer));
	if (!offer)
		return error_no_memory(err);
	offer->machine = env->machine;
	offer->access = perf_access_probe(env->machine);
	offer->clusters = calloc(env->machine->cluster_count, sizeof(*offer->clusters));

	int rc =
		offer->clusters ? pmus_read(&offer->pmus, env->machine, err) : error_no_memory(err);
	if (rc < 0) {
		close_offer(offer);
		return rc;
	}
	for (size_t i = 0; i < offer->pmus.list.count; i++) {
		struct cluster_offer found = probe(offer, &offer->pmus.list.items[i]);
		struct cluster_offer *cluster = &offer->clusters[found.pmu->cluster];
		if (found.opens && env->pmu_slots)
			found.slots = env->pmu_slots;
		/* A cluster with two kinds of PMU gets what the smaller one holds. */
		if (!cluster->opens || (found.opens && found.slots < cluster->slots))
			*cluster = found;
	}
	*state = offer;
	return 0;
}

unsigned perf_fewest_slots(const struct machine *machine)
{
	void *state;
	if (open_offer(&state, &(struct provider_env){ .machine = machine }, NULL) < 0)
		return 0;

	const struct perf_offer *offer = state;
	unsigned fewest = MAX_SLOTS;
	for (unsigned i = 0; i < machine->cluster_count; i++)
		if (offer->clusters[i].slots < fewest)
			fewest = offer->clusters[i].slots;
	close_offer(state);
	return fewest;
}

struct event_description {
	const struct perf_offer *offer;
	const struct cluster_offer *cluster;
	struct xml_writer *w;
};

static void put_event(struct xml_writer *w, const char *counter, const struct pmu_event *event)
{
	xml_open(w, "event");
	xml_put(w, "counter", counter);
	xml_putf(w, "event", "0x%02llx", (unsigned long long)event->number);
	xml_put(w, "title", event->title);
	xml_put(w, "name", event->name);
	if (counter)
		xml_put(w, "units", "cycles");
	xml_put(w, "description", event->description);
	xml_close(w, "event");
}

static void describe_event(void *argument, const struct pmu_event *event)
{
	const struct event_description *d = argument;

	/* No slot is offered on a PMU that does not open, so its events can be listed untried. */
	if (d->cluster->opens) {
		int fd = try_event(d->offer, d->cluster->pmu, event->number, -1);
		if (fd < 0)
			return;
		close(fd);
	}
	put_event(d->w, NULL, event);
}

static void describe_cluster(struct event_description *d, const struct cluster *cluster)
{
	const struct pmu *pmu = d->cluster->pmu;
	const struct pmu_event cycles = { pmu->cycles_event, "Cycles", "CPU Cycles",
					  "Cycles of the core's clock" };
	struct xml_writer *w = d->w;
	char counter[sizeof(cluster->id) + sizeof("_ccnt")];

	xml_open(w, "counter_set");
	xml_putf(w, "name", "%s_cnt", cluster->id);
	xml_putf(w, "count", "%u", d->cluster->slots ? d->cluster->slots : USUAL_SLOTS);
	xml_close(w, "counter_set");

	xml_open(w, "category");
	xml_put(w, "name", cluster->core_name[0] ? cluster->core_name : "CPU");
	xml_putf(w, "counter_set", "%s_cnt", cluster->id);
	xml_put_bool(w, "per_cpu", true);
	xml_put_bool(w, "supports_event_based_sampling", true);
	text_format(counter, sizeof(counter), "%s_ccnt", cluster->id);
	put_event(w, counter, &cycles);
	pmu_list_events(pmu, d->offer->machine, describe_event, d);
	xml_close(w, "category");
}

static void describe(void *state, const struct provider_env *env, struct xml_writer *w)
{
	const struct perf_offer *offer = state;

	for (unsigned i = 0; i < env->machine->cluster_count; i++) {
		struct event_description d = { .offer = offer,
					       .cluster = &offer->clusters[i],
					       .w = w };
		if (d.cluster->pmu)
			describe_cluster(&d, &env->machine->clusters[i]);
	}
}

static int check_pmu(const struct perf_offer *offer, struct perf_counter counter, struct error *err)
{
	const struct cluster_offer *cluster = &offer->clusters[counter.cluster];

	if (!cluster->opens)
		return error_set(
			err, ENOENT,
			"the kernel has no PMU for these CPUs; a virtual machine needs one "
			"passed through, and a board needs one in its device tree" DOCTOR_HINT);
	if (counter.kind == PERF_COUNTER_SLOT && counter.number >= cluster->slots)
		return error_set(err, ENOENT, "the PMU has only %u counters free", cluster->slots);
	return 0;
}

static int check(void *state, const struct provider_env *env, const struct counter *counter,
		 struct error *err)
{
	const struct perf_offer *offer = state;
	struct perf_counter known = perf_counter_named(env->machine, counter->id);
	const struct format *format;

	if (known.kind == PERF_COUNTER_NONE)
		return PROVIDER_NOT_MINE;
	if (known.kind == PERF_COUNTER_FREQUENCY)
		return frequency_check(env->machine, env->tracing, known, err);

	enum perf_access needed = known.in_kernel ? PERF_ACCESS_KERNEL : PERF_ACCESS_USER;
	if (env->system_wide)
		needed = PERF_ACCESS_MACHINE;
	if (offer->access < needed)
		return perf_access_explain(env->machine, needed, err);
	if (known.kind == PERF_COUNTER_HITS)
		return formats_find(tracing_formats(env->tracing), known.tracepoint, &format, err);
	if (known.kind == PERF_COUNTER_CYCLES || known.kind == PERF_COUNTER_SLOT)
		return check_pmu(offer, known, err);
	return 0;
}

const struct provider perf_provider = {
	.open = open_offer,
	.close = close_offer,
	.describe = describe,
	.check = check,
};

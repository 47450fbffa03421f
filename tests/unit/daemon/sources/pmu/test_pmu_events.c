/* From perf's syntax to the kernel's numbers, on made-up PMUs; and the scaling of counts. */
#include <linux/perf_event.h>

#include "daemon/sources/pmu/resolve.h"
#include "daemon/sources/pmu/turns.h"
#include "events/catalogue/pmu_syntax.h"
#include "tests/unit/daemon/tree.h"
#include "tests/unit/unit.h"

#define DEVICES "sys/bus/event_source/devices/"
#define MS UINT64_C(1000000)

static struct cluster cluster = { .id = "Perf_Hardware" };
static struct machine_cpu cpus[] = {
	{ true, 0, 0 }, { true, 0, 0 }, { true, 0, 0 }, { true, 0, 0 }
};
static struct tree tree;
static struct machine machine = {
	.root = tree.root, .cpu_count = 4, .cpus = cpus, .cluster_count = 1, .clusters = &cluster
};

static int make_pmus(void **state)
{
	static const char *const files[][2] = {
		{ DEVICES "l3/type", "12\n" },
		{ DEVICES "l3/cpumask", "0,2\n" },
		{ DEVICES "l3/format/event", "config:0-7,32-35\n" },
		{ DEVICES "l3/format/edge", "config:18\n" },
		{ DEVICES "l3/format/port", "config1:4-7\n" },
		{ DEVICES "l3/format/all", "config2:0-63\n" },
		{ DEVICES "l3/format/mask", "config3:8-15\n" },
		{ DEVICES "l3/events/reads", "event=0x1c4,port=3\n" },
		{ DEVICES "l3/events/reads.scale", "6.103515625e-5\n" },
		{ DEVICES "l3/events/reads.unit", "MiB\n" },
		{ DEVICES "l3/events/flits", "event=2,port=?\n" },
		{ DEVICES "l3/events/used", "event=3\n" },
		{ DEVICES "l3/events/used.snapshot", "1\n" },
		{ DEVICES "uncore_imc_0/type", "20\n" },
		{ DEVICES "uncore_imc_1/type", "21\n" },
		{ DEVICES "uncore_imc_free_running_0/type", "22\n" },
		{ DEVICES "armv8_cortex_a53/type", "23\n" },
		{ DEVICES "uprobe/type", "7\n" },
		{ "sys/bus/event_source/type", "9\n" },
	};
	(void)state;
	if (tree_make(&tree) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		tree_put(&tree, files[i][0], files[i][1]);
	return 0;
}

static int remove_pmus(void **state)
{
	(void)state;
	return tree_remove(&tree);
}

static void terms_become_numbers(void **state)
{
	static const struct {
		const char *text;
		uint32_t type;
		uint64_t config[PMU_CONFIG_WORDS];
	} cases[] = {
		{ "l3/event=0xabc/", 12, { 0xa000000bc } },
		{ "l3/ event = 1 , edge /", 12, { 0x40001 } },
		{ "l3/reads/", 12, { 0x1000000c4, 0x30 } },
		{ "l3/port=4,READS/", 12, { 0x1000000c4, 0x40 } },
		{ "l3/flits,port=15/", 12, { 2, 0xf0 } },
		{ "l3/all=0xffffffffffffffff,mask=5/", 12, { 0, 0, UINT64_MAX, 0x500 } },
		{ "l3/config=7,config1=8,config4=9/", 12, { 7, 8, 0, 0, 9 } },
		{ "cache-misses", PERF_TYPE_HARDWARE, { PERF_COUNT_HW_CACHE_MISSES } },
		{ "cs", PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_CONTEXT_SWITCHES } },
		{ "dTLB-store-misses", PERF_TYPE_HW_CACHE, { 0x10103 } },
		{ "r1a8:u", PERF_TYPE_RAW, { 0x1a8 } },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pmu_choice choice;
		struct error err;
		if (pmu_resolve(&choice, &machine, cases[i].text, &err) < 0)
			fail_msg("%s: %s", cases[i].text, err.text);
		assert_int_equal(choice.parts.count, 1);
		assert_int_equal(choice.parts.items[0].type, cases[i].type);
		assert_memory_equal(choice.parts.items[0].config, cases[i].config,
				    sizeof(cases[i].config));
		pmu_choice_free(&choice);
	}
}

static void sysfs_gives_cpus_scale_and_unit(void **state)
{
	struct pmu_choice choice;
	(void)state;
	assert_int_equal(pmu_resolve(&choice, &machine, "l3/reads/k", NULL), 0);
	assert_memory_equal(choice.parts.items[0].cpus, ((bool[]){ true, false, true, false }), 4);
	assert_true(choice.parts.items[0].is_shared && choice.kernel && !choice.user);
	assert_string_equal(choice.scale, "6.103515625e-5");
	assert_string_equal(choice.unit, "MiB");
	pmu_choice_free(&choice);
}

static void a_stem_stands_for_every_instance(void **state)
{
	struct pmu_choice choice;
	(void)state;
	assert_int_equal(pmu_resolve(&choice, &machine, "imc/config=1/", NULL), 0);
	assert_int_equal(choice.parts.count, 2);
	assert_int_equal(choice.parts.items[1].type, 21);
	pmu_choice_free(&choice);
}

static void a_generic_event_is_counted_on_each_kind_of_core(void **state)
{
	struct machine hybrid = machine;
	struct pmu_choice choice;
	unsigned covered = 0;
	(void)state;
	hybrid.root = FIXTURES "/pmu/hybrid";
	assert_int_equal(pmu_resolve(&choice, &hybrid, "instructions", NULL), 0);
	assert_int_equal(choice.parts.count, 2);
	const struct pmu_part *parts = choice.parts.items;
	for (unsigned cpu = 0; cpu < 4; cpu++)
		covered += parts[0].cpus[cpu] != parts[1].cpus[cpu];
	assert_int_equal(covered, 4);
	assert_int_not_equal(parts[0].config[0] >> 32, parts[1].config[0] >> 32);
	pmu_choice_free(&choice);
}

static void mistakes_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "l3/event=0x1000/", "does not fit the 12 bits" },
		{ "l3/raeds/", "did you mean reads?" },
		{ "l3/reads.scale/", "has no event" },
		{ "l3/cmask=1/", "has no term \"cmask\"" },
		{ "l3/flits/", "give the event's port a value" },
		{ "l3/used/", "is a level" },
		{ "l3/reads,flits,port=1/", "two events" },
		{ "l3/event=x/", "must be a number" },
		{ "l3/event=1,/", "is not the name" },
		{ "l3/reads", "between two slashes" },
		{ "l3/reads/p", "only u" },
		{ "l2/reads/", "it has: armv8_cortex_a53, l3, uncore_imc_0" },
		{ "armv8_cortex/config=1/", "no PMU called" },
		{ "cylces", "did you mean cycles?" },
		{ "uprobe/config1=4096/", "for tracing" },
		{ "../config=1/", "is not the name" },
		{ "l3/../", "is not the name" },
		{ "/type/", "is not the name" },
	};
	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pmu_choice choice;
		struct error err;
		assert_int_equal(pmu_resolve(&choice, &machine, cases[i][0], &err), -EINVAL);
		assert_contains(err.text, cases[i][1]);
		pmu_choice_free(&choice);
	}
}

static void tracepoints_are_told_from_pmu_events(void **state)
{
	(void)state;
	assert_true(pmu_spec_is_meant("cycles:u") && pmu_spec_is_meant("msr/tsc/"));
	assert_false(pmu_spec_is_meant("sched/sched_switch") || pmu_spec_is_meant("r8152:*") ||
		     pmu_spec_is_meant("sched_switch"));
}

/* The event runs at 1 for each nanosecond, so the true count is the time wanted. */
static double estimate(struct turns *t, const struct turn_times *readings, size_t count)
{
	double sum = 0, before = 0;
	for (size_t i = 0; i < count; i++) {
		struct makeup makeup = turns_update(t, readings[i], i + 1 == count);
		double total = (double)readings[i].counted_ns;
		sum += (total - before) * (1 + makeup.of_gain) + total * makeup.of_total;
		before = total;
	}
	return sum;
}

static void waiting_is_made_up_for(void **state)
{
	const struct turn_times readings[] = { { 100 * MS, 50 * MS },
					       { 200 * MS, 50 * MS },
					       { 300 * MS, 75 * MS },
					       { 400 * MS, 75 * MS } };
	(void)state;
	for (size_t count = 1; count <= ARRAY_SIZE(readings); count++) {
		struct turns t = { 0 };
		assert_int_equal(estimate(&t, readings, count) + 0.5, count * 100 * MS);
		assert_true(t.has_waited);
	}
}

static void one_short_reading_is_no_waiting(void **state)
{
	const struct turn_times readings[] = { { 100 * MS, 60 * MS }, { 200 * MS, 201 * MS } };
	struct turns t = { 0 };
	(void)state;
	assert_int_equal(estimate(&t, readings, 2), 201 * MS);
	assert_false(t.has_waited);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(terms_become_numbers),
		cmocka_unit_test(sysfs_gives_cpus_scale_and_unit),
		cmocka_unit_test(a_stem_stands_for_every_instance),
		cmocka_unit_test(a_generic_event_is_counted_on_each_kind_of_core),
		cmocka_unit_test(mistakes_are_explained),
		cmocka_unit_test(tracepoints_are_told_from_pmu_events),
		cmocka_unit_test(waiting_is_made_up_for),
		cmocka_unit_test(one_short_reading_is_no_waiting),
	};
	return cmocka_run_group_tests(tests, make_pmus, remove_pmus);
}

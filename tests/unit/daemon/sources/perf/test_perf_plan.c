/* Processors that no test machine has, as the sysfs folders under fixtures/pmu describe them. */
#include "daemon/sources/perf/plan.h"
#include "protocol/wire.h"
#include "tests/unit/unit.h"

#define CPUS 4

static struct cluster arm_clusters[] = { { .id = "ARMv8_Cortex_A53" },
					 { .id = "ARMv8_Cortex_A57" } };
static struct machine_cpu arm_cpus[CPUS] = {
	{ true, 0, 0 }, { true, 0, 0 }, { true, 1, 0 }, { true, 1, 0 }
};
static const struct machine big_little = { .root = FIXTURES "/pmu/big-little",
					   .cpu_count = CPUS,
					   .cpus = arm_cpus,
					   .cluster_count = 2,
					   .clusters = arm_clusters,
					   .perf_paranoid = 2 };

static struct cluster x86_cluster = { .id = "Perf_Hardware" };
static struct machine_cpu x86_cpus[CPUS] = {
	{ true, 0, 0 }, { true, 0, 0 }, { true, 0, 0 }, { true, 0, 0 }
};
static const struct machine hybrid = { .root = FIXTURES "/pmu/hybrid",
				       .cpu_count = CPUS,
				       .cpus = x86_cpus,
				       .cluster_count = 1,
				       .clusters = &x86_cluster };

/* One application and one counter. */
struct capture {
	struct settings settings;
	struct scope scope;
	struct counter counter;
	struct selected selected;
	struct selection selection;
	struct raw_sink raw;
	struct source_env env;
	struct perf_plan plan;
};

static void set_up(struct capture *c, const struct machine *machine, const char *id, uint64_t event)
{
	*c = (struct capture){
		.settings = { .sample_rate_hz = 1009 },
		.scope.inherit = true,
		.counter.id = id,
		.selected = { .counter = &c->counter, .key = 4, .has_event = true, .event = event },
		.selection = { .items = &c->selected, .count = 1 },
		.env = { .settings = &c->settings,
			 .selection = &c->selection,
			 .machine = machine,
			 .scope = &c->scope,
			 .raw = &c->raw },
	};
}

static void make(struct capture *c, enum perf_access access)
{
	assert_int_equal(perf_plan_make(&c->plan, &c->env, access, NULL), 0);
}

static const struct perf_request *on_cpu(const struct capture *c, unsigned cpu)
{
	for (size_t i = 0; i < c->plan.count; i++)
		if (c->plan.purposes[i].totalled && c->plan.requests[i].cpus[cpu])
			return &c->plan.requests[i];
	return NULL;
}

static bool has_key(const struct capture *c, uint32_t key)
{
	for (size_t i = 0; i < c->plan.count; i++)
		if (c->plan.purposes[i].key == key)
			return true;
	return false;
}

static void a_slot_opens_on_its_own_cluster_and_pmu(void **state)
{
	(void)state;
	struct capture c;

	set_up(&c, &big_little, "ARMv8_Cortex_A57_cnt3", 0x1b);
	make(&c, PERF_ACCESS_FIELDS);
	assert_int_equal(c.plan.count, 1);
	assert_null(on_cpu(&c, 1));
	assert_ptr_equal(on_cpu(&c, 2), on_cpu(&c, 3));
	assert_int_equal(on_cpu(&c, 2)->attr.type, 9);
	assert_int_equal(on_cpu(&c, 2)->attr.config, 0x1b);
	perf_plan_free(&c.plan);
}

static void a_hybrid_processor_counts_on_both_kinds_of_core(void **state)
{
	(void)state;
	struct capture c;

	set_up(&c, &hybrid, "Perf_Hardware_cnt0", PERF_COUNT_HW_INSTRUCTIONS);
	make(&c, PERF_ACCESS_FIELDS);
	assert_int_equal(c.plan.count, 2);
	assert_int_equal(on_cpu(&c, 0)->attr.type, PERF_TYPE_HARDWARE);
	assert_int_equal(on_cpu(&c, 0)->attr.config, PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(on_cpu(&c, 3)->attr.config,
			 UINT64_C(10) << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	perf_plan_free(&c.plan);
}

static void a_count_replaces_the_clock_and_travels_raw(void **state)
{
	(void)state;
	struct capture c;

	set_up(&c, &big_little, "ARMv8_Cortex_A53_ccnt", 0x11);
	c.settings.scheduler_trace = true;
	make(&c, PERF_ACCESS_FIELDS);
	assert_true(has_key(&c, KEY_CPU_CLOCK));
	assert_false(perf_plan_carries(&c.env, PERF_ACCESS_FIELDS, &c.selected));
	perf_plan_free(&c.plan);

	c.selected.count = 100000;
	make(&c, PERF_ACCESS_FIELDS);
	assert_false(has_key(&c, KEY_CPU_CLOCK));
	assert_true(has_key(&c, 4));
	assert_int_equal(on_cpu(&c, 0)->attr.sample_period, 100000);
	assert_true(perf_plan_carries(&c.env, PERF_ACCESS_FIELDS, &c.selected));
	perf_plan_free(&c.plan);
}

static void without_kernel_access_every_event_leaves_the_kernel_out(void **state)
{
	(void)state;
	struct capture c;

	set_up(&c, &big_little, "ARMv8_Cortex_A53_ccnt", 0x11);
	c.settings.scheduler_trace = true;
	make(&c, PERF_ACCESS_USER);
	assert_contains(c.plan.warning.text, "-k no is ignored");
	assert_int_equal(c.plan.count, 4);
	for (size_t i = 0; i < c.plan.count; i++)
		assert_true(c.plan.requests[i].attr.exclude_kernel);
	assert_false(on_cpu(&c, 0)->attr.exclude_idle);
	perf_plan_free(&c.plan);
}

static void a_former_id_opens_on_its_cluster_with_armv7s_cycle_event(void **state)
{
	(void)state;
	struct capture c;
	struct machine machine = big_little;
	machine.clusters =
		(struct cluster[]){ { .id = "ARMv7_Cortex_A7" },
				    { .id = "ARMv7_Cortex_A12", .former_id = "ARMv7_Cortex_A17" } };

	set_up(&c, &machine, "ARMv7_Cortex_A17_ccnt", 0x11);
	make(&c, PERF_ACCESS_FIELDS);
	assert_null(on_cpu(&c, 1));
	assert_int_equal(on_cpu(&c, 2)->attr.config, 0xff);
	perf_plan_free(&c.plan);
}

static void the_sampled_registers_are_the_kernels(void **state)
{
	(void)state;
	static const uint64_t masks[] = {
		[KERNEL_OTHER] = 0, [KERNEL_ARM] = 0xffff, [KERNEL_ARM64] = 0x1ffffffff
	};
	struct machine machine = big_little;

	for (machine.architecture = 0; machine.architecture < ARRAY_SIZE(masks);
	     machine.architecture++) {
		struct capture c;
		set_up(&c, &machine, "ARMv8_Cortex_A53_ccnt", 0x11);
		c.settings.call_stacks = c.settings.scheduler_trace = true;
		c.selected.count = 100000;
		make(&c, PERF_ACCESS_FIELDS);
		const struct perf_event_attr *attr = &on_cpu(&c, 0)->attr;
		assert_int_equal(attr->sample_regs_user, masks[machine.architecture]);
		assert_int_equal(!(attr->sample_type & PERF_SAMPLE_REGS_USER),
				 !attr->sample_regs_user);
		perf_plan_free(&c.plan);
	}
}

static void list_event(void *argument, const struct pmu_event *event)
{
	buffer_printf(argument, "%x %s: %s\n", (unsigned)event->number, event->title, event->name);
}

static void events_are_those_that_sysfs_lists_or_else_the_architectural_ones(void **state)
{
	(void)state;
	struct pmus pmus;
	struct buffer lists[2] = { { 0 }, { 0 } };

	assert_int_equal(pmus_read(&pmus, &big_little, NULL), 0);
	assert_int_equal(pmus.list.count, 2);
	for (size_t i = 0; i < pmus.list.count; i++)
		pmu_list_events(&pmus.list.items[i], &big_little, list_event,
				&lists[pmus.list.items[i].cluster]);
	assert_string_equal(buffer_text(&lists[0]), "8 Instructions: Executed\n"
						    "11 Cycles: CPU cycles\n"
						    "c2 PMU: prefetch_linefill\n");
	assert_contains(buffer_text(&lists[1]), "\n3 L1 data cache: Refill\n");
	buffer_free(&lists[0]);
	buffer_free(&lists[1]);
	pmus_free(&pmus);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_slot_opens_on_its_own_cluster_and_pmu),
		cmocka_unit_test(a_hybrid_processor_counts_on_both_kinds_of_core),
		cmocka_unit_test(a_count_replaces_the_clock_and_travels_raw),
		cmocka_unit_test(without_kernel_access_every_event_leaves_the_kernel_out),
		cmocka_unit_test(a_former_id_opens_on_its_cluster_with_armv7s_cycle_event),
		cmocka_unit_test(the_sampled_registers_are_the_kernels),
		cmocka_unit_test(events_are_those_that_sysfs_lists_or_else_the_architectural_ones),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

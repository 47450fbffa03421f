#include "tests/unit/unit.h"

#include <limits.h>
#include <stdlib.h>

#include "daemon/system/machine/machine.h"
#include "support/array.h"
#include "support/text.h"
#include "tests/unit/daemon/tree.h"

#define A53 "0x00000000410fd034\n"
#define A57 "0x00000000411fd071\n"

struct board {
	struct tree tree;
	struct machine machine;
};

static int make_board(void **state)
{
	struct board *b = calloc(1, sizeof(*b));
	*state = b;
	return b ? tree_make(&b->tree) : -1;
}

static int remove_board(void **state)
{
	struct board *b = *state;
	int rc = tree_remove(&b->tree);
	machine_free(&b->machine);
	free(b);
	return rc;
}

static void put(const struct board *b, const char *name, const char *text)
{
	tree_put(&b->tree, name, text);
}

static void put_cpu(const struct board *b, unsigned cpu, const char *midr)
{
	char name[128];
	text_format(name, sizeof(name), "sys/devices/system/cpu/cpu%u/%s", cpu,
		    midr ? "regs/identification/midr_el1" : "uevent");
	put(b, name, midr ? midr : "");
}

static const struct machine *read_board(struct board *b)
{
	assert_int_equal(machine_read(&b->machine, b->tree.root, NULL), 0);
	return &b->machine;
}

static void holes_and_offline_cpus_keep_their_numbers(void **state)
{
	put_cpu(*state, 0, NULL);
	put_cpu(*state, 1, NULL);
	put_cpu(*state, 10, NULL);
	put(*state, "sys/devices/system/cpu/cpufreq/boost", "0\n");
	put(*state, "sys/devices/system/cpu/online", "0,10-12\n");

	const struct machine *m = read_board(*state);
	bool online[11];
	assert_int_equal(m->cpu_count, 11);
	assert_true(m->cpus[1].present && m->cpus[10].present && !m->cpus[2].present);
	assert_int_equal(machine_read_online(m, online, NULL), 0);
	assert_true(online[0] && online[10] && !online[1] && !online[2]);
	assert_int_equal(m->cluster_count, 1);
	assert_int_equal(m->cpuid, MACHINE_UNKNOWN_CPUID);
	assert_string_equal(m->clusters[0].core_name, "");
	assert_string_equal(m->name, "unknown");
	assert_int_equal(m->perf_paranoid, INT_MAX);
}

static void mixed_cores_form_clusters(void **state)
{
	const char *const midrs[] = { NULL, A53, A57, NULL, A53, "0x410fd4f0", "0x610f0220" };
	const unsigned clusters[] = { 0, 0, 1, 1, 0, 2, 3 };
	for (unsigned cpu = 0; cpu < 7; cpu++)
		put_cpu(*state, cpu, midrs[cpu]);
	put(*state, "proc/device-tree/model", "Test board");
	put(*state, "proc/sys/kernel/arch", "aarch64\n");

	const struct machine *m = read_board(*state);
	for (unsigned cpu = 0; cpu < 7; cpu++)
		assert_int_equal(m->cpus[cpu].cluster, clusters[cpu]);
	assert_int_equal(m->cluster_count, 4);
	assert_string_equal(m->clusters[0].id, "ARMv8_Cortex_A53");
	assert_string_equal(m->clusters[0].core_name, "Cortex-A53");
	assert_int_equal(m->clusters[1].cpuid, 0x41d07);
	assert_string_equal(m->clusters[2].id, "ARMv9_Neoverse_V2");
	assert_string_equal(m->clusters[3].id, "Other");
	assert_string_equal(m->clusters[3].core_name, "Unknown (0x61022)");
	assert_int_equal(m->cpuid, 0x61022);
	assert_string_equal(m->name, "Test board");
	assert_int_equal(m->architecture, KERNEL_ARM64);
}

static void ids_are_arms_and_former_ones_are_remembered(void **state)
{
	static const char *const cores[][3] = {
		{ "0x410fd460", "ARMv8_Cortex_A510", "ARMv9_Cortex_A510" },
		{ "0x410fd470", "ARMv8_Cortex_A710", "ARMv9_Cortex_A710" },
		{ "0x410fd480", "ARMv8_Cortex_X2", "ARMv9_Cortex_X2" },
		{ "0x410fd490", "ARMv8_Neoverse_N2", "ARMv9_Neoverse_N2" },
		{ "0x410fc0d1", "ARMv7_Cortex_A12", "ARMv7_Cortex_A17" },
		{ "0x410fd880", "ARMv9_Cortex_A520AE", "Other" },
		{ "0x410fd890", "ARMv9_Cortex_A720AE", "none" },
		{ "0x410fd830", "ARMv9_Neoverse_V3AE", "none" },
		{ "0x51df804e", "ARMv8_Kryo_4x0_Gold", "none" },
		{ "0x410fd4d0", "ARMv9_Cortex_A715", "none" },
	};
	for (unsigned cpu = 0; cpu < ARRAY_SIZE(cores); cpu++)
		put_cpu(*state, cpu, cores[cpu][0]);

	const struct machine *m = read_board(*state);
	assert_int_equal(m->cluster_count, ARRAY_SIZE(cores));
	for (unsigned i = 0; i < m->cluster_count; i++) {
		assert_string_equal(m->clusters[i].id, cores[i][1]);
		assert_string_equal(machine_alias(m, i) ? machine_alias(m, i) : "none",
				    cores[i][2]);
	}
}

static void a_32_bit_kernel_is_read_from_cpuinfo(void **state)
{
	put_cpu(*state, 0, NULL);
	put_cpu(*state, 1, NULL);
	put(*state, "proc/cpuinfo",
	    "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 7\nCPU variant\t: 0x0\n"
	    "CPU part\t: 0xc07\nCPU revision\t: 5\n\n"
	    "processor\t: 1\nCPU implementer\t: 0x41\nCPU variant\t: 0x2\nCPU part\t: 0xc0f\n\n"
	    "processor\t: 9\nCPU part\t: 0xc09\n\nHardware\t: Some SoC\n");
	put(*state, "proc/sys/kernel/arch", "armv7l\n");
	put(*state, "proc/sys/kernel/osrelease", "4.19.7-rc1+\n");
	put(*state, "proc/sys/kernel/perf_event_paranoid", "-1\n");

	const struct machine *m = read_board(*state);
	assert_int_equal(m->cpus[0].midr, 0x410fc075);
	assert_string_equal(m->clusters[m->cpus[0].cluster].id, "ARMv7_Cortex_A7");
	assert_string_equal(m->clusters[m->cpus[1].cluster].id, "ARMv7_Cortex_A15");
	assert_string_equal(m->name, "Some SoC");
	assert_int_equal(m->architecture, KERNEL_ARM);
	assert_int_equal(m->kernel[2], 7);
	assert_true(machine_kernel_at_least(m, 4, 19) && machine_kernel_at_least(m, 3, 20));
	assert_false(machine_kernel_at_least(m, 4, 20) || machine_kernel_at_least(m, 5, 0));
	assert_int_equal(m->perf_paranoid, -1);
}

static void missing_sysfs_is_explained(void **state)
{
	struct board *b = *state;
	struct error err;
	assert_int_equal(machine_read(&b->machine, b->tree.root, &err), -ENOENT);
	assert_contains(err.text, "is sysfs mounted?");
}

static void set_bit(void *argument, unsigned cpu)
{
	*(uint64_t *)argument |= UINT64_C(1) << (cpu % 64);
}

static void cpu_lists_are_read_strictly(void **state)
{
	(void)state;
	uint64_t bits = 0;
	assert_true(machine_parse_cpu_list("\n", set_bit, &bits));
	assert_true(machine_parse_cpu_list("0-3,8\n", set_bit, &bits));
	assert_int_equal(bits, 0x10f);

	const char *const malformed[] = { "3-1", "1,", "-1", "1-", "a", "1 2", "0-4294967295" };
	for (size_t i = 0; i < sizeof(malformed) / sizeof(*malformed); i++)
		assert_false(machine_parse_cpu_list(malformed[i], set_bit, &bits));
}

static void the_timer_rate_repeats(void **state)
{
	(void)state;
	uint64_t hz = machine_timer_hz();
	assert_in_range(machine_timer_hz(), hz - hz / 100, hz + hz / 100);
#if defined(__x86_64__) || defined(__aarch64__)
	assert_in_range(hz, 1000000, 10000000000);
#endif
}

static void preemption_is_read_from_the_version_and_the_boot_line(void **state)
{
	static const struct {
		const char *version;
		const char *boot_line;
		bool preempts;
	} cases[] = {
		{ "#1 SMP Tue\n", "quiet\n", false },
		{ "#1 SMP PREEMPT Tue\n", "preempt=none\n", true },
		{ "#1 SMP PREEMPT_RT Tue\n", "quiet\n", true },
		{ "#1 SMP PREEMPT_DYNAMIC Tue\n", "quiet\n", true },
		{ "#1 SMP PREEMPT_DYNAMIC Tue\n", "preempt=lazy x.preempt=none\n", true },
		{ "#1 SMP PREEMPT_DYNAMIC Tue\n", "preempt=none\n", false },
		{ "#1 SMP PREEMPT_DYNAMIC Tue\n", "quiet preempt=voluntary\n", false },
	};
	struct board *b = *state;

	put_cpu(b, 0, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		put(b, "proc/sys/kernel/version", cases[i].version);
		put(b, "proc/cmdline", cases[i].boot_line);
		machine_free(&b->machine);
		assert_int_equal(read_board(b)->preempts, cases[i].preempts);
	}
}

#define board_test(name) cmocka_unit_test_setup_teardown(name, make_board, remove_board)

int main(void)
{
	const struct CMUnitTest tests[] = {
		board_test(holes_and_offline_cpus_keep_their_numbers),
		board_test(mixed_cores_form_clusters),
		board_test(ids_are_arms_and_former_ones_are_remembered),
		board_test(a_32_bit_kernel_is_read_from_cpuinfo),
		board_test(preemption_is_read_from_the_version_and_the_boot_line),
		board_test(missing_sysfs_is_explained),
		cmocka_unit_test(cpu_lists_are_read_strictly),
		cmocka_unit_test(the_timer_rate_repeats),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

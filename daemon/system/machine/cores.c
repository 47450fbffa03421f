#include "daemon/system/machine/cores.h"

#include "support/array.h"
#include "support/text.h"

#define OTHER "Other"

/* The ids are those of Arm's gatord 9.7. They follow no rule: some Armv9 cores are "ARMv8". */
static const struct core {
	uint32_t cpuid;
	const char *id;
	const char *name;
	const char *former_id;
} cores[] = {
	{ 0x41b02, "ARMv6_11mpcore", "ARM11MPCore", OTHER },
	{ 0x41b36, "ARMv6_1136", "ARM1136", OTHER },
	{ 0x41b56, "ARMv6_1156", "ARM1156", OTHER },
	{ 0x41b76, "ARMv6_1176", "ARM1176", OTHER },
	{ 0x41c05, "ARMv7_Cortex_A5", "Cortex-A5", NULL },
	{ 0x41c07, "ARMv7_Cortex_A7", "Cortex-A7", NULL },
	{ 0x41c08, "ARMv7_Cortex_A8", "Cortex-A8", NULL },
	{ 0x41c09, "ARMv7_Cortex_A9", "Cortex-A9", NULL },
	{ 0x41c0d, "ARMv7_Cortex_A12", "Cortex-A12", "ARMv7_Cortex_A17" },
	{ 0x41c0e, "ARMv7_Cortex_A17", "Cortex-A17", NULL },
	{ 0x41c0f, "ARMv7_Cortex_A15", "Cortex-A15", NULL },
	{ 0x41c14, "ARMv7R_Cortex_R4", "Cortex-R4", OTHER },
	{ 0x41c15, "ARMv7R_Cortex_R5", "Cortex-R5", OTHER },
	{ 0x41c17, "ARMv7R_Cortex_R7", "Cortex-R7", OTHER },
	{ 0x41c18, "ARMv7R_Cortex_R8", "Cortex-R8", OTHER },
	{ 0x41d01, "ARMv8_Cortex_A32", "Cortex-A32", NULL },
	{ 0x41d02, "ARMv8_Cortex_A34", "Cortex-A34", NULL },
	{ 0x41d03, "ARMv8_Cortex_A53", "Cortex-A53", NULL },
	{ 0x41d04, "ARMv8_Cortex_A35", "Cortex-A35", NULL },
	{ 0x41d05, "ARMv8_Cortex_A55", "Cortex-A55", NULL },
	{ 0x41d06, "ARMv8_Cortex_A65", "Cortex-A65", NULL },
	{ 0x41d07, "ARMv8_Cortex_A57", "Cortex-A57", NULL },
	{ 0x41d08, "ARMv8_Cortex_A72", "Cortex-A72", NULL },
	{ 0x41d09, "ARMv8_Cortex_A73", "Cortex-A73", NULL },
	{ 0x41d0a, "ARMv8_Cortex_A75", "Cortex-A75", NULL },
	{ 0x41d0b, "ARMv8_Cortex_A76", "Cortex-A76", NULL },
	{ 0x41d0c, "ARMv8_Neoverse_N1", "Neoverse-N1", NULL },
	{ 0x41d0d, "ARMv8_Cortex_A77", "Cortex-A77", NULL },
	{ 0x41d0e, "ARMv8_Cortex_A76AE", "Cortex-A76AE", NULL },
	{ 0x41d13, "ARMv8R_Cortex_R52", "Cortex-R52", OTHER },
	{ 0x41d14, "ARMv8R_Cortex_R82AE", "Cortex-R82AE", OTHER },
	{ 0x41d15, "ARMv8R_Cortex_R82", "Cortex-R82", OTHER },
	{ 0x41d16, "ARMv8R_Cortex_R52X", "Cortex-R52+", OTHER },
	{ 0x41d40, "ARMv8_Neoverse_V1", "Neoverse-V1", NULL },
	{ 0x41d41, "ARMv8_Cortex_A78", "Cortex-A78", NULL },
	{ 0x41d42, "ARMv8_Cortex_A78AE", "Cortex-A78AE", NULL },
	{ 0x41d43, "ARMv8_Cortex_A65AE", "Cortex-A65AE", NULL },
	{ 0x41d44, "ARMv8_Cortex_X1", "Cortex-X1", NULL },
	{ 0x41d46, "ARMv8_Cortex_A510", "Cortex-A510", "ARMv9_Cortex_A510" },
	{ 0x41d47, "ARMv8_Cortex_A710", "Cortex-A710", "ARMv9_Cortex_A710" },
	{ 0x41d48, "ARMv8_Cortex_X2", "Cortex-X2", "ARMv9_Cortex_X2" },
	{ 0x41d49, "ARMv8_Neoverse_N2", "Neoverse-N2", "ARMv9_Neoverse_N2" },
	{ 0x41d4a, "ARMv8_Neoverse_E1", "Neoverse-E1", NULL },
	{ 0x41d4b, "ARMv8_Cortex_A78C", "Cortex-A78C", NULL },
	{ 0x41d4c, "ARMv8_Cortex_X1C", "Cortex-X1C", NULL },
	{ 0x41d4d, "ARMv9_Cortex_A715", "Cortex-A715", NULL },
	{ 0x41d4e, "ARMv9_Cortex_X3", "Cortex-X3", NULL },
	{ 0x41d4f, "ARMv9_Neoverse_V2", "Neoverse-V2", NULL },
	{ 0x41d80, "ARMv9_Cortex_A520", "Cortex-A520", NULL },
	{ 0x41d81, "ARMv9_Cortex_A720", "Cortex-A720", NULL },
	{ 0x41d82, "ARMv9_Cortex_X4", "Cortex-X4", NULL },
	{ 0x41d83, "ARMv9_Neoverse_V3AE", "Neoverse-V3AE", OTHER },
	{ 0x41d84, "ARMv9_Neoverse_V3", "Neoverse-V3", NULL },
	{ 0x41d85, "ARMv9_Cortex_X925", "Cortex-X925", NULL },
	{ 0x41d87, "ARMv9_Cortex_A725", "Cortex-A725", NULL },
	{ 0x41d88, "ARMv9_Cortex_A520AE", "Cortex-A520AE", OTHER },
	{ 0x41d89, "ARMv9_Cortex_A720AE", "Cortex-A720AE", OTHER },
	{ 0x41d8a, "armv9_c1_nano", "C1-Nano", OTHER },
	{ 0x41d8b, "armv9_c1_pro", "C1-Pro", OTHER },
	{ 0x41d8c, "armv9_c1_ultra", "C1-Ultra", OTHER },
	{ 0x41d8e, "ARMv9_Neoverse_N3", "Neoverse-N3", NULL },
	{ 0x41d90, "armv9_c1_premium", "C1-Premium", OTHER },
	{ 0x430a0, "ARMv8_Cavium_Thunder", "ThunderX", OTHER },
	{ 0x430a1, "ARMv8_Cavium_Thunder", "ThunderX", OTHER },
	{ 0x430a2, "ARMv8_Cavium_Thunder", "ThunderX", OTHER },
	{ 0x430a3, "ARMv8_Cavium_Thunder", "ThunderX", OTHER },
	{ 0x48d40, "ARMv8_Kirin_980", "Kirin 980", OTHER },
	{ 0x4e000, "ARMv8_NVIDIA_Denver", "Nvidia-Denver", OTHER },
	{ 0x50000, "ARMv8_Ampere_eMAG", "eMAG", OTHER },
	{ 0x5100f, "ARMv7_Scorpion", "Scorpion", OTHER },
	{ 0x5102d, "ARMv7_Scorpion_MP", "ScorpionMP", OTHER },
	{ 0x51049, "ARMv7_Krait", "Krait", OTHER },
	{ 0x5104d, "ARMv7_Krait", "Krait", OTHER },
	{ 0x5106f, "ARMv7_Krait", "Krait", OTHER },
	{ 0x51201, "ARMv8_Kryo_Silver", "Kryo Silver", OTHER },
	{ 0x51205, "ARMv8_Kryo_Gold", "Kryo Gold", OTHER },
	{ 0x51211, "ARMv8_Kryo_Silver", "Kryo Silver", OTHER },
	{ 0x51800, "ARMv8_Kryo_2x0_Gold", "Kryo 260/280 Gold", OTHER },
	{ 0x51801, "ARMv8_Kryo_2x0_Silver", "Kryo 250/260/280 Silver", OTHER },
	{ 0x51802, "ARMv8_Kryo_3x0_Gold", "Kryo 360/385 Gold", OTHER },
	{ 0x51803, "ARMv8_Kryo_3x0_Silver", "Kryo 360/385 Silver", OTHER },
	{ 0x51804, "ARMv8_Kryo_4x0_Gold", "Kryo 460/485/495 Gold", OTHER },
	{ 0x51805, "ARMv8_Kryo_4x0_Silver", "Kryo 460/485/495/585 Silver", OTHER },
	{ 0x53001, "ARMv8_Exynos_M1", "Exynos-M1/M2", OTHER },
	{ 0x53002, "ARMv8_Exynos_M3", "Exynos-M3", OTHER },
	{ 0x53003, "ARMv8_Exynos_M4", "Exynos-M4", OTHER },
	{ 0x53004, "ARMv8_Exynos_M5", "Exynos-M5", OTHER },
	{ 0x6dd49, "ARMv8_Neoverse_N2", "Neoverse-N2", OTHER },
};

uint32_t cores_cpuid(uint32_t midr)
{
	return (midr >> 24) << 12 | (midr >> 4 & 0xfff);
}

static const struct core *find_core(uint32_t cpuid)
{
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		if (cpuid == cores[i].cpuid)
			return &cores[i];
	return NULL;
}

struct cluster cores_describe(uint32_t midr)
{
	if (!midr) {
#if defined(__arm__) || defined(__aarch64__)
		return (struct cluster){ .id = OTHER, .cpuid = MACHINE_UNKNOWN_CPUID };
#else
		return (struct cluster){ .id = "Perf_Hardware", .cpuid = MACHINE_UNKNOWN_CPUID };
#endif
	}

	struct cluster c = { .id = OTHER, .cpuid = cores_cpuid(midr) };
	const struct core *core = find_core(c.cpuid);
	if (!core) {
		text_format(c.core_name, sizeof(c.core_name), "Unknown (0x%x)", c.cpuid);
		return c;
	}

	text_format(c.core_name, sizeof(c.core_name), "%s", core->name);
	text_format(c.id, sizeof(c.id), "%s", core->id);
	c.former_id = core->former_id;
	return c;
}

#include "daemon/machine/cores.h"

#include <string.h>

#include "support/array.h"
#include "support/text.h"

#define ARM_LIMITED 0x41

/* A cluster's id is made of these: ARMv8 and Cortex-A53 give ARMv8_Cortex_A53. */
static const struct core {
	uint16_t part;
	uint8_t architecture;
	const char *name;
} cores[] = {
	{ 0xc05, 7, "Cortex-A5" },    { 0xc07, 7, "Cortex-A7" },   { 0xc08, 7, "Cortex-A8" },
	{ 0xc09, 7, "Cortex-A9" },    { 0xc0d, 7, "Cortex-A17" },  { 0xc0e, 7, "Cortex-A17" },
	{ 0xc0f, 7, "Cortex-A15" },   { 0xd01, 8, "Cortex-A32" },  { 0xd02, 8, "Cortex-A34" },
	{ 0xd03, 8, "Cortex-A53" },   { 0xd04, 8, "Cortex-A35" },  { 0xd05, 8, "Cortex-A55" },
	{ 0xd06, 8, "Cortex-A65" },   { 0xd07, 8, "Cortex-A57" },  { 0xd08, 8, "Cortex-A72" },
	{ 0xd09, 8, "Cortex-A73" },   { 0xd0a, 8, "Cortex-A75" },  { 0xd0b, 8, "Cortex-A76" },
	{ 0xd0c, 8, "Neoverse-N1" },  { 0xd0d, 8, "Cortex-A77" },  { 0xd0e, 8, "Cortex-A76AE" },
	{ 0xd40, 8, "Neoverse-V1" },  { 0xd41, 8, "Cortex-A78" },  { 0xd42, 8, "Cortex-A78AE" },
	{ 0xd43, 8, "Cortex-A65AE" }, { 0xd44, 8, "Cortex-X1" },   { 0xd46, 9, "Cortex-A510" },
	{ 0xd47, 9, "Cortex-A710" },  { 0xd48, 9, "Cortex-X2" },   { 0xd49, 9, "Neoverse-N2" },
	{ 0xd4a, 8, "Neoverse-E1" },  { 0xd4b, 8, "Cortex-A78C" }, { 0xd4c, 8, "Cortex-X1C" },
	{ 0xd4d, 9, "Cortex-A715" },  { 0xd4e, 9, "Cortex-X3" },   { 0xd4f, 9, "Neoverse-V2" },
	{ 0xd80, 9, "Cortex-A520" },  { 0xd81, 9, "Cortex-A720" }, { 0xd82, 9, "Cortex-X4" },
	{ 0xd84, 9, "Neoverse-V3" },  { 0xd85, 9, "Cortex-X925" }, { 0xd87, 9, "Cortex-A725" },
	{ 0xd8e, 9, "Neoverse-N3" },
};

uint32_t cores_cpuid(uint32_t midr)
{
	return (midr >> 24) << 12 | (midr >> 4 & 0xfff);
}

static const struct core *find_core(uint32_t cpuid)
{
	for (size_t i = 0; i < ARRAY_SIZE(cores); i++)
		if (cpuid == (ARM_LIMITED << 12 | (uint32_t)cores[i].part))
			return &cores[i];
	return NULL;
}

struct cluster cores_describe(uint32_t midr)
{
	if (!midr) {
#if defined(__arm__) || defined(__aarch64__)
		return (struct cluster){ .id = "Other", .cpuid = MACHINE_UNKNOWN_CPUID };
#else
		return (struct cluster){ .id = "Perf_Hardware", .cpuid = MACHINE_UNKNOWN_CPUID };
#endif
	}

	struct cluster c = { .id = "Other", .cpuid = cores_cpuid(midr) };
	const struct core *core = find_core(c.cpuid);
	if (!core) {
		text_format(c.core_name, sizeof(c.core_name), "Unknown (0x%x)", c.cpuid);
		return c;
	}

	text_format(c.core_name, sizeof(c.core_name), "%s", core->name);
	text_format(c.id, sizeof(c.id), "ARMv%u_%s", core->architecture, core->name);
	c.id[strcspn(c.id, "-")] = '_';
	return c;
}

/* cores.h: the names of Arm cores. */
#pragma once

#include <stdint.h>

#include "daemon/system/machine/machine.h"

/* The implementer and part of a MIDR, joined as the protocol's cpuid. */
uint32_t cores_cpuid(uint32_t midr);

/* The cluster that a core with this MIDR belongs to. 0 stands for a core with no Arm id. */
struct cluster cores_describe(uint32_t midr);

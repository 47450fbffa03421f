/* branches.h: where a function's calls and jumps lead, on x86-64, arm64 and Arm without Thumb. */
#pragma once

#include "daemon/system/symbols/symbols.h"
#include "support/elf/elf_file.h"

/*
 * Whether the code calls or jumps to an address, directly or through one of elf_file_slots().
 * *at_once says whether that is the first thing that it does.
 */
bool branches_reach(const struct elf_file *file, const struct map *slots,
		    const struct code_place *code, uint64_t address, bool *at_once);

/* The same for the one instruction at `from`. */
bool branch_leads_to(const struct elf_file *file, const struct map *slots, uint64_t from,
		     uint64_t address);

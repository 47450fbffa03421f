/* btf.h: where the running kernel keeps the members of its structures. */
#pragma once

#include <stdint.h>

#include "support/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

/* The offset in bytes of a direct member that is no bit field. -ENOENT if there is none. */
int btf_member_offset(const char *path, const char *structure, const char *member, uint32_t *offset,
		      struct error *err);

/* build_id.h: the build ids of the running kernel and its modules. */
#pragma once

#include "support/buffer.h"

#define KERNEL_NOTES "/sys/kernel/notes"

/* Appends the id from a file of ELF notes, if it has one. */
int build_id_read(const char *path, struct buffer *id, struct error *err);

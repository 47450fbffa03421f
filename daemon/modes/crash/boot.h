/* boot.h: what tells one boot and one kernel build from another, and the boot's clocks. */
#pragma once

#include <stdint.h>

#include "support/error.h"

struct boot {
	char id[40];
	char build[320]; /* for people too: the release, the version and the build id */
	/* How far each is ahead of the captures' clock. The sum may wrap. */
	uint64_t realtime_ns;
	uint64_t boottime_ns;
	uint64_t monotonic_ns;
};

/* The present one. */
int boot_read(struct boot *b, struct error *err);

/* Saving waits for the disk. Loading gives -ENOENT if the folder has none. */
int boot_save(const struct boot *b, const char *dir, struct error *err);
int boot_load(struct boot *b, const char *dir, struct error *err);

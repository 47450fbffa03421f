/* recording.h: sets the reserved instance recording, and notes what the next boot will need. */
#pragma once

#include "daemon/modes/common/kernel_inventory.h"
#include "daemon/modes/crash/boot.h"
#include "daemon/modes/crash/plan.h"
#include "daemon/modes/crash/reserved.h"

#define RECORDING_NOTES "notes"

/* All zero is closed. */
struct recording {
	struct kernel_inventory kernel;
	struct notes notes;
	struct crash_plan plan;
};

/* Resolves --crash-counters, and touches nothing. Call recording_close() either way. */
int recording_open(struct recording *r, const struct daemon *d, const struct reserved *reserved,
		   struct error *err);

/* Empties the instance and switches the events on. The boot and the notes are saved in dir. */
int recording_start(struct recording *r, const struct reserved *reserved, const struct boot *boot,
		    const char *dir, struct error *err);

/* The kernel goes on recording. */
void recording_close(struct recording *r);

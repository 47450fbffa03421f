/* mount.h: finding and mounting tracefs, and writing to its top-level control files. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "support/error.h"

/* Every instance is named gavial-PID-N, and every probe is in the group gavial_PID. */
#define INSTANCE_PREFIX "gavial-"
#define PROBE_GROUP_PREFIX "gavial_"

#define MOUNT_USUAL_DIR "/sys/kernel/tracing"
#define MOUNT_COMMAND "mount -t tracefs nodev " MOUNT_USUAL_DIR

/*
 * Finds a mount point, writable if possible. Else err gives cause and cure: -EACCES if the one in
 * dir may not be entered, -ENOENT if it is not mounted, -ENODEV if it cannot be, and -EPERM if
 * lockdown has left it empty.
 */
int mount_find(char dir[PATH_MAX], struct error *err);

/* Mounts tracefs in a new mount namespace. The process must have one thread. */
int mount_privately(struct error *err);

/* Whether kernel lockdown forbids the use of tracefs, even to root. */
bool mount_is_locked_down(void);

/* Adds the likely cause and cure to a message about a refusal, and returns -EACCES; else rc. */
int mount_explain(int rc, struct error *err);

/* Appends one line to a control file such as kprobe_events. Returns 0 or a negative errno. */
int mount_append(const char *dir, const char *file, const char *line);

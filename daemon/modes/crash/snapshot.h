/* snapshot.h: evaluates what an earlier boot left, as a capture in the folder of --snapshots. */
#pragma once

#include "daemon/modes/common/daemon.h"
#include "daemon/modes/crash/remains.h"

/* The remains must have records. Returns 0 once the snapshot is on the disk. Call it once. */
int crash_snapshot_write(const struct daemon *d, struct remains *remains, struct error *err);

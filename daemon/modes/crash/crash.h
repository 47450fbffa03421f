/* crash.h: --crash-instance, records that outlive a crash (docs/after-a-crash.md). */
#pragma once

#include "daemon/modes/common/daemon.h"

/*
 * Makes a snapshot of what an earlier boot left, and has the kernel record for as long as `serve`
 * runs. Returns an exit status, in its own child too.
 */
int crash_record_during(const struct daemon *d, int (*serve)(const struct daemon *d));

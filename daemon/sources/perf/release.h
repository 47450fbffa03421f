/*
 * release.h: closing many tracepoints without the wait. The kernel lets a grace period pass for the
 * last descriptor of each, about 60 ms, and holds one lock meanwhile, so threads would not help.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Closes the descriptors, but for negative ones. A child process holds them, and nothing else, for
 * as long as the kernel takes. False if there can be no child, and they are still open.
 */
bool perf_release_in_background(int *fds, size_t count);

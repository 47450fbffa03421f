/* pressure.h: trades time resolution for room when the destination is slow. */
#pragma once

#include <stdint.h>

/*
 * The width for engine_coarsen(), given how full the outbox is and the last width returned (0 at
 * first). It grows as the outbox fills, up to BINS_HOLD_NS, and is 0 again once that has emptied.
 */
uint64_t pressure_width_ns(unsigned percent_full, uint64_t resolution_ns, uint64_t last_width_ns);

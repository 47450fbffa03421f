#include "daemon/output/pressure.h"

#include "events/engine/engine.h"
#include "support/clock.h"

#define RELAXED_PERCENT 20
#define WIDEN_PERCENT 50
#define HOLD_PERCENT 90
#define PERCENT_PER_STEP 8
#define STEP_FACTOR 4

uint64_t pressure_width_ns(unsigned percent_full, uint64_t resolution_ns, uint64_t last_width_ns)
{
	if (percent_full >= HOLD_PERCENT)
		return BINS_HOLD_NS;
	if (percent_full < (last_width_ns ? RELAXED_PERCENT : WIDEN_PERCENT))
		return 0;

	/* Whole multiples of the resolution keep the bins on one grid. */
	uint64_t width_ns = resolution_ns ? resolution_ns : NS_PER_MS / STEP_FACTOR;
	unsigned steps = percent_full < WIDEN_PERCENT
				 ? 1
				 : 1 + (percent_full - WIDEN_PERCENT) / PERCENT_PER_STEP;
	while ((steps || width_ns < NS_PER_MS) && width_ns < BINS_HOLD_NS / STEP_FACTOR) {
		width_ns *= STEP_FACTOR;
		steps -= steps > 0;
	}
	return width_ns;
}

#include "daemon/sources/pmu/turns.h"

/* The clocks of two CPUs may differ by this. Turns last a millisecond or more. */
#define SLACK_NS 10000

struct makeup turns_update(struct turns *t, struct turn_times now, bool is_last)
{
	uint64_t waited_ns = now.wanted_ns > now.counted_ns ? now.wanted_ns - now.counted_ns : 0;
	uint64_t gained_ns = now.counted_ns - t->counted_ns;
	t->counted_ns = now.counted_ns;

	/* The times of a child that is exiting can be missing from one reading. */
	bool seems_to_wait = waited_ns > SLACK_NS;
	t->has_waited |= seems_to_wait && (t->seemed_to_wait || is_last);
	t->seemed_to_wait = seems_to_wait;

	/* With no turn since the last reading there is no rate to go by, until the next turn. */
	if (!t->has_waited || waited_ns <= t->made_up_ns || !now.counted_ns ||
	    (!gained_ns && !is_last))
		return (struct makeup){ 0 };

	double owed_ns = (double)(waited_ns - t->made_up_ns);
	t->made_up_ns = waited_ns;
	if (gained_ns)
		return (struct makeup){ .of_gain = owed_ns / (double)gained_ns };
	return (struct makeup){ .of_total = owed_ns / (double)now.counted_ns };
}

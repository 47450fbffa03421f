/* turns.h: makes up for the time in which an event had to wait for its turn on the PMU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Since the start. */
struct turn_times {
	uint64_t wanted_ns;  /* for which the event should have counted */
	uint64_t counted_ns; /* for which it did */
};

/* All zero is the start. */
struct turns {
	uint64_t counted_ns;
	uint64_t made_up_ns; /* of the time that it waited */
	bool seemed_to_wait;
	bool has_waited; /* its counts are estimates */
};

/* What to add to a count: these multiples of its gain since the last reading, and of its total. */
struct makeup {
	double of_gain;
	double of_total;
};

struct makeup turns_update(struct turns *t, struct turn_times now, bool is_last);

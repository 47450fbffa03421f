/* deadlines.h: when high-resolution timers were due, on the capture's clock. All zero is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"
#include "support/map.h"

/* The last two are on the timer's own clock. */
struct armed_timer {
	uint64_t armed_ns;
	int64_t earliest;
	int64_t latest;
};

struct deadlines {
	struct map places; /* from a timer's address to its index */
	ARRAY(struct armed_timer) timers;
};

/* One CPU's run through the timers that are due, for which the kernel reads its clock once. */
struct timer_pass {
	bool is_open; /* clear it when an interrupt begins or ends */
	int64_t now;
	uint64_t time_ns;
};

struct deadline {
	uint64_t due_ns;
	uint64_t slack_ns; /* how long before that it might have fired */
};

/* False if memory ran out. */
bool deadlines_arm(struct deadlines *d, uint64_t address, struct armed_timer timer);

/* `now` is the kernel's reading of the timer's clock. False if its arming was not seen. */
bool deadlines_expire(struct deadlines *d, struct timer_pass *pass, uint64_t address, int64_t now,
		      uint64_t time_ns, struct deadline *out);

void deadlines_forget(struct deadlines *d);
void deadlines_free(struct deadlines *d);

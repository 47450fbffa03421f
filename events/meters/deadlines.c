#include "events/meters/deadlines.h"

#include <stdlib.h>

#include "support/clock.h"

/* Cancelling is not traced, as that would add a record to every expiry. So addresses pile up. */
#define MAX_TIMERS 32768

#define NOT_ARMED UINT64_MAX

bool deadlines_arm(struct deadlines *d, uint64_t address, struct armed_timer timer)
{
	const uint64_t *place = map_find(&d->places, address);
	if (place) {
		d->timers.items[*place] = timer;
		return true;
	}
	if (d->timers.count == MAX_TIMERS)
		deadlines_forget(d);
	return array_push(&d->timers, timer) && map_put(&d->places, address, d->timers.count - 1);
}

static uint64_t excess(int64_t value, int64_t over)
{
	return value > over ? (uint64_t)value - (uint64_t)over : 0;
}

static uint64_t least(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* A reading that has moved on by about the time that has passed is a new one of the same clock. */
static bool is_read_again(const struct timer_pass *pass, int64_t now, uint64_t time_ns)
{
	return now > pass->now && excess(now, pass->now) < time_ns - pass->time_ns + NS_PER_S;
}

bool deadlines_expire(struct deadlines *d, struct timer_pass *pass, uint64_t address, int64_t now,
		      uint64_t time_ns, struct deadline *out)
{
	if (!pass->is_open || is_read_again(pass, now, time_ns))
		pass->time_ns = time_ns;
	pass->is_open = true;
	pass->now = now;

	const uint64_t *place = map_find(&d->places, address);
	struct armed_timer *timer = place ? &d->timers.items[*place] : NULL;
	if (!timer || timer->armed_ns > time_ns)
		return false;

	/* One that was set for the past is late only from when it was set. */
	uint64_t read_ns = pass->time_ns > timer->armed_ns ? pass->time_ns : timer->armed_ns;
	uint64_t armed_for_ns = read_ns - timer->armed_ns;
	uint64_t late_ns = least(excess(now, timer->latest), armed_for_ns);
	out->due_ns = read_ns - late_ns;
	out->slack_ns = least(excess(now, timer->earliest), armed_for_ns);
	out->slack_ns -= least(late_ns, out->slack_ns);
	timer->armed_ns = NOT_ARMED;
	return true;
}

void deadlines_forget(struct deadlines *d)
{
	map_clear(&d->places);
	d->timers.count = 0;
}

void deadlines_free(struct deadlines *d)
{
	map_free(&d->places);
	free(d->timers.items);
}

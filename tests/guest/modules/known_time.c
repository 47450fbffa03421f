/*
 * known_time.c: writing a number to either parameter does that many units of known_work().
 *
 * `span` does them between the two vendor tracepoints, with interrupts off. `tasklet` does them in
 * a tasklet, which after a millisecond is interrupted by a timer that does 4 more.
 */
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/module.h>

#include "known_work.h"
#include "vendor_events.h"

static struct hrtimer timer;
static long units;

static enum hrtimer_restart interrupt(struct hrtimer *unused)
{
	known_work(4);
	return HRTIMER_NORESTART;
}

static void interrupted_work(struct tasklet_struct *unused)
{
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer.function = interrupt;
	hrtimer_start(&timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED_HARD);
	known_work(units);
	hrtimer_cancel(&timer);
}

static DECLARE_TASKLET(tasklet, interrupted_work);

static int set_tasklet(const char *text, const struct kernel_param *parameter)
{
	if (kstrtol(text, 10, &units))
		return -EINVAL;
	tasklet_hi_schedule(&tasklet);
	tasklet_kill(&tasklet);
	return 0;
}

static int set_span(const char *text, const struct kernel_param *parameter)
{
	if (kstrtol(text, 10, &units))
		return -EINVAL;
	local_irq_disable();
	trace_mce_thermal_throttle_hot(0);
	known_work(units);
	trace_mce_thermal_throttle_cold(0);
	local_irq_enable();
	return 0;
}

module_param_call(tasklet, set_tasklet, NULL, NULL, 0200);
module_param_call(span, set_span, NULL, NULL, 0200);

MODULE_DESCRIPTION("Work of a known length for Gavial's tests");
MODULE_LICENSE("Dual MIT/GPL");

/*
 * long_irq.c: a write of N to either parameter sleeps until an interrupt wakes the writer, and then
 * keeps the writer's CPU for N milliseconds more: `hard` in a timer's interrupt, `soft` in a
 * tasklet.
 */
#include <linux/completion.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/module.h>

static DECLARE_COMPLETION(woken);
static struct hrtimer timer;
static unsigned int milliseconds;
static bool in_tasklet;

static void wake_and_hold(struct tasklet_struct *unused)
{
	ktime_t until;

	complete(&woken);
	until = ktime_add_ms(ktime_get(), milliseconds);
	while (ktime_before(ktime_get(), until))
		cpu_relax();
}

static DECLARE_TASKLET(tasklet, wake_and_hold);

static enum hrtimer_restart interrupt(struct hrtimer *unused)
{
	if (in_tasklet)
		tasklet_hi_schedule(&tasklet);
	else
		wake_and_hold(NULL);
	return HRTIMER_NORESTART;
}

static int set(const char *text, const struct kernel_param *parameter)
{
	if (kstrtouint(text, 10, &milliseconds))
		return -EINVAL;
	in_tasklet = parameter->arg;
	hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer.function = interrupt;
	hrtimer_start(&timer, 200 * NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED_HARD);
	wait_for_completion(&woken);
	hrtimer_cancel(&timer);
	tasklet_kill(&tasklet);
	return 0;
}

module_param_call(hard, set, NULL, NULL, 0200);
module_param_call(soft, set, NULL, &tasklet, 0200);

MODULE_DESCRIPTION("Long interrupts for Gavial's tests");
MODULE_LICENSE("Dual MIT/GPL");

/* vendor_events.c: writing a count to the parameter `hot` or `cold` fires that tracepoint. */
#include <linux/module.h>

#define CREATE_TRACE_POINTS
#include "vendor_events.h"

EXPORT_TRACEPOINT_SYMBOL_GPL(mce_thermal_throttle_hot);
EXPORT_TRACEPOINT_SYMBOL_GPL(mce_thermal_throttle_cold);

static int fire(const char *text, void (*tracepoint)(u64 count))
{
	u64 count;

	if (kstrtou64(text, 0, &count))
		return -EINVAL;
	tracepoint(count);
	return 0;
}

static int set_hot(const char *text, const struct kernel_param *parameter)
{
	return fire(text, trace_mce_thermal_throttle_hot);
}

static int set_cold(const char *text, const struct kernel_param *parameter)
{
	return fire(text, trace_mce_thermal_throttle_cold);
}

module_param_call(hot, set_hot, NULL, NULL, 0200);
module_param_call(cold, set_cold, NULL, NULL, 0200);

MODULE_DESCRIPTION("Vendor tracepoints for Gavial's tests");
MODULE_LICENSE("Dual MIT/GPL");

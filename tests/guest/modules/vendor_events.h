/* vendor_events.h: tracepoints of the kind that a board vendor's driver adds. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM vendor

#if !defined(VENDOR_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define VENDOR_EVENTS_H

#include <linux/tracepoint.h>

/* clang-format off */
DECLARE_EVENT_CLASS(throttle,
	TP_PROTO(u64 count),
	TP_ARGS(count),
	TP_STRUCT__entry(
		__field(u64, throttle_count)
	),
	TP_fast_assign(
		__entry->throttle_count = count;
	),
	TP_printk("throttle_count=%llu", __entry->throttle_count)
);
/* clang-format on */

DEFINE_EVENT(throttle, mce_thermal_throttle_hot, TP_PROTO(u64 count), TP_ARGS(count));
DEFINE_EVENT(throttle, mce_thermal_throttle_cold, TP_PROTO(u64 count), TP_ARGS(count));

#endif

#undef TRACE_INCLUDE_PATH
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE vendor_events
#include <trace/define_trace.h>

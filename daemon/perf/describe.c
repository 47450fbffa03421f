#include "daemon/perf/describe.h"

#include <stdlib.h>

#include "daemon/perf/summary.h"
#include "protocol/attrs.h"

/* The size that Arm's gatord sends, whatever the kernel headers that we were built with. */
#define WIRE_ATTR_BYTES 144

static void write_attr(struct buffer *frame, const struct perf_request *request, uint32_t key)
{
	union {
		uint8_t bytes[WIRE_ATTR_BYTES];
		struct perf_event_attr attr;
	} padded = { { 0 } };

	memcpy(&padded, &request->attr, sizeof(request->attr));
	padded.attr.size = WIRE_ATTR_BYTES;
	padded.attr.disabled = !request->leader;
	attrs_write_attr(frame, &padded, key);
}

static bool has_format(const struct perf_plan *plan, size_t before, const struct format *format)
{
	for (size_t i = 0; i < before; i++)
		if (plan->purposes[i].format == format)
			return true;
	return false;
}

/* Arm's gatord sends these formats whether or not it uses them, so a host may count on them. */
static void write_usual_format(struct buffer *frame, const struct source_env *env,
			       const struct perf_plan *plan, const char *tracepoint)
{
	const struct format *format;

	if (formats_find(tracing_formats(env->tracing), tracepoint, &format, NULL) == 0 &&
	    !has_format(plan, plan->count, format))
		attrs_write_text(frame, ATTRS_FORMAT, format->text);
}

void describe_events(const struct source_env *env, const struct perf_plan *plan)
{
	struct buffer frame = { 0 };

	attrs_begin(&frame);
	for (size_t i = 0; i < plan->count; i++) {
		const struct format *format = plan->purposes[i].format;
		if (format && !has_format(plan, i, format))
			attrs_write_text(&frame, ATTRS_FORMAT, format->text);
	}
	if (plan->has_scheduler) {
		write_usual_format(&frame, env, plan, "sched/sched_switch");
		write_usual_format(&frame, env, plan, "power/cpu_frequency");
	}
	for (size_t i = 0; i < plan->count; i++)
		if (plan->purposes[i].key)
			write_attr(&frame, &plan->requests[i], plan->purposes[i].key);
	attrs_write_keys(&frame, NULL, 0);
	perf_send(env, &frame);
}

static void write_keys(struct buffer *frame, const struct perf_plan *plan,
		       const struct perf_set *set, unsigned cpu)
{
	size_t count;
	const struct perf_descriptor *open = perf_set_descriptors(set, cpu, &count);
	ARRAY(struct attrs_key) keys = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct attrs_key key = { open[i].id, plan->purposes[open[i].request].key };
		if (key.key && !array_push(&keys, key))
			frame->failed = true;
	}
	attrs_write_keys(frame, keys.items, keys.count);
	free(keys.items);
}

void describe_cpu_online(const struct source_env *env, const struct perf_plan *plan,
			 const struct perf_set *set, unsigned cpu, uint64_t time_ns)
{
	struct buffer frame = { 0 };

	summary_send_core(env, cpu);
	attrs_begin(&frame);
	if (set)
		write_keys(&frame, plan, set, cpu);
	attrs_write_cpu(&frame, perf_since_origin(env, time_ns), cpu, true);
	perf_send(env, &frame);
}

void describe_cpu_offline(const struct source_env *env, unsigned cpu, uint64_t time_ns)
{
	struct buffer frame = { 0 };

	attrs_begin(&frame);
	attrs_write_cpu(&frame, perf_since_origin(env, time_ns), cpu, false);
	perf_send(env, &frame);
}

#include "daemon/sources/perf/describe.h"

#include <stdlib.h>

typedef ARRAY(const struct format *) format_set;

static bool add_format(format_set *formats, const struct format *format)
{
	for (size_t i = 0; i < formats->count; i++)
		if (formats->items[i] == format)
			return true;
	return !format || array_push(formats, format);
}

void describe_events(const struct source_env *env, const struct perf_plan *plan)
{
	/* Arm's gatord sends these formats whether or not it uses them, so a host may count on
	 * them. */
	static const char *const usual[] = { "sched/sched_switch", "power/cpu_frequency" };
	ARRAY(struct raw_perf_event) events = { 0 };
	format_set formats = { 0 };
	bool whole = true;

	for (size_t i = 0; whole && i < plan->count; i++) {
		struct raw_perf_event event = { &plan->requests[i].attr, plan->purposes[i].key,
						plan->requests[i].leader != NULL };
		whole = array_push(&events, event) &&
			add_format(&formats, plan->purposes[i].format);
	}
	for (size_t i = 0; plan->has_scheduler && i < ARRAY_SIZE(usual); i++) {
		const struct format *format;
		if (formats_find(tracing_formats(env->tracing), usual[i], &format, NULL) == 0)
			whole &= add_format(&formats, format);
	}

	struct raw_perf_events all = { events.items, events.count, formats.items, formats.count };
	source_env_described(env, raw_call(env->raw, perf_events, &all) && whole);
	free(events.items);
	free(formats.items);
}

void describe_cpu(const struct source_env *env, const struct perf_plan *plan,
		  const struct perf_set *set, struct raw_cpu cpu)
{
	size_t count = 0;
	const struct perf_descriptor *open =
		set && cpu.online ? perf_set_descriptors(set, cpu.cpu, &count) : NULL;
	ARRAY(struct raw_perf_id) ids = { 0 };
	bool whole = true;

	for (size_t i = 0; whole && i < count; i++) {
		struct raw_perf_id id = { open[i].id, plan->purposes[open[i].request].key };
		whole = !id.key || array_push(&ids, id);
	}
	cpu.ids = ids.items;
	cpu.id_count = ids.count;
	source_env_described(env, raw_call(env->raw, cpu, &cpu) && whole);
	free(ids.items);
}

static void describe_task(void *argument, const struct proc_task *task)
{
	const struct source_env *env = argument;
	source_env_described(env, raw_call(env->raw, task, task));
}

void describe_tasks(const struct source_env *env, const struct perf_plan *plan)
{
	tasks_visit(env->scope, plan->has_addresses, describe_task, (void *)env);
	describe_task((void *)env, NULL);
}

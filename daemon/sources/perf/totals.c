#include "daemon/sources/perf/totals.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support/text.h"

struct perf_totals {
	const struct source_env *env;
	const struct perf_plan *plan;
	uint32_t *series;    /* for each request */
	uint64_t *submitted; /* for each CPU, a total for each request */
	uint64_t *next_ns;   /* for each CPU */
};

static int add_series(struct perf_totals *t, struct error *err)
{
	const struct purpose *purposes = t->plan->purposes;
	int rc = 0;

	for (size_t i = 0; i < t->plan->count && rc == 0; i++) {
		const struct selected *selected = purposes[i].totalled;
		/* A counter has a request for each kind of PMU in its cluster, side by side. */
		if (selected && i && selected == purposes[i - 1].totalled)
			t->series[i] = t->series[i - 1];
		else if (selected)
			rc = engine_add_direct(t->env->engine, selected->counter, false,
					       &t->series[i], err);
	}
	return rc;
}

int perf_totals_open(struct perf_totals **out, const struct source_env *env,
		     const struct perf_plan *plan, struct error *err)
{
	bool any = false;

	*out = NULL;
	for (size_t i = 0; i < plan->count; i++)
		any |= plan->requests[i].counted;
	if (!any)
		return 0;

	struct perf_totals *t = malloc(sizeof(*t));
	if (!t)
		return error_no_memory(err);
	*t = (struct perf_totals){
		.env = env,
		.plan = plan,
		.series = calloc(plan->count, sizeof(*t->series)),
		.submitted = calloc(plan->count * env->machine->cpu_count, sizeof(*t->submitted)),
		.next_ns = calloc(env->machine->cpu_count, sizeof(*t->next_ns)),
	};
	int rc =
		t->series && t->submitted && t->next_ns ? add_series(t, err) : error_no_memory(err);
	if (rc < 0)
		perf_totals_close(t);
	else
		*out = t;
	return rc;
}

void perf_totals_close(struct perf_totals *t)
{
	if (!t)
		return;
	free(t->series);
	free(t->submitted);
	free(t->next_ns);
	free(t);
}

void perf_totals_update(struct perf_totals *t, struct perf_set *set, unsigned cpu, bool now)
{
	uint64_t time_ns = clock_now_ns();

	if (!t->env->machine->cpus[cpu].present || (!now && time_ns < t->next_ns[cpu]))
		return;
	t->next_ns[cpu] = source_env_next_reading_ns(t->env, time_ns, TOTALS_INTERVAL_NS);

	const uint64_t *totals = perf_set_read(set, cpu);
	uint64_t *submitted = t->submitted + cpu * t->plan->count;
	for (size_t i = 0; i < t->plan->count; i++) {
		const struct perf_request *request = &t->plan->requests[i];
		if (!request->counted || (request->cpus && !request->cpus[cpu]))
			continue;
		engine_submit(t->env->engine, t->series[i], cpu, time_ns,
			      (int64_t)(totals[i] - submitted[i]));
		submitted[i] = totals[i];
	}
}

static bool has_counted(const struct perf_totals *t, size_t request)
{
	for (unsigned cpu = 0; cpu < t->env->machine->cpu_count; cpu++)
		if (t->submitted[cpu * t->plan->count + request])
			return true;
	return false;
}

void perf_totals_report_silent(const struct perf_totals *t)
{
	for (size_t i = 0; i < t->plan->count; i++) {
		const struct purpose *purpose = &t->plan->purposes[i];
		if (!purpose->pmu || has_counted(t, i))
			continue;

		uint64_t event = purpose->totalled->event;
		enum pmu_support support = pmu_supports(purpose->pmu, t->env->machine, event);
		if (support == PMU_HAS_EVENT)
			continue;

		bool lacks = support == PMU_LACKS_EVENT;
		char text[400];
		text_format(text, sizeof(text), "%s counted nothing: %s event 0x%02" PRIx64 "; %s",
			    purpose->totalled->counter->id,
			    lacks ? "the PMU lacks" : "the kernel cannot say whether the PMU has",
			    event,
			    lacks ? "gatord --print counters lists those that it has"
				  : "see the core's manual");
		engine_notice_now(t->env->engine, lacks ? NOTICE_HIDDEN : NOTICE_REMARK, NO_CPU, 0,
				  text);
	}
}

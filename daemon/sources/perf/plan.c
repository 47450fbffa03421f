#include "daemon/sources/perf/plan.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/sources/perf/counters.h"
#include "protocol/wire.h"
#include "support/clock.h"

#define SCHED_SWITCH "sched/sched_switch"

/* The general registers, from which the host finds the caller of a function with no frame. */
static const uint64_t user_registers[] = {
	[KERNEL_OTHER] = 0,
	[KERNEL_ARM] = (UINT64_C(1) << 16) - 1,
	[KERNEL_ARM64] = (UINT64_C(1) << 33) - 1,
};

/* Task records, context switches and the clock. */
#define SKELETON_REQUESTS 3

/* A kernel with Arm's annotation patch has these. */
static const char *const annotation_tracepoints[] = {
	"gator/gator_counter",
	"gator/gator_bookmark",
	"gator/gator_text",
};

struct planner {
	struct perf_plan *plan;
	const struct source_env *env;
	enum perf_access access;
};

static bool forwards_records(const struct source_env *env)
{
	return env->raw && !env->raw->names_only;
}

static bool wants_scheduler(const struct source_env *env)
{
	return forwards_records(env) && env->settings->scheduler_trace;
}

/* The group needs the fields of sched_switch; NULL, with the reason in err, if there is none. */
static const struct format *group_format(const struct source_env *env, enum perf_access access,
					 struct error *err)
{
	const struct format *format;

	if (access < PERF_ACCESS_FIELDS) {
		(void)perf_access_explain(env->machine, PERF_ACCESS_FIELDS, err);
		return NULL;
	}
	if (formats_find(tracing_formats(env->tracing), SCHED_SWITCH, &format, err) < 0)
		return NULL;
	return format;
}

static bool is_forwarded(const struct source_env *env, const struct counter *counter)
{
	return forwards_records(env) && env->settings->forward_raw &&
	       counter->source == COUNTER_TRACE && counter->tracepoint &&
	       tracing_is_forwardable(counter);
}

static bool is_totalled(enum perf_counter_kind kind)
{
	return kind == PERF_COUNTER_HITS || kind == PERF_COUNTER_CYCLES ||
	       kind == PERF_COUNTER_SLOT || kind == PERF_COUNTER_SOFTWARE;
}

/* A count that is read at switches could not be cut at a range's ends, nor outlive the switches. */
static bool joins_group(const struct source_env *env, enum perf_counter_kind kind)
{
	return is_totalled(kind) && kind != PERF_COUNTER_SOFTWARE && !env->keeps_history;
}

static bool is_sampled(const struct source_env *env, const struct selected *selected)
{
	return selected->count && forwards_records(env) &&
	       is_totalled(perf_counter_named(env->machine, selected->counter->id).kind);
}

bool perf_plan_carries(const struct source_env *env, enum perf_access access,
		       const struct selected *selected)
{
	if (is_forwarded(env, selected->counter) || is_sampled(env, selected))
		return true;
	return joins_group(env, perf_counter_named(env->machine, selected->counter->id).kind) &&
	       wants_scheduler(env) && env->scope->system_wide && group_format(env, access, NULL);
}

static bool excludes_kernel(const struct planner *p)
{
	return p->env->settings->exclude_kernel || p->access < PERF_ACCESS_KERNEL;
}

static struct perf_request *add(struct planner *p, const char *name, struct perf_event_attr attr,
				struct purpose purpose)
{
	const struct scope *scope = p->env->scope;
	struct perf_plan *plan = p->plan;

	attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_TIME;
	attr.sample_type |= scope->system_wide ? 0 : PERF_SAMPLE_TID;
	attr.read_format =
		PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID;
	attr.pinned = 1;
	attr.sample_id_all = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)(p->env->ring_bytes / 4);
	attr.inherit = !scope->system_wide && scope->inherit;
	attr.inherit_stat = attr.inherit;
	attr.exclude_callchain_kernel = excludes_kernel(p);

	plan->purposes[plan->count] = purpose;
	plan->requests[plan->count] = (struct perf_request){
		.attr = attr, .name = name, .optional = true, .counted = purpose.totalled
	};
	return &plan->requests[plan->count++];
}

/* Arm's PMU driver refuses exclude_idle. */
static void apply_exclusion(const struct planner *p, struct perf_event_attr *attr)
{
	attr->exclude_kernel = excludes_kernel(p);
	attr->exclude_hv = attr->exclude_kernel;
	attr->exclude_idle = attr->exclude_kernel && attr->type == PERF_TYPE_SOFTWARE;
}

static void join_group(struct planner *p, struct perf_request *request)
{
	if (!p->plan->leader)
		return;
	request->leader = p->plan->leader;
	request->attr.pinned = 0;
	request->attr.read_format |= PERF_FORMAT_GROUP;
	request->attr.sample_type |= PERF_SAMPLE_READ;
	/* A counter would vanish silently along with its leader. */
	if (request->counted)
		p->plan->leader->optional = false;
}

static void record_stacks(struct planner *p, struct perf_event_attr *attr)
{
	attr->sample_regs_user = user_registers[p->env->machine->architecture];
	attr->sample_type |=
		PERF_SAMPLE_CALLCHAIN | (attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0);
	p->plan->has_addresses = true;
}

/* Before Linux 6.12 an inherited event cannot put its count in a sample; the period stands in. */
static void record_samples(struct planner *p, struct perf_event_attr *attr, uint64_t period)
{
	attr->sample_period = period;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	attr->sample_type |= p->env->scope->system_wide ? PERF_SAMPLE_READ : PERF_SAMPLE_PERIOD;
	if (p->env->settings->call_stacks)
		record_stacks(p, attr);
	p->plan->has_addresses = true;
}

/* Headers older than Linux 5.12 have no name for this flag, but the running kernel may be newer. */
static void record_build_ids(struct perf_event_attr *attr)
{
	char *place =
		(char *)attr + offsetof(struct perf_event_attr, read_format) + sizeof(uint64_t);
	struct {
		uint64_t earlier : 34, build_id : 1, later : 29;
	} flags;

	memcpy(&flags, place, sizeof(flags));
	flags.build_id = 1;
	memcpy(place, &flags, sizeof(flags));
}

static void record_tasks(const struct planner *p, struct perf_event_attr *attr, bool with_maps)
{
	attr->comm = 1;
	attr->comm_exec = 1;
	attr->task = 1;
	attr->mmap = with_maps;
	attr->mmap2 = with_maps;
	if (with_maps && machine_kernel_at_least(p->env->machine, 5, 12))
		record_build_ids(attr);
}

static void add_tasks(struct planner *p)
{
	struct perf_plan *plan = p->plan;
	struct perf_request *tasks =
		add(p, "task names", perf_attr_dummy(), (struct purpose){ .key = KEY_RING_OWNER });

	apply_exclusion(p, &tasks->attr);
	record_tasks(p, &tasks->attr, plan->has_scheduler || plan->has_addresses);
	if (plan->has_scheduler) {
		/* The event for context switches follows the children, with the same records. */
		tasks->attr.inherit = 0;
		tasks->attr.inherit_stat = 0;
	}
}

static void add_group_leader(struct planner *p, const struct format *format)
{
	p->plan->leader = add(p, "scheduler data", perf_attr(PERF_TYPE_TRACEPOINT, format->id),
			      (struct purpose){ .key = KEY_GROUP_LEADER, .format = format });

	struct perf_event_attr *attr = &p->plan->leader->attr;
	attr->sample_period = 1;
	attr->sample_type |=
		PERF_SAMPLE_TID | PERF_SAMPLE_READ | PERF_SAMPLE_PERIOD | PERF_SAMPLE_RAW;
	attr->read_format |= PERF_FORMAT_GROUP;
	record_tasks(p, attr, true);
	if (p->env->settings->off_cpu)
		record_stacks(p, attr);
}

static void add_switch_records(struct planner *p)
{
	struct perf_request *request = add(p, "scheduler data", perf_attr_dummy(),
					   (struct purpose){ .key = KEY_GROUP_LEADER });
	struct perf_event_attr *attr = &request->attr;

	attr->context_switch = 1;
	attr->sample_type |= PERF_SAMPLE_TID;
	record_tasks(p, attr, true);
	if (p->env->settings->off_cpu && p->access >= PERF_ACCESS_KERNEL) {
		attr->config = PERF_COUNT_SW_CONTEXT_SWITCHES;
		attr->exclude_kernel = 0;
		record_samples(p, attr, 1);
		record_stacks(p, attr);
	} else {
		apply_exclusion(p, attr);
	}
}

static void add_switches(struct planner *p)
{
	const struct source_env *env = p->env;
	struct error *warning = &p->plan->warning;

	if (env->scope->system_wide) {
		const struct format *format = group_format(env, p->access, warning);
		if (format) {
			add_group_leader(p, format);
			return;
		}
		error_prefix(warning, "scheduler data does not say why threads wait");
	} else if (p->access < PERF_ACCESS_KERNEL &&
		   (env->settings->off_cpu || !env->settings->exclude_kernel)) {
		(void)perf_access_explain(env->machine, PERF_ACCESS_KERNEL, warning);
		error_prefix(warning, "%s is ignored", env->settings->off_cpu ? "-Y yes" : "-k no");
	}
	add_switch_records(p);
}

static void add_clock(struct planner *p)
{
	const struct source_env *env = p->env;

	for (size_t i = 0; i < env->selection->count; i++)
		if (is_sampled(env, &env->selection->items[i]))
			return;
	if (!env->settings->sample_rate_hz)
		return;

	struct perf_request *clock =
		add(p, "PC samples", perf_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK),
		    (struct purpose){ .key = KEY_CPU_CLOCK });
	clock->attr.exclude_kernel = p->access < PERF_ACCESS_KERNEL;
	record_samples(p, &clock->attr, NS_PER_S / env->settings->sample_rate_hz);
	join_group(p, clock);
}

static struct perf_request *add_tracepoint(struct planner *p, const char *name,
					   struct purpose purpose, bool with_fields)
{
	const struct format *format = purpose.format;
	struct perf_request *request =
		add(p, name, perf_attr(PERF_TYPE_TRACEPOINT, format->id), purpose);

	request->attr.exclude_kernel = perf_hides_kernel(p->access, format->tracepoint);
	request->attr.sample_type |= PERF_SAMPLE_PERIOD | (with_fields ? PERF_SAMPLE_RAW : 0);
	record_samples(p, &request->attr, 1);
	return request;
}

static void add_annotations(struct planner *p)
{
	if (!p->env->settings->kernel_annotations || p->access < PERF_ACCESS_FIELDS)
		return;

	for (uint32_t i = 0; i < ARRAY_SIZE(annotation_tracepoints); i++) {
		const char *name = annotation_tracepoints[i];
		struct purpose purpose = { .key = KEY_CPU_CLOCK - 1 - i };
		if (formats_find(tracing_formats(p->env->tracing), name, &purpose.format, NULL) ==
		    0)
			add_tracepoint(p, name, purpose, true);
	}
}

static int add_forwarded(struct planner *p, const struct selected *selected, struct error *err)
{
	const struct counter *counter = selected->counter;
	struct purpose purpose = { .key = (uint32_t)selected->key };

	int rc = formats_find(tracing_formats(p->env->tracing), counter->tracepoint,
			      &purpose.format, err);
	if (rc == 0)
		add_tracepoint(p, counter->id, purpose, counter->arg)->optional = false;
	return rc;
}

/* A count that no record carries reaches the host as finished values. */
static void add_count(struct planner *p, const struct selected *selected, struct perf_counter known,
		      struct perf_event_attr attr, const bool *cpus)
{
	bool sampled = is_sampled(p->env, selected);
	bool grouped = p->plan->leader && joins_group(p->env, known.kind);
	bool described = sampled || grouped ||
			 (known.kind == PERF_COUNTER_SOFTWARE && p->plan->has_scheduler);
	const struct purpose purpose = { .key = described ? (uint32_t)selected->key : 0,
					 .totalled = selected };
	struct perf_request *request = add(p, selected->counter->id, attr, purpose);

	request->cpus = cpus;
	if (!known.in_kernel)
		apply_exclusion(p, &request->attr);
	if (known.kind == PERF_COUNTER_HITS && !sampled)
		request->attr.sample_type |= PERF_SAMPLE_PERIOD;
	if (sampled)
		record_samples(p, &request->attr, selected->count);
	if (grouped)
		join_group(p, request);
}

static int add_hits(struct planner *p, const struct selected *selected, struct perf_counter known,
		    struct error *err)
{
	const struct machine *machine = p->env->machine;
	bool *cpus = p->plan->cluster_cpus + (size_t)known.cluster * machine->cpu_count;
	const struct format *format;

	int rc = formats_find(tracing_formats(p->env->tracing), known.tracepoint, &format, err);
	if (rc < 0)
		return rc;
	for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++)
		cpus[cpu] = machine->cpus[cpu].cluster == known.cluster;
	add_count(p, selected, known, perf_attr(PERF_TYPE_TRACEPOINT, format->id), cpus);
	return 0;
}

static int add_pmu_event(struct planner *p, const struct selected *selected,
			 struct perf_counter known, struct error *err)
{
	const struct pmus *pmus = &p->plan->pmus;

	if (known.kind == PERF_COUNTER_SLOT && !selected->has_event)
		return error_set(err, EINVAL, "no event was chosen for this slot");
	for (size_t i = 0; i < pmus->list.count; i++) {
		const struct pmu *pmu = &pmus->list.items[i];
		uint64_t event =
			known.kind == PERF_COUNTER_SLOT ? selected->event : pmu->cycles_event;
		if (pmu->cluster != known.cluster)
			continue;
		add_count(p, selected, known, pmu_attr(pmu, event), pmu->cpus);
		if (known.kind == PERF_COUNTER_SLOT)
			p->plan->purposes[p->plan->count - 1].pmu = pmu;
	}
	return 0;
}

static int add_counter(struct planner *p, const struct selected *selected, struct error *err)
{
	struct perf_counter known = perf_counter_named(p->env->machine, selected->counter->id);

	if (is_forwarded(p->env, selected->counter))
		return add_forwarded(p, selected, err);
	if (known.kind == PERF_COUNTER_HITS)
		return add_hits(p, selected, known, err);
	if (known.kind == PERF_COUNTER_CYCLES || known.kind == PERF_COUNTER_SLOT)
		return add_pmu_event(p, selected, known, err);
	if (known.kind == PERF_COUNTER_SOFTWARE)
		add_count(p, selected, known, perf_attr(PERF_TYPE_SOFTWARE, known.number), NULL);
	return 0;
}

static void find_needs(struct perf_plan *plan, const struct source_env *env)
{
	plan->has_scheduler = wants_scheduler(env);
	plan->names_threads = plan->has_scheduler;
	for (size_t i = 0; env->raw && i < env->selection->count; i++) {
		const struct selected *selected = &env->selection->items[i];
		const struct counter *counter = selected->counter;

		plan->has_tracepoints |= is_forwarded(env, counter);
		plan->has_addresses |=
			is_forwarded(env, counter) || is_sampled(env, selected) ||
			(forwards_records(env) && counter->log == LOG_RECORDS_STACKS);
		plan->names_threads |= counter->per_thread || counter->log != LOG_RECORDS_NO;
	}
	plan->names_threads |= plan->has_addresses;
}

static void add_skeleton(struct planner *p)
{
	struct perf_plan *plan = p->plan;
	enum perf_access needed =
		p->env->scope->system_wide ? PERF_ACCESS_MACHINE : PERF_ACCESS_USER;

	if (p->access < needed) {
		(void)perf_access_explain(p->env->machine, needed, &plan->warning);
		error_prefix(&plan->warning, "the capture has no %snames of new threads",
			     plan->has_scheduler ? "scheduler data, PC samples or " : "");
		return;
	}
	add_tasks(p);
	if (plan->has_scheduler) {
		add_switches(p);
		add_clock(p);
		add_annotations(p);
	}
}

static int allocate(struct perf_plan *plan, const struct source_env *env, struct error *err)
{
	const struct machine *machine = env->machine;

	int rc = pmus_read(&plan->pmus, machine, err);
	if (rc < 0)
		return rc;

	size_t most = SKELETON_REQUESTS + ARRAY_SIZE(annotation_tracepoints) +
		      env->selection->count * (plan->pmus.list.count + 1);
	plan->requests = calloc(most, sizeof(*plan->requests));
	plan->purposes = calloc(most, sizeof(*plan->purposes));
	plan->cluster_cpus = calloc(machine->cluster_count, machine->cpu_count * sizeof(bool));
	return plan->requests && plan->purposes && plan->cluster_cpus ? 0 : error_no_memory(err);
}

int perf_plan_make(struct perf_plan *plan, const struct source_env *env, enum perf_access access,
		   struct error *err)
{
	struct planner p = { .plan = plan, .env = env, .access = access };

	*plan = (struct perf_plan){ 0 };
	find_needs(plan, env);
	int rc = allocate(plan, env, err);
	if (rc == 0 && plan->names_threads)
		add_skeleton(&p);
	for (size_t i = 0; i < env->selection->count && rc == 0; i++) {
		rc = add_counter(&p, &env->selection->items[i], err);
		if (rc < 0)
			error_prefix(err, "%s", env->selection->items[i].counter->id);
	}
	if (rc < 0)
		perf_plan_free(plan);
	return rc;
}

void perf_plan_free(struct perf_plan *plan)
{
	free(plan->requests);
	free(plan->purposes);
	free(plan->cluster_cpus);
	pmus_free(&plan->pmus);
	*plan = (struct perf_plan){ 0 };
}

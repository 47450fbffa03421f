#include "daemon/capture/recorder.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/capture/drain.h"
#include "daemon/capture/facts.h"
#include "daemon/capture/loss_log.h"
#include "daemon/capture/source_set.h"
#include "daemon/system/names/target_names.h"
#include "daemon/system/probes/probes.h"
#include "daemon/system/process/thread_source.h"
#include "daemon/system/symbols/symbols.h"
#include "support/clock.h"

/* Only an x86-64 kernel that takes 32-bit calls has this, and it takes them from any program. */
#define X86_32_BIT_CALLS "/proc/sys/abi/vsyscall32"

#define PROBES_INTERVAL_NS (500 * NS_PER_MS)
#define ROUND_INTERVAL_NS (100 * NS_PER_MS)
#define LEAST_ROUND_INTERVAL_NS (10 * NS_PER_MS)

struct recorder {
	struct source_env env;
	const struct receiver *receiver;
	struct loss_log loss_log;
	struct probes probes;
	struct target_names names;
	struct hotplug *hotplug;
	struct source_set sources;
	struct drain *drain;
	atomic_bool described;
	uint64_t width_ns;
	uint64_t timer_hz;
	uint64_t probes_due_ns;
};

static uint64_t kernel_symbol(void *context, const char *name)
{
	struct kernel_symbol symbol;
	(void)context;
	return symbols_find_in_kernel(name, &symbol, NULL) == 0 ? symbol.value : 0;
}

static int open_engine(struct recorder *r, const struct recorder_config *config, struct error *err)
{
	struct engine_config engine = {
		.formats = tracing_formats(config->tracing),
		.cpu_count = config->machine->cpu_count,
		.resolution_ns = config->settings->resolution_ns,
		.bin_levels = config->settings->bin_levels,
		.reading_grid_ns = r->env.keeps_history ? READING_PERIOD_NS : 0,
		.sink = r->receiver->values,
		.notice_sink = loss_log_sink(&r->loss_log),
		.through_perf = r->sources.through_perf,
		.machine_through_perf = r->sources.machine_through_perf,
		.scope = { .is_application = !config->scope->system_wide,
			   .tids = config->scope->tids,
			   .tid_count = config->scope->tid_count,
			   .inherit = config->scope->inherit,
			   .on_exec = config->scope->on_exec },
		.preempt_rt = config->machine->preempt_rt,
		.symbol_address = kernel_symbol,
		.names = &r->names.source,
		.threads = &proc_thread_source,
	};
	return engine_open(&r->env.engine, &engine, err);
}

static int add_counter(struct recorder *r, const struct counter *counter, struct error *err)
{
	const struct settings *settings = r->env.settings;
	if (counter->source != COUNTER_TRACE ||
	    (settings->forward_raw && r->env.raw && tracing_is_forwardable(counter)))
		return 0;

	/* Without ftrace the kernel gives no text, so perf's records are printed instead. */
	struct engine_route route = { .prefer_text = !settings->efficient_ftrace,
				      .render_text = !r->sources.has_ftrace };
	int rc =
		counter->function ? probes_add(&r->probes, counter, r->env.engine, &route, err) : 0;
	if (rc == 0)
		rc = engine_add(r->env.engine, counter, &route, NULL, err);
	if (rc < 0)
		error_prefix(err, "%s", counter->id);
	return rc;
}

int recorder_open(struct recorder **out, const struct recorder_config *config, struct error *err)
{
	struct recorder *r = calloc(1, sizeof(*r));
	if (!r)
		return error_no_memory(err);

	r->env = (struct source_env){ .settings = config->settings,
				      .selection = config->selection,
				      .machine = config->machine,
				      .scope = config->scope,
				      .tracing = config->tracing,
				      .raw = config->receiver->raw,
				      .log = config->log,
				      .keeps_history = config->receiver->wants_audit };
	r->receiver = config->receiver;
	r->sources.env = &r->env;
	r->loss_log.log = config->log;
	r->probes.tracing = config->tracing;
	target_names_init(&r->names, config->machine->root);
	r->timer_hz = config->settings->extended ? machine_timer_hz() : 0;

	int rc = source_set_choose_collector(&r->sources, err);
	if (rc == 0)
		rc = open_engine(r, config, err);
	for (size_t i = 0; rc == 0 && i < config->selection->count; i++)
		rc = add_counter(r, config->selection->items[i].counter, err);
	/* Before the sources look at the CPUs, so that no change falls in between. */
	if (rc == 0)
		rc = hotplug_open(&r->hotplug, config->machine, err);
	if (rc == 0)
		rc = source_set_open(&r->sources, err);
	if (rc < 0) {
		recorder_close(r);
		return rc;
	}
	*out = r;
	return 0;
}

static void remark(const struct recorder *r, const char *text)
{
	const struct notice notice = { .kind = NOTICE_REMARK, .cpu = NO_CPU, .text = text };
	sink_call(&r->receiver->values, notice, &notice);
}

/* Nothing shows whether these matter. They need no warning, but a result must say them. */
static void remark_on_blind_spots(const struct recorder *r)
{
	if (source_env_counts_calls(&r->env) && access(X86_32_BIT_CALLS, F_OK) == 0)
		remark(r, "syscalls/ events leave out any 32-bit calls (int 0x80); raw_syscalls/ "
			  "has them");
	for (size_t i = 0; i < r->sources.list.count; i++)
		if (r->sources.list.items[i]->remark)
			remark(r, r->sources.list.items[i]->remark);
}

static uint64_t slowest_source_ns(const struct recorder *r, uint64_t horizon_ns)
{
	for (size_t i = 0; i < r->sources.list.count; i++) {
		struct source *source = r->sources.list.items[i];
		uint64_t fed_ns =
			source->ops->fed_until ? source->ops->fed_until(source) : horizon_ns;
		horizon_ns = fed_ns < horizon_ns ? fed_ns : horizon_ns;
	}
	return horizon_ns;
}

static uint64_t flush(const struct recorder *r)
{
	return r->receiver->flush ? r->receiver->flush(r->receiver->context) : 0;
}

static void audit(struct recorder *r)
{
	for (size_t i = 0; i < r->sources.list.count; i++) {
		struct source *source = r->sources.list.items[i];
		if (source->ops->audit)
			source->ops->audit(source);
	}
	r->probes_due_ns = 0;
}

static void end_round(void *argument, uint64_t horizon_ns)
{
	struct recorder *r = argument;
	horizon_ns = slowest_source_ns(r, horizon_ns);
	if (r->env.keeps_history && r->receiver->wants_audit(r->receiver->context))
		audit(r);
	if (horizon_ns >= r->probes_due_ns) {
		probes_report_missed(&r->probes, r->env.engine);
		r->probes_due_ns = horizon_ns + PROBES_INTERVAL_NS;
	}
	engine_flush(r->env.engine, atomic_load(&r->described) ? horizon_ns : r->env.origin_ns);

	uint64_t width_ns = flush(r);
	if (width_ns != r->width_ns)
		engine_coarsen(r->env.engine, width_ns);
	r->width_ns = width_ns;
}

static void begin_stop(void *argument)
{
	struct recorder *r = argument;
	engine_stopping(r->env.engine, clock_now_ns());
}

static uint64_t round_interval_ns(const struct settings *settings)
{
	if (!settings->live_rate_ns || settings->live_rate_ns > ROUND_INTERVAL_NS)
		return ROUND_INTERVAL_NS;
	return settings->live_rate_ns < LEAST_ROUND_INTERVAL_NS ? LEAST_ROUND_INTERVAL_NS
								: settings->live_rate_ns;
}

int recorder_start(struct recorder *r, struct error *err)
{
	int rc = source_set_follow_threads(&r->sources, err);
	if (rc < 0)
		return rc;

	r->env.origin_ns = clock_now_ns();
	facts_send(&r->env, &r->receiver->values, source_set_collector(&r->sources), r->timer_hz);

	rc = engine_start(r->env.engine, r->env.origin_ns, err);
	for (size_t i = 0; rc == 0 && i < r->sources.list.count; i++) {
		struct source *source = r->sources.list.items[i];
		if (source->ops->start && source != r->sources.threads)
			rc = source->ops->start(source, err);
	}
	if (rc < 0)
		return rc;
	engine_all_on(r->env.engine, clock_now_ns());
	remark_on_blind_spots(r);

	struct drain_config drain = { .sources = r->sources.list.items,
				      .source_count = r->sources.list.count,
				      .cpu_count = r->env.machine->cpu_count,
				      .hotplug = r->hotplug,
				      .interval_ns = round_interval_ns(r->env.settings),
				      .grid_ns = r->env.keeps_history ? r->env.origin_ns : 0,
				      .round_ended = end_round,
				      .stopping = begin_stop,
				      .argument = r };
	rc = drain_start(&r->drain, &drain, err);

	for (size_t i = 0; rc == 0 && i < r->sources.list.count; i++) {
		struct source *source = r->sources.list.items[i];
		if (source->ops->describe)
			source->ops->describe(source);
	}
	if (rc == 0)
		facts_send_running(&r->env, &r->receiver->values);
	atomic_store(&r->described, true);
	return rc;
}

struct engine *recorder_engine(struct recorder *r)
{
	return r->env.engine;
}

void recorder_stop(struct recorder *r)
{
	if (!r->drain)
		return;
	uint64_t end_ns = drain_stop(r->drain);
	r->drain = NULL;

	for (size_t i = 0; i < r->sources.list.count; i++) {
		struct source *source = r->sources.list.items[i];
		if (source->ops->finish)
			source->ops->finish(source);
	}
	probes_report_missed(&r->probes, r->env.engine);
	engine_finish(r->env.engine, end_ns);
	flush(r);
	loss_log_totals(&r->loss_log);
}

void recorder_close(struct recorder *r)
{
	if (!r)
		return;
	drain_stop(r->drain);
	source_set_close(&r->sources);
	probes_remove(&r->probes, r->env.log);
	hotplug_close(r->hotplug);
	engine_close(r->env.engine);
	target_names_free(&r->names);
	losses_free(&r->loss_log.losses);
	free(r);
}

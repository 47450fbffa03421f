#include "daemon/capture/recorder.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/capture/drain.h"
#include "daemon/capture/encoder.h"
#include "daemon/capture/losses.h"
#include "daemon/capture/pressure.h"
#include "daemon/machine/namespaces.h"
#include "daemon/perf/summary.h"
#include "daemon/tracing/probes.h"
#include "daemon/tracing/symbols.h"
#include "support/clock.h"
#include "support/text.h"

#define MIB ((size_t)1024 * 1024)

/* Each CPU's ring, unless all together would take more than the cap or that share of memory. */
#define RING_BYTES (8 * MIB)
#define LEAST_RING_BYTES (MIB / 16)
#define ALL_RINGS_BYTES (256 * MIB)
#define ALL_RINGS_SHARE 16

#define PROBES_INTERVAL_NS (500 * NS_PER_MS)
#define ROUND_INTERVAL_NS (100 * NS_PER_MS)
#define LEAST_ROUND_INTERVAL_NS (10 * NS_PER_MS)

struct recorder {
	struct source_env env;
	struct sink sink;
	struct encoder *encoder;
	struct losses losses;
	struct probes probes;
	struct hotplug *hotplug;
	ARRAY(struct source *) sources;
	struct drain *drain;
	bool has_ftrace;
	bool through_perf;
	bool uses_rings;
	bool uses_bpf;
	atomic_bool described;
	uint64_t width_ns;
	uint64_t timer_hz;
	uint64_t probes_due_ns;
};

static uint64_t kernel_symbol(void *context, const char *name)
{
	struct symbol symbol;
	(void)context;
	return symbols_find_in_kernel(name, &symbol, NULL) == 0 ? symbol.value : 0;
}

/* Binary pages are the cheapest; perf can follow one application, and needs fewer rights. */
static int choose_collector(struct recorder *r, struct error *err)
{
	enum collector_choice choice = r->env.settings->collector;
	if (in_shifted_time_namespace())
		return error_set(err, ENOTSUP,
				 "this time namespace shifts the clock away from the kernel's own, "
				 "which stamps the events; run gatord outside it");

	r->has_ftrace = tracing_can_use_ftrace(r->env.tracing, err);
	if (r->has_ftrace && !r->env.scope->system_wide && !in_initial_pid_namespace()) {
		error_format(err, 0,
			     "ftrace cannot follow a process from inside a pid namespace; use "
			     "--collector perf");
		r->has_ftrace = false;
	}
	r->through_perf =
		choice == COLLECTOR_PERF ||
		(choice == COLLECTOR_AUTO && !(r->has_ftrace && r->env.scope->system_wide));
	if (r->through_perf || r->has_ftrace)
		return 0;
	error_prefix(err, "--collector ftrace");
	return -EACCES;
}

static int open_engine(struct recorder *r, const struct recorder_config *config, struct error *err)
{
	if (config->outbox) {
		int rc = encoder_open(&r->encoder, &r->env, err);
		if (rc < 0)
			return rc;
	}
	r->sink = config->outbox ? encoder_sink(r->encoder) : *config->sink;

	struct engine_config engine = {
		.formats = tracing_formats(config->tracing),
		.cpu_count = config->machine->cpu_count,
		.resolution_ns = config->settings->resolution_ns,
		.sink = r->sink,
		.witness = losses_sink(&r->losses),
		.through_perf = r->through_perf,
		.symbol_address = kernel_symbol,
	};
	return engine_open(&r->env.engine, &engine, err);
}

static int add_counter(struct recorder *r, const struct counter *counter, struct error *err)
{
	const struct settings *settings = r->env.settings;
	if (counter->source != COUNTER_TRACE ||
	    (settings->forward_raw && r->env.outbox && tracing_is_forwardable(counter)))
		return 0;

	/* Without ftrace the kernel gives no text, so perf's records are printed instead. */
	struct engine_route route = { .prefer_text = !settings->efficient_ftrace,
				      .render_text = !r->has_ftrace };
	int rc =
		counter->function ? probes_add(&r->probes, counter, r->env.engine, &route, err) : 0;
	if (rc == 0)
		rc = engine_add(r->env.engine, counter, &route, NULL, err);
	if (rc < 0)
		error_prefix(err, "%s", counter->id);
	return rc;
}

static size_t choose_ring_bytes(const struct source_env *env)
{
	size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
	if (env->settings->mmap_pages)
		return env->settings->mmap_pages * page_bytes;

	uint64_t budget = (uint64_t)sysconf(_SC_PHYS_PAGES) * page_bytes / ALL_RINGS_SHARE;
	if (budget > ALL_RINGS_BYTES)
		budget = ALL_RINGS_BYTES;

	/* One ring more than there are channels: the scheduler's. */
	uint64_t rings =
		(engine_channel_count(env->engine) + 1) * (uint64_t)env->machine->cpu_count;
	size_t bytes = RING_BYTES;
	while (bytes > LEAST_RING_BYTES && bytes > page_bytes && bytes * rings > budget)
		bytes /= 2;
	return bytes;
}

static int keep_source(struct recorder *r, struct source *source, struct error *err)
{
	if (!source || array_push(&r->sources, source))
		return 0;
	source->ops->close(source);
	return error_no_memory(err);
}

static int open_rings(struct recorder *r, const struct channel *channel, struct error *err)
{
	struct source *source = NULL;
	int rc;

	r->uses_rings = true;
	if (channel->form == CHANNEL_MARKER)
		rc = ftrace_marker_open(&source, &r->env, channel, err);
	else if (channel->form == CHANNEL_TEXT)
		rc = ftrace_text_open(&source, &r->env, channel, err);
	else if (channel->form == CHANNEL_STACKS || r->through_perf)
		rc = perf_tracepoints_open(&source, &r->env, channel, err);
	else
		rc = ftrace_pages_open(&source, &r->env, channel, err);
	return rc < 0 ? rc : keep_source(r, source, err);
}

static int open_channel(struct recorder *r, const struct channel *channel, struct error *err)
{
	struct source *sums = NULL;
	int rc = 0;
	if (channel->form == CHANNEL_BINARY && r->env.settings->collector == COLLECTOR_AUTO &&
	    r->env.scope->system_wide)
		rc = bpf_sums_open(&sums, &r->env, &channel, err);
	if (rc < 0)
		return rc;
	if (!sums)
		return open_rings(r, channel, err);

	/* The sums own what is left of the channel, so they are kept last, and closed last. */
	r->uses_bpf = true;
	rc = channel->event_count ? open_rings(r, channel, err) : 0;
	int kept = keep_source(r, sums, rc < 0 ? NULL : err);
	return rc < 0 ? rc : kept;
}

/* The scheduler's source comes first, so that a task's name is sent before its values. */
static int open_sources(struct recorder *r, struct error *err)
{
	static int (*const openers[])(struct source **, const struct source_env *,
				      struct error *) = {
		perf_system_open,
		ftrace_forward_open,
		polled_open,
	};

	int rc = 0;
	r->env.ring_bytes = choose_ring_bytes(&r->env);
	for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(openers); i++) {
		struct source *source = NULL;
		rc = openers[i](&source, &r->env, err);
		if (rc == 0)
			rc = keep_source(r, source, err);
	}
	for (size_t i = 0; rc == 0 && i < engine_channel_count(r->env.engine); i++)
		rc = open_channel(r, engine_channel(r->env.engine, i), err);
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
				      .outbox = config->outbox,
				      .log = config->log };
	r->losses.log = config->log;
	r->probes.tracing = config->tracing;
	r->timer_hz = config->settings->extended ? machine_timer_hz() : 0;

	int rc = choose_collector(r, err);
	if (rc == 0)
		rc = open_engine(r, config, err);
	for (size_t i = 0; rc == 0 && i < config->selection->count; i++)
		rc = add_counter(r, config->selection->items[i].counter, err);
	/* Before the sources look at the CPUs, so that no change falls in between. */
	if (rc == 0)
		rc = hotplug_open(&r->hotplug, config->machine, err);
	if (rc == 0)
		rc = open_sources(r, err);
	if (rc < 0) {
		recorder_close(r);
		return rc;
	}
	*out = r;
	return 0;
}

static void send_number(const struct recorder *r, const char *name, uint64_t value)
{
	char text[24];
	text_format(text, sizeof(text), "%" PRIu64, value);
	sink_call(&r->sink, fact, name, text);
}

static void send_format(const struct recorder *r, const struct format *format)
{
	struct buffer text = { 0 };
	buffer_printf(&text, "%.*s\n%s", (int)(format->event - format->tracepoint) - 1,
		      format->tracepoint, format->text);
	sink_call(&r->sink, fact, FACT_FORMAT, buffer_text(&text));
	buffer_free(&text);
}

static const char *collector_name(const struct recorder *r)
{
	if (!r->uses_bpf)
		return r->through_perf ? "perf" : "ftrace";
	if (!r->uses_rings)
		return "bpf";
	return r->through_perf ? "perf+bpf" : "ftrace+bpf";
}

static void send_facts(const struct recorder *r)
{
	const struct source_env *env = &r->env;

	sink_call(&r->sink, fact, FACT_DEFINITIONS, env->selection->definitions);
	sink_call(&r->sink, fact, FACT_COLLECTOR, collector_name(r));
	send_number(r, FACT_RESOLUTION, env->settings->resolution_ns);
	if (r->timer_hz)
		send_number(r, FACT_TIMER_HZ, r->timer_hz);

	bool logs = false;
	for (size_t c = 0; c < engine_channel_count(env->engine); c++) {
		const struct channel *channel = engine_channel(env->engine, c);
		for (size_t i = 0; i < channel->event_count; i++) {
			if (channel->events[i].logged)
				send_format(r, channel->events[i].format);
			logs |= channel->events[i].logged;
		}
	}
	if (logs)
		sink_call(&r->sink, fact, FACT_STRINGS,
			  formats_strings(tracing_formats(env->tracing)));
}

static void end_round(void *argument, uint64_t horizon_ns)
{
	struct recorder *r = argument;
	if (horizon_ns >= r->probes_due_ns) {
		probes_report_missed(&r->probes, r->env.engine);
		r->probes_due_ns = horizon_ns + PROBES_INTERVAL_NS;
	}
	engine_flush(r->env.engine, atomic_load(&r->described) ? horizon_ns : r->env.origin_ns);
	if (!r->env.outbox)
		return;

	uint64_t resolution_ns = r->env.settings->resolution_ns;
	uint64_t width_ns =
		pressure_width_ns(outbox_pressure(r->env.outbox), resolution_ns, r->width_ns);
	outbox_flush(r->env.outbox);

	/* Bins of the old width are still to be emitted, by the next flush. */
	uint64_t widest_ns = width_ns > r->width_ns ? width_ns : r->width_ns;
	encoder_set_bin(r->encoder, widest_ns ? widest_ns : resolution_ns);
	if (width_ns != r->width_ns)
		engine_coarsen(r->env.engine, width_ns);
	r->width_ns = width_ns;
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
	r->env.origin_ns = clock_now_ns();
	summary_send(&r->env);
	send_facts(r);

	int rc = engine_start(r->env.engine, r->env.origin_ns, err);
	for (size_t i = 0; rc == 0 && i < r->sources.count; i++) {
		struct source *source = r->sources.items[i];
		if (source->ops->start)
			rc = source->ops->start(source, err);
	}
	if (rc < 0)
		return rc;

	struct drain_config drain = { .sources = r->sources.items,
				      .source_count = r->sources.count,
				      .cpu_count = r->env.machine->cpu_count,
				      .hotplug = r->hotplug,
				      .interval_ns = round_interval_ns(r->env.settings),
				      .round_ended = end_round,
				      .argument = r };
	rc = drain_start(&r->drain, &drain, err);

	for (size_t i = 0; rc == 0 && i < r->sources.count; i++) {
		struct source *source = r->sources.items[i];
		if (source->ops->describe)
			source->ops->describe(source);
	}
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

	for (size_t i = 0; i < r->sources.count; i++) {
		struct source *source = r->sources.items[i];
		if (source->ops->finish)
			source->ops->finish(source);
	}
	probes_report_missed(&r->probes, r->env.engine);
	if (r->encoder && encoder_failed(r->encoder))
		engine_notice_now(r->env.engine, NOTICE_SOURCE_FAILED, NO_CPU, 0,
				  "memory ran out, and some values were not sent");
	engine_finish(r->env.engine, end_ns);
	if (r->env.outbox)
		outbox_flush(r->env.outbox);
	losses_log(&r->losses);
}

void recorder_close(struct recorder *r)
{
	if (!r)
		return;
	drain_stop(r->drain);
	for (size_t i = 0; i < r->sources.count; i++)
		r->sources.items[i]->ops->close(r->sources.items[i]);
	free(r->sources.items);
	probes_remove(&r->probes, r->env.log);
	hotplug_close(r->hotplug);
	engine_close(r->env.engine);
	encoder_close(r->encoder);
	free(r);
}

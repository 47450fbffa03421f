#include "daemon/sources/perf/frequency.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "daemon/sources/perf/access.h"
#include "daemon/sources/perf/set.h"
#include "daemon/sources/perf/totals.h"
#include "support/clock.h"
#include "support/file.h"
#include "support/text.h"

#define HZ_PER_KHZ 1000

/* Some thousands of changes, between rounds that are a tenth of a second apart. */
#define RING_BYTES ((size_t)128 << 10)

struct cpu_clock {
	bool selected;
	uint32_t series;
	int64_t polled_hz;
	uint64_t next_poll_ns;
};

struct frequency {
	struct source source;
	const struct source_env *env;
	struct cpu_clock *cpus;
	struct scope whole_machine;
	struct perf_request request;
	struct perf_set *set; /* NULL without the tracepoint */
	const struct field *khz;
	const struct field *cpu_id;
	atomic_bool has_fired;
};

static bool read_hz(const struct machine *machine, unsigned cpu, int64_t *hz)
{
	char path[PATH_MAX];
	int64_t khz;

	text_format(path, sizeof(path), "%s/sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq",
		    machine->root, cpu);
	return file_read_i64(path, &khz) == 0 && !__builtin_mul_overflow(khz, HZ_PER_KHZ, hz);
}

static int find_tracepoint(const struct machine *machine, struct tracing *tracing,
			   const char *tracepoint, const struct format **format, struct error *err)
{
	int rc = formats_find(tracing_formats(tracing), tracepoint, format, err);
	if (rc == 0 && perf_access_probe(machine) < PERF_ACCESS_FIELDS)
		return perf_access_explain(machine, PERF_ACCESS_FIELDS, err);
	return rc;
}

int frequency_check(const struct machine *machine, struct tracing *tracing,
		    struct perf_counter counter, struct error *err)
{
	const struct format *format;
	int64_t hz;

	for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++)
		if (machine->cpus[cpu].cluster == counter.cluster && read_hz(machine, cpu, &hz))
			return 0;
	return find_tracepoint(machine, tracing, counter.tracepoint, &format, err);
}

static struct frequency *from_source(struct source *s)
{
	return (struct frequency *)s;
}

static void submit(struct frequency *f, uint64_t cpu, uint64_t time_ns, int64_t hz)
{
	if (cpu < f->env->machine->cpu_count && f->cpus[cpu].selected)
		engine_submit(f->env->engine, f->cpus[cpu].series, (unsigned)cpu, time_ns, hz);
}

static void poll_cpu(struct frequency *f, unsigned cpu, uint64_t time_ns)
{
	struct cpu_clock *clock = &f->cpus[cpu];
	int64_t hz;

	clock->next_poll_ns = time_ns + TOTALS_INTERVAL_NS;
	if (clock->selected && read_hz(f->env->machine, cpu, &hz) && hz != clock->polled_hz) {
		clock->polled_hz = hz;
		submit(f, cpu, time_ns, hz);
	}
}

static int start(struct source *s, struct error *err)
{
	struct frequency *f = from_source(s);

	(void)err;
	if (f->set)
		perf_set_start(f->set);
	for (unsigned cpu = 0; cpu < f->env->machine->cpu_count; cpu++)
		poll_cpu(f, cpu, f->env->origin_ns);
	return 0;
}

/* The tracepoint fires on whichever CPU made the change, and names the one that it was for. */
static void take_change(struct frequency *f, const uint64_t *words, size_t count)
{
	const struct perf_layout layout = { .sample_type = f->request.attr.sample_type };
	struct perf_record record;
	int64_t khz;
	int64_t cpu;

	if (!perf_record_decode(&record, &layout, words, count))
		return;
	struct record hit = perf_record_hit(&record, &layout);
	if (field_integer(f->khz, &hit, &khz) && field_integer(f->cpu_id, &hit, &cpu)) {
		atomic_store_explicit(&f->has_fired, true, memory_order_relaxed);
		submit(f, (uint64_t)cpu, hit.time_ns, khz * HZ_PER_KHZ);
	}
}

static void report_loss(struct frequency *f, unsigned cpu, uint64_t lost)
{
	if (lost)
		engine_notice_now(f->env->engine, NOTICE_LOST_SCHEDULER, cpu, lost,
				  "changes of CPU frequency");
}

static void drain_ring(struct frequency *f, struct perf_ring *ring)
{
	const uint64_t *words;
	size_t count;

	perf_ring_begin(ring);
	while ((words = perf_ring_next(ring, &count)))
		if (perf_record_header(words).type == PERF_RECORD_SAMPLE)
			take_change(f, words, count);
		else
			report_loss(f, ring->cpu,
				    perf_set_account(f->set, ring->cpu, words, count));
	perf_set_end_pass(f->set, ring->cpu);
}

static uint64_t drain(struct source *s, unsigned cpu)
{
	struct frequency *f = from_source(s);
	struct perf_ring *ring = f->set ? perf_set_ring(f->set, cpu) : NULL;
	uint64_t now = clock_now_ns();

	if (f->set)
		perf_set_watch(f->set, cpu);
	if (ring)
		drain_ring(f, ring);
	if (now >= f->cpus[cpu].next_poll_ns &&
	    !atomic_load_explicit(&f->has_fired, memory_order_relaxed))
		poll_cpu(f, cpu, now);
	return SOURCE_EMPTY;
}

static void cpu_changed(struct source *s, unsigned cpu, bool online, uint64_t time_ns)
{
	struct frequency *f = from_source(s);

	if (f->set)
		perf_set_cpu_changed(f->set, cpu, online, time_ns);
	f->cpus[cpu].polled_hz = 0;
	if (online)
		poll_cpu(f, cpu, time_ns);
	else
		submit(f, cpu, time_ns, 0);
}

static void stop(struct source *s)
{
	struct frequency *f = from_source(s);

	if (f->set)
		perf_set_stop(f->set);
}

static void finish(struct source *s)
{
	struct frequency *f = from_source(s);

	for (unsigned cpu = 0; f->set && cpu < f->env->machine->cpu_count; cpu++)
		report_loss(f, cpu, perf_set_final_loss(f->set, cpu));
}

static void close_source(struct source *s)
{
	struct frequency *f = from_source(s);

	perf_set_close(f->set);
	free(f->cpus);
	free(f);
}

static const struct source_ops ops = {
	.start = start,
	.drain = drain,
	.cpu_changed = cpu_changed,
	.stop = stop,
	.finish = finish,
	.close = close_source,
};

static int open_tracepoint(struct frequency *f, const char *tracepoint, struct error *err)
{
	const struct source_env *env = f->env;
	const struct format *format;

	if (find_tracepoint(env->machine, env->tracing, tracepoint, &format, NULL) < 0)
		return 0;
	f->khz = format_field(format, "state", NULL);
	f->cpu_id = format_field(format, "cpu_id", NULL);
	if (!f->khz || !f->cpu_id)
		return 0;

	f->whole_machine.system_wide = true;
	f->request.name = tracepoint;
	f->request.attr = perf_attr(PERF_TYPE_TRACEPOINT, format->id);
	f->request.attr.sample_period = 1;
	f->request.attr.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;

	const struct perf_set_config config = {
		.env = env,
		.scope = &f->whole_machine,
		.requests = &f->request,
		.request_count = 1,
		.ring_bytes = RING_BYTES,
		.what = "CPU frequency",
		.harm = HARMS_DETAIL,
	};
	return perf_set_open(&f->set, &config, err);
}

/* Sets *tracepoint if any frequency counter is selected. */
static int add_counters(struct frequency *f, const char **tracepoint, struct error *err)
{
	const struct source_env *env = f->env;
	const struct machine *machine = env->machine;

	for (size_t i = 0; i < env->selection->count; i++) {
		const struct counter *counter = env->selection->items[i].counter;
		struct perf_counter known = perf_counter_named(machine, counter->id);
		uint32_t series;
		if (known.kind != PERF_COUNTER_FREQUENCY)
			continue;

		int rc = engine_add_direct(env->engine, counter, false, &series, err);
		if (rc < 0)
			return rc;
		*tracepoint = known.tracepoint;
		for (unsigned cpu = 0; cpu < machine->cpu_count; cpu++)
			if (machine->cpus[cpu].present &&
			    machine->cpus[cpu].cluster == known.cluster)
				f->cpus[cpu] =
					(struct cpu_clock){ .selected = true, .series = series };
	}
	return 0;
}

int frequency_open(struct source **out, const struct source_env *env, struct error *err)
{
	const char *tracepoint = NULL;
	struct frequency *f = calloc(1, sizeof(*f));

	*out = NULL;
	if (!f)
		return error_no_memory(err);
	f->source.ops = &ops;
	f->env = env;
	f->cpus = calloc(env->machine->cpu_count, sizeof(*f->cpus));

	int rc = f->cpus ? add_counters(f, &tracepoint, err) : error_no_memory(err);
	if (rc == 0 && tracepoint)
		rc = open_tracepoint(f, tracepoint, err);
	if (rc == 0 && tracepoint)
		*out = &f->source;
	else
		close_source(&f->source);
	return rc;
}

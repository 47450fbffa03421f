/*
 * attributes.c: what one attribute costs the engine, with no kernel. Two CPUs hit a tracepoint
 * every 10 us, with values spread evenly over ten powers of two, and the results are encoded as for
 * a host. Prints the CPU time for each hit, in nanoseconds, and the bytes.
 */
#include <stdio.h>
#include <stdlib.h>

#include "events/engine/engine.h"
#include "protocol/extension.h"
#include "support/clock.h"
#include "support/text.h"

#define CPUS 2
#define HIT_INTERVAL_NS (10 * NS_PER_US)
#define ROUND_NS (100 * NS_PER_MS)
#define ROUNDS 200
#define HITS (CPUS * ROUNDS * ROUND_NS / HIT_INTERVAL_NS)

#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:1;\n"
#define FORMAT(name, id, fields)   \
	"name: " name "\nID: " #id \
	"\nformat:\n" FIELD("int common_pid", 4, 4) "\n" fields "\nprint fmt: \"\"\n"

static const char *const formats[][2] = {
	{ "test", FORMAT("value", 9, FIELD("int value", 8, 4) FIELD("int key", 12, 4)) },
	{ "task", FORMAT("task_newtask", 10,
			 FIELD("char comm[16]", 8, 16) FIELD("long clone_flags", 24, 8)) },
	{ "task", FORMAT("task_rename", 11, FIELD("char newcomm[16]", 8, 16)) },
	{ "sched", FORMAT("sched_process_free", 12, "") },
};

static const struct counter counters[] = {
	{ .id = "plain", .arg = "value" },
	{ .id = "histogram", .arg = "value", .histogram = true },
	{ .id = "key", .arg = "value", .group_by = "key" },
	{ .id = "keys", .arg = "value", .group_by = "key,@tid" },
	{ .id = "comm", .arg = "value", .group_by = "@comm" },
	{ .id = "span", .span_end = "test/value" },
};

struct output {
	struct extension_writer writer;
	uint64_t bytes;
};

static void on_sample(void *out, const struct sample *sample)
{
	extension_write_sample(out, sample);
}

static void on_timing(void *out, const struct timing *timing)
{
	extension_write_timing(out, timing);
}

static void on_values(void *out, const struct values *values)
{
	extension_write_values(out, values);
}

static void on_progress(void *context, uint64_t time_ns)
{
	struct output *out = context;
	(void)time_ns;
	out->bytes += out->writer.frame.length;
	buffer_clear(&out->writer.frame);
}

static int allow(bool with_cgroups, struct error *err)
{
	(void)with_cgroups, (void)err;
	return 0;
}

static bool look_up(int32_t tid, int32_t *pid, char name[THREAD_NAME_BYTES], struct buffer *cgroup)
{
	(void)cgroup;
	*pid = tid;
	return text_format(name, THREAD_NAME_BYTES, "task%d", (int)tid);
}

static void run(struct engine *engine, size_t channel)
{
	int32_t fields[] = { 9, 0, 0, 0 };
	struct record record = { .event_id = 9,
				 .length = sizeof(fields),
				 .data = (const uint8_t *)fields };
	uint32_t random = 1;

	for (uint64_t end_ns = ROUND_NS; end_ns <= ROUNDS * ROUND_NS; end_ns += ROUND_NS) {
		for (unsigned cpu = 0; cpu < CPUS; cpu++) {
			for (uint64_t ns = end_ns - ROUND_NS; ns < end_ns; ns += HIT_INTERVAL_NS) {
				random = random * 1664525 + 1013904223;
				record.time_ns = ns + (random >> 12) % HIT_INTERVAL_NS;
				record.tid = fields[1] = fields[3] = 1 + (int32_t)(random >> 30);
				fields[2] = (int32_t)((1024 + (random >> 20) % 1024)
						      << (random >> 8) % 10);
				lane_record(engine_lane(engine, channel, cpu), &record);
			}
		}
		engine_flush(engine, end_ns);
	}
}

int main(int argc, char **argv)
{
	static const struct sink_ops ops = { .sample = on_sample,
					     .timing = on_timing,
					     .values = on_values,
					     .progress = on_progress };
	static const struct thread_source threads = { .check = allow, .look_up = look_up };
	struct counter counter = { 0 };
	for (size_t i = 0; argc == 2 && i < ARRAY_SIZE(counters); i++)
		if (text_equal(argv[1], counters[i].id))
			counter = counters[i];
	if (!counter.id) {
		fputs("usage: bench_attributes plain|histogram|key|keys|comm|span\n", stderr);
		return 2;
	}
	counter.class = COUNTER_INCIDENT;
	counter.tracepoint = "test/value";

	struct output out = { 0 };
	struct engine_config config = { .cpu_count = CPUS,
					.resolution_ns = NS_PER_MS,
					.sink = { &ops, &out },
					.threads = &threads };
	struct engine *engine = NULL;
	size_t channel;
	bool ready = formats_open(&config.formats, NULL, NULL) == 0;
	for (size_t i = 0; ready && i < ARRAY_SIZE(formats); i++)
		ready = formats_add(config.formats, formats[i][0], formats[i][1], NULL, NULL) == 0;
	ready = ready && engine_open(&engine, &config, NULL) == 0 &&
		engine_add(engine, &counter, &(struct engine_route){ 0 }, &channel, NULL) == 0 &&
		engine_start(engine, 0, NULL) == 0;

	uint64_t start_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (ready)
		run(engine, channel);
	uint64_t hits = HITS;
	printf("%.2f %.3f\n",
	       (double)(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / (double)hits,
	       (double)out.bytes / (double)hits);
	engine_close(engine);
	formats_close(config.formats);
	buffer_free(&out.writer.frame);
	return !out.bytes;
}

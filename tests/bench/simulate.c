/*
 * simulate.c: runs the engine for a machine of any size, with no kernel. Each CPU hits one
 * tracepoint every 10 us, and every counter sums its field. Prints the CPU time taken.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "events/engine/engine.h"
#include "support/clock.h"
#include "support/text.h"

#define HIT_INTERVAL_NS (10 * NS_PER_US)
#define ROUND_NS (100 * NS_PER_MS)

static const char format[] =
	"name: value\nID: 9\nformat:\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:int value;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"\"\n";

static void on_sample(void *context, const struct sample *sample)
{
	*(uint64_t *)context += (uint64_t)sample->value;
}

static void run(struct engine *engine, unsigned cpu_count, uint64_t duration_ns)
{
	const int32_t fields[] = { 9, 1, 3 };
	struct record record = { .event_id = 9,
				 .length = sizeof(fields),
				 .data = (const uint8_t *)fields };

	for (uint64_t end_ns = ROUND_NS; end_ns <= duration_ns; end_ns += ROUND_NS) {
		for (unsigned cpu = 0; cpu < cpu_count; cpu++)
			for (record.time_ns = end_ns - ROUND_NS; record.time_ns < end_ns;
			     record.time_ns += HIT_INTERVAL_NS)
				lane_record(engine_lane(engine, 0, cpu), &record);
		engine_flush(engine, end_ns);
	}
	engine_finish(engine, duration_ns);
}

int main(int argc, char **argv)
{
	static const struct sink_ops ops = { .sample = on_sample };
	static const struct counter counter = {
		.id = "sum", .class = COUNTER_INCIDENT, .tracepoint = "test/value", .arg = "value"
	};
	uint64_t cpus, counters, seconds;
	if (argc != 4 || !text_to_u64(argv[1], &cpus) || !text_to_u64(argv[2], &counters) ||
	    !text_to_u64(argv[3], &seconds)) {
		fputs("usage: bench_simulate CPUS COUNTERS SECONDS\n", stderr);
		return 2;
	}

	uint64_t sum = 0;
	struct engine_config config = { .cpu_count = (unsigned)cpus,
					.resolution_ns = NS_PER_MS,
					.sink = { &ops, &sum } };
	struct engine *engine = NULL;
	bool ready = formats_open(&config.formats, NULL, NULL) == 0 &&
		     formats_add(config.formats, "test", format, NULL, NULL) == 0 &&
		     engine_open(&engine, &config, NULL) == 0;
	for (uint64_t i = 0; ready && i < counters; i++)
		ready = engine_add(engine, &counter, &(struct engine_route){ 0 }, NULL, NULL) == 0;

	if (ready && engine_start(engine, 0, NULL) == 0)
		run(engine, config.cpu_count, seconds * NS_PER_S);
	printf("%" PRIu64 "\n", clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
	engine_close(engine);
	formats_close(config.formats);
	return sum != 3 * cpus * counters * seconds * (NS_PER_S / HIT_INTERVAL_NS);
}

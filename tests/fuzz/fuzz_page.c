/* Feeds ftrace pages to one meter of each kind, on two CPUs. */
#include <stdlib.h>

#include "events/engine/engine.h"
#include "support/array.h"
#include "tests/fuzz/fuzz.h"

#define FIELD(declaration, offset, size) \
	"\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:0;\n"
#define FORMAT(name, id)                                                                   \
	"name: " name "\nID: " #id "\nformat:\n" FIELD("int common_pid", 4, 4) "\n" FIELD( \
		"u32 state", 8, 4) FIELD("__data_loc char[] name", 12, 4)                  \
		FIELD("__data_loc unsigned long[] target_cpus", 16, 4)                     \
			FIELD("const char * reason", 20, 8) "\nprint fmt: \"%u %s\", "     \
							    "REC->state, __get_str(name)\n"

static const char *const formats[] = { FORMAT("ipi_raise", 1), FORMAT("ipi_entry", 2),
				       FORMAT("cpu_idle", 3) };

static const struct counter counters[] = {
	{ .id = "sum", .tracepoint = "a/cpu_idle", .arg = "reason", .per_thread = true },
	{ .id = "level", .tracepoint = "a/cpu_idle", .arg = "state", .class = COUNTER_ABSOLUTE },
	{ .id = "log", .tracepoint = "a/cpu_idle", .group_by = "name", .log = LOG_RECORDS_FIELDS },
	{ .id = "span",
	  .tracepoint = "a/ipi_raise",
	  .span_end = "a/ipi_entry",
	  .span_match = "name" },
	{ .id = "text", .enable = "a/cpu_idle", .regex = ": ([0-9]+) " },
	{ .id = "ipi", .meter = METER_IPI, .measure = MEASURE_LATENCY },
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct sink_ops ops = { 0 };
	if (!size)
		return 0;

	struct engine_config config = { .cpu_count = 2,
					.resolution_ns = data[0] & 2 ? 1000 : 0,
					.sink.ops = &ops };
	struct engine_route route = { .render_text = true };
	struct engine *engine = NULL;
	bool ready = formats_open(&config.formats, NULL, NULL) == 0 &&
		     engine_open(&engine, &config, NULL) == 0;
	for (size_t i = 0; ready && i < ARRAY_SIZE(formats); i++)
		ready = formats_add(config.formats, NULL, formats[i], NULL, NULL) == 0;
	for (size_t i = 0; ready && i < ARRAY_SIZE(counters); i++)
		ready = engine_add(engine, &counters[i], &route, NULL, NULL) == 0;
	if (!ready || engine_start(engine, 100, NULL) < 0)
		abort();

	for (unsigned cpu = 0; cpu < config.cpu_count; cpu++) {
		struct lane *lane = engine_lane(engine, 0, cpu);
		lane_page(lane, data + 1, size - 1, data[0] & 1 ? 4 : 8);
		engine_flush(engine, lane_newest_ns(lane) / 2);
		engine_coarsen(engine, data[0] & 4 ? 64000 : 0);
	}
	engine_finish(engine, UINT64_MAX);
	engine_close(engine);
	formats_close(config.formats);
	return 0;
}

/* Simulates a machine of 256 CPUs, drained by many threads into one engine. */
#include "daemon/capture/drain.h"
#include "support/clock.h"
#include "tests/unit/unit.h"

enum {
	CPUS = 256,
	RECORDS = 3000,
	GROUPS = 7
};

static const char format[] =
	"name: value\nID: 9\nformat:\n"
	"\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
	"\tfield:int kind;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"\"\n";

struct simulation {
	struct source source;
	struct engine *engine;
	uint64_t origin_ns;
	unsigned fed[CPUS];
	int64_t received[CPUS];
	uint64_t newest_ns;
	unsigned series_count;
	unsigned stops;
	bool in_order;
};

static uint64_t drain(struct source *source, unsigned cpu)
{
	struct simulation *s = (struct simulation *)source;
	struct lane *lane = engine_lane(s->engine, 0, cpu);

	/* Odd CPUs stay idle, and must hold nothing up. */
	while (cpu % 2 == 0 && s->fed[cpu] < RECORDS) {
		if (lane_is_full(lane))
			return lane_newest_ns(lane);

		int32_t fields[] = { 9, 1, (int32_t)(s->fed[cpu] % GROUPS) };
		lane_record(lane,
			    &(struct record){ .time_ns = s->origin_ns + ++s->fed[cpu] * 1000ULL,
					      .event_id = 9,
					      .length = sizeof(fields),
					      .data = (const uint8_t *)fields });
	}
	return SOURCE_EMPTY;
}

static void stop(struct source *source)
{
	((struct simulation *)source)->stops++;
}

static void round_ended(void *argument, uint64_t horizon_ns)
{
	engine_flush(((struct simulation *)argument)->engine, horizon_ns);
}

static void on_series(void *context, const struct series *series)
{
	((struct simulation *)context)->series_count += series->id != ENGINE_LOST_SERIES;
}

static void on_sample(void *context, const struct sample *sample)
{
	struct simulation *s = context;
	s->in_order = s->in_order && sample->time_ns > s->newest_ns - (sample->cpu != 0);
	s->newest_ns = sample->time_ns;
	s->received[sample->cpu] += sample->value;
}

static void all_of_256_cpus_are_drained_exactly_and_in_order(void **state)
{
	static const struct source_ops ops = { .drain = drain, .stop = stop };
	static const struct sink_ops sink = { .series = on_series, .sample = on_sample };
	struct counter counter = { .id = "c", .tracepoint = "test/value", .group_by = "kind" };
	struct simulation s = { .source.ops = &ops,
				.origin_ns = clock_now_ns() - NS_PER_S,
				.in_order = true };
	struct engine_config config = { .cpu_count = CPUS, .sink = { &sink, &s } };
	(void)state;

	assert_int_equal(formats_open(&config.formats, NULL, NULL), 0);
	assert_int_equal(formats_add(config.formats, "test", format, NULL, NULL), 0);
	assert_int_equal(engine_open(&s.engine, &config, NULL), 0);
	assert_int_equal(engine_add(s.engine, &counter, &(struct engine_route){ 0 }, NULL, NULL),
			 0);
	assert_int_equal(engine_start(s.engine, s.origin_ns, NULL), 0);

	struct source *sources[] = { &s.source };
	struct drain_config rounds = { .sources = sources,
				       .source_count = 1,
				       .cpu_count = CPUS,
				       .interval_ns = 10 * NS_PER_MS,
				       .round_ended = round_ended,
				       .argument = &s };
	struct drain *d = NULL;
	assert_int_equal(drain_start(&d, &rounds, NULL), 0);
	drain_stop(d);
	engine_finish(s.engine, clock_now_ns());

	for (unsigned cpu = 0; cpu < CPUS; cpu++)
		assert_int_equal(s.received[cpu], cpu % 2 ? 0 : RECORDS);
	assert_true(s.in_order);
	assert_int_equal(s.series_count, GROUPS);
	assert_int_equal(s.stops, 1);
	engine_close(s.engine);
	formats_close(config.formats);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(all_of_256_cpus_are_drained_exactly_and_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

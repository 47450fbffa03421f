/* Counters that share a tracepoint must give what each would give alone. */
#include <stdlib.h>

#include "support/clock.h"
#include "tests/unit/events/rig.h"
#include "tests/unit/unit.h"

#define MS NS_PER_MS
#define VALUE "test/value"

static const struct counter counters[] = {
	{ .id = "small", .class = COUNTER_INCIDENT, .tracepoint = VALUE, .arg = "small" },
	{ .id = "hits", .class = COUNTER_DELTA, .tracepoint = VALUE },
	{ .id = "big", .class = COUNTER_DELTA, .tracepoint = VALUE, .arg = "big" },
	{ .id = "again", .class = COUNTER_DELTA, .tracepoint = VALUE, .arg = "small" },
};

static void start(struct rig *r, size_t first, size_t count)
{
	rig_open(r, 1, MS, false);
	for (size_t i = first; i < first + count; i++)
		rig_add(r, &counters[i]);
	rig_start(r);
}

static void play(struct rig *r, unsigned seed)
{
	static const uint64_t widths[] = { 0, 0, 4 * MS, BINS_HOLD_NS };
	uint64_t now_ns = 10 * MS;

	for (int i = 0; i < 5000; i++) {
		struct rig_record record = { .small = rand_r(&seed) - RAND_MAX / 2 };
		record.big = (uint64_t)rand_r(&seed) << 16;
		now_ns += (unsigned)rand_r(&seed) % (i % 50 ? 200000 : 5 * MS);
		uint64_t late_ns = rand_r(&seed) % 20 ? 0 : 3 * MS;
		rig_fire(r, 0, VALUE, 0, now_ns - late_ns, record);
		if (rand_r(&seed) % 100 == 0) {
			rig_flush(r, now_ns - MS);
			engine_coarsen(r->engine,
				       widths[(size_t)rand_r(&seed) % ARRAY_SIZE(widths)]);
		}
	}
	rig_finish(r, now_ns);
}

static void expect_same(const struct rig *together, uint32_t series, const struct rig *alone)
{
	size_t seen = 0;
	for (size_t i = 0; i < together->outputs.count; i++) {
		const struct rig_output *output = &together->outputs.items[i];
		if (output->series != series)
			continue;
		assert_true(seen < alone->outputs.count);
		assert_int_equal(output->time_ns, alone->outputs.items[seen].time_ns);
		assert_int_equal(output->value, alone->outputs.items[seen++].value);
	}
	assert_int_equal(seen, alone->outputs.count);
	assert_true(seen > 100);
}

static void every_sample_is_the_same(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= 10; seed++) {
		struct rig together, alone;
		start(&together, 0, ARRAY_SIZE(counters));
		play(&together, seed);
		for (uint32_t i = 0; i < ARRAY_SIZE(counters); i++) {
			start(&alone, i, 1);
			play(&alone, seed);
			expect_same(&together, ENGINE_LOST_SERIES + 1 + i, &alone);
			rig_close(&alone);
		}
		rig_close(&together);
	}
}

static void sums_beyond_64_bits_stay_exact(void **state)
{
	static const uint64_t values[] = { INT64_MAX, 5, INT64_MAX, UINT64_MAX, 7, INT64_MAX, 0 };
	uint64_t low = 0, high = 0;
	struct rig r;
	(void)state;

	start(&r, 1, 2);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		rig_fire(&r, 0, VALUE, 0, i, (struct rig_record){ .big = values[i] });
		high += __builtin_add_overflow(low, values[i], &low);
	}
	rig_finish(&r, MS);

	for (size_t i = 0; i < r.outputs.count; i++)
		if (r.outputs.items[i].series == ENGINE_LOST_SERIES + 2)
			high -= __builtin_sub_overflow(low, (uint64_t)r.outputs.items[i].value,
						       &low);
	assert_true(low == 0 && high == 0);
	assert_int_equal(rig_total(&r, "hits", "", "").value, ARRAY_SIZE(values));
	rig_close(&r);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_sample_is_the_same),
		cmocka_unit_test(sums_beyond_64_bits_stay_exact),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "daemon/sources/perf/sample.h"
#include "tests/unit/unit.h"

#define PLAIN (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD)
#define THREAD_7 (UINT64_C(7) << 32 | 7)

static void room_for_raw_data_that_was_not_asked_for_is_ignored(void **state)
{
	(void)state;
	const struct perf_event_attr attr = { .config = 310, .sample_type = PLAIN };
	const uint64_t fillings[] = { 0, 12, UINT64_MAX };

	for (size_t i = 0; i < 3; i++) {
		const uint64_t words[] = { 0, THREAD_7, 5000, 1, fillings[i], fillings[i], 0 };
		for (size_t count = 4; count <= 7; count++) {
			struct record hit = { 0 };
			assert_true(perf_sample_decode(&attr, words, count, &hit));
			assert_int_equal(hit.event_id, 310);
			assert_int_equal(hit.tid, 7);
			assert_int_equal(hit.time_ns, 5000);
			assert_int_equal(hit.length, 0);
		}
	}
}

static void raw_data_must_fit_its_sample(void **state)
{
	(void)state;
	const struct perf_event_attr attr = { .sample_type = PLAIN | PERF_SAMPLE_RAW };
	const struct {
		uint32_t length;
		uint16_t id;
		uint8_t rest[18];
	} raw = { .length = 20, .id = 311 };
	uint64_t words[7] = { 0, THREAD_7, 5000, 1 };
	struct record hit = { 0 };

	memcpy(words + 4, &raw, sizeof(raw));
	for (size_t count = 0; count < 7; count++)
		assert_false(perf_sample_decode(&attr, words, count, &hit));
	assert_true(perf_sample_decode(&attr, words, 7, &hit));
	assert_int_equal(hit.event_id, 311);
	assert_int_equal(hit.length, 20);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(room_for_raw_data_that_was_not_asked_for_is_ignored),
		cmocka_unit_test(raw_data_must_fit_its_sample),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
